"""Height above the local floor or ground, from geometry alone. Lengths are in voxels.

A surface is fitted to the low points of ever smaller cells. A low point far above the surface
so far is a roof or a table top and is ignored, so the surface passes beneath it.
"""

import numpy as np

from stages.geometry.grid import group_by_cell, group_max, group_means, nearest

CELL_SIZES = (64, 32, 16, 8)
SAMPLE_CELL = 4
PLANE_NEIGHBOURS = 9


def lowest_samples(xyz: np.ndarray) -> np.ndarray:
    """Return the (S, 3) lowest point of each small column."""
    cells, depths = group_by_cell(xyz[:, :2], SAMPLE_CELL), -xyz[:, 2]
    lowest = np.flatnonzero(depths == group_max(depths, cells)[cells])
    return xyz[lowest[np.unique(cells[lowest], return_index=True)[1]]]


class Ground:
    """Fitted to a whole cloud at once, so that heights do not depend on how it is tiled."""

    def __init__(self, samples: np.ndarray) -> None:
        self._samples = samples = samples[np.argsort(_keys(samples))]
        self._keys = _keys(samples)
        # Under each sample: the surface's height, and its slopes along x and y.
        self._surface = surface = np.zeros((len(samples), 3))
        for size in CELL_SIZES:
            cells = group_by_cell(samples[:, :2], size)
            if size == CELL_SIZES[0]:
                # Two free fits find the overall slope, which decides what "low" means in a cell.
                for _ in range(2):
                    surface += _correction(samples, surface, cells, size, tolerance=np.inf)
            for slope in (0.25, 0.12):
                surface += _correction(samples, surface, cells, size, tolerance=0.5 + slope * size)

    def heights(self, xyz: np.ndarray) -> np.ndarray:
        """Return the (N,) heights of (N, 3) points of the same cloud."""
        columns = np.searchsorted(self._keys, _keys(xyz))
        under, offsets = self._surface[columns], xyz[:, :2] - self._samples[columns, :2]
        return xyz[:, 2] - under[:, 0] - (under[:, 1:] * offsets).sum(axis=1)


def _keys(xyz: np.ndarray) -> np.ndarray:
    x, y = (xyz[:, :2].T // SAMPLE_CELL).astype(np.int64)
    return x << 32 | y


def _low_rows(heights: np.ndarray, cells: np.ndarray, quantile: float) -> np.ndarray:
    """Return the (G,) row at that quantile of height within each cell."""
    counts = np.bincount(cells)
    starts = np.cumsum(counts) - counts
    return np.lexsort((heights, cells))[starts + (quantile * counts).astype(int)]


def _correction(
    samples: np.ndarray, surface: np.ndarray, cells: np.ndarray, size: int, tolerance: float
) -> np.ndarray:
    """Return what to add to the (S, 3) surface: in each cell, a plane through nearby low points."""
    residuals = samples[:, 2] - surface[:, 0]
    # Not the very lowest: reflections put stray points underground.
    seeds = _low_rows(residuals, cells, 0.1)
    centres = group_means(samples[:, :2], cells)
    near = seeds[nearest(samples[seeds, :2], centres, min(PLANE_NEIGHBOURS, len(seeds)))]
    offsets = (samples[near, :2] - centres[:, None]) / size
    misfit = residuals[near] / np.where(residuals[near] > 0, tolerance, 3 * tolerance)
    # A sliver of a cell at the edge of a scan seldom reaches the ground.
    coverage = np.bincount(cells)[cells[near]]
    weights = (
        np.clip(1 - misfit**2, 0, None) ** 2
        * (coverage / coverage.max(axis=1, keepdims=True))
        / (1 + (offsets**2).sum(axis=2)) ** 2
    )
    design = np.concatenate([np.ones_like(offsets[..., :1]), offsets], axis=2)
    weighted = (design * weights[..., None]).transpose(0, 2, 1)
    # Where no seed is believed, the ridge leaves the coarser surface as it is.
    ridge = np.diag([1e-9 if np.isinf(tolerance) else 0.01, 0.01, 0.01])
    planes = np.linalg.solve(weighted @ design + ridge, weighted @ residuals[near][..., None])
    correction = planes[cells, :, 0] / [1, size, size]
    correction[:, 0] += (correction[:, 1:] * (samples[:, :2] - centres[cells])).sum(axis=1)
    return correction
