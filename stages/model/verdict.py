"""What a model says of one point."""

import numpy as np

VERDICT = np.dtype(
    [
        ("label", np.int16),  # A position among the model's classes; -1 for a NaN point.
        ("confidence", np.float32),
        ("uncertainty", np.float32),
        # The classifier alone. With a fixed η, the unseen class wins where η exceeds the margin.
        ("best_seen", np.uint8),
        ("best_unseen", np.uint8),
        ("margin", np.float32),
    ]
)
NO_VERDICT = np.array((-1, 0, 1, 0, 0, np.inf), VERDICT)
