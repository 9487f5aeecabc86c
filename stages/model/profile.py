"""The kind of place that voxels show, as a histogram of their height, surface and headroom."""

import math
from dataclasses import dataclass

import numpy as np

from stages.geometry.voxels import FLATNESS_INPUT, SCATTER_INPUT, heights_of_inputs

HEIGHTS, DEPTHS = (1.5, 4, 8, 16, 32, 64), (1.5, 8, 24, 64)
"""The edges of the bins, in voxels."""
UPRIGHT, SLANTED, LEVEL, SCATTERED = range(4)
SHAPE = (len(HEIGHTS) + 1, 4, len(DEPTHS) + 1)


@dataclass(frozen=True)
class Profile:
    shares: np.ndarray
    """(heights, surfaces, depths), which sum to 1."""

    @classmethod
    def of(cls, inputs: np.ndarray, weights: np.ndarray | None = None) -> "Profile":
        """Return the profile of (V, I) encoder inputs."""
        heights, depths = heights_of_inputs(inputs)
        bins = (np.digitize(heights, HEIGHTS), surface_kinds(inputs), np.digitize(depths, DEPTHS))
        counts = np.bincount(np.ravel_multi_index(bins, SHAPE), weights, math.prod(SHAPE))
        return cls(counts.reshape(SHAPE) / counts.sum())

    def overlap(self, other: "Profile") -> float:
        """Return the Bhattacharyya coefficient, which is 1 for equal profiles."""
        return float(np.sqrt(self.shares * other.shares).sum())

    @property
    def upright(self) -> float:
        """The share of walls and their like."""
        return float(self.shares[:, UPRIGHT].sum())


def surface_kinds(inputs: np.ndarray) -> np.ndarray:
    """Return the (V,) kind of surface, from UPRIGHT to SCATTERED, that (V, I) inputs show."""
    is_scattered = (inputs[:, SCATTER_INPUT] + 1) / 4 > 0.45
    return np.where(is_scattered, SCATTERED, np.digitize(inputs[:, FLATNESS_INPUT], (-0.4, 0.8)))
