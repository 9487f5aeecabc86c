"""What a model says of one point."""

from dataclasses import dataclass

import numpy as np

PREDICTION = np.dtype(
    [
        ("label", np.int16),  # A position among the model's classes; -1 for a NaN point.
        ("confidence", np.float32),
        ("uncertainty", np.float32),
        # The classifier alone. With a fixed η, the unseen class wins where η exceeds the margin.
        ("best_seen", np.uint8),
        ("best_unseen", np.uint8),
        ("margin", np.float32),
        ("thing", np.uint8),  # Tells apart whole things that touch. 0 for any other point.
    ]
)
NO_PREDICTION = np.array((-1, 0, 1, 0, 0, np.inf, 0), PREDICTION)

RECORD = np.dtype((np.void, PREDICTION.itemsize))
"""Seen as plain bytes, a prediction is copied at once and not field by field."""


def blank_predictions(count: int, out: np.ndarray | None) -> np.ndarray:
    """Return (N,) NO_PREDICTION, in `out` if it is given."""
    predictions = np.empty(count, PREDICTION) if out is None else out
    predictions.view(RECORD)[:] = NO_PREDICTION.view(RECORD)
    return predictions


@dataclass(frozen=True)
class CloudPrediction:
    points: np.ndarray
    """(N,) PREDICTION records."""
    fit: float | None = None
    """From 0 to 1, how much the cloud is like the model's training data, if that was measured."""
    voxel_size: float = 0.0
    """In metres, or 0 for a shape."""
