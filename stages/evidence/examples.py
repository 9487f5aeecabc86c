"""Labelled features for the classifier, wherever they come from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

EXAMPLES_FILE = "features.zarr.zip"
NO_CLASS = -1
"""The label of a thing that belongs to no listed class."""
UNSEEN_SHARE = 0.02
"""The share of all points that a class is taken to have when nothing tells."""


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    """(N, F) float16"""
    labels: np.ndarray
    """(N,)"""
    shares: np.ndarray
    """(N,) the share of all points that each row stands for."""
    synthetic: np.ndarray
    """(N,) true for an unseen class's features that the decoder made."""

    @classmethod
    def of_class(
        cls, features: np.ndarray, label: int, share: float, synthetic: bool = False
    ) -> "Examples":
        count = len(features)
        return cls(
            features.astype(np.float16),
            np.full(count, label, np.int16),
            np.full(count, share / max(count, 1), np.float32),
            np.full(count, synthetic),
        )

    @classmethod
    def empty(cls, columns: int) -> "Examples":
        return cls.of_class(np.empty((0, columns)), 0, 0)

    @classmethod
    def of_bank(cls, bank: dict[str, np.ndarray], columns: int) -> "Examples":
        features = np.concatenate([bank["features"], bank["inputs"]], axis=1)[:, :columns]
        return cls(features, bank["labels"], bank["shares"], np.zeros(len(features), bool))

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples.of_arrays({key: array[rows] for key, array in self.arrays().items()})

    @classmethod
    def joined(cls, parts: Iterable["Examples"]) -> "Examples":
        stored = [part.arrays() for part in parts]
        return cls.of_arrays({key: np.concatenate([s[key] for s in stored]) for key in stored[0]})

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the examples under the keys that files store them by."""
        return {
            "features": self.features,
            "labels": self.labels,
            "shares": self.shares,
            "imagined": self.synthetic,
        }

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Examples":
        return cls(arrays["features"], arrays["labels"], arrays["shares"], arrays["imagined"])
