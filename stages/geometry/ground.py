"""Height above the local floor or ground, from geometry alone. Lengths are in voxels.

A surface is fitted to the low points of ever smaller cells. A low point far above the surface
so far is a roof or a table top and is ignored, so the surface passes beneath it. That
surface is smooth, so it cuts through ridges, banks and terraces. There it is moved onto the points
that a progressive morphological filter accepts, as in Pingel et al.'s SMRF.
"""

import numpy as np

from stages.geometry.grid import group_by_cell, group_max, group_means
from stages.geometry.neighbours import nearest

CELL_SIZES = (64, 32, 16, 8)
SAMPLE_CELL = 4
PLANE_NEIGHBOURS = 9
OPENING_STEPS = 9
"""The radius, in columns, of the widest object that the filter removes."""
STEEPEST_BUMP, STEP_HEIGHT = 0.2, 0.3
"""What one step of the opening may take away from ground: this slope over its radius, and this."""
LEAST_MISFIT = 0.5
"""The smooth surface stays where the filter's is nearer than this."""
LEAST_FADE = 2.0
PIT_DEPTH = 1.0


def lowest_samples(xyz: np.ndarray) -> np.ndarray:
    """Return the (S, 3) lowest point of each small column."""
    cells, depths = group_by_cell(xyz[:, :2], SAMPLE_CELL), -xyz[:, 2]
    lowest = np.flatnonzero(depths == group_max(depths, cells)[cells])
    return xyz[lowest[np.unique(cells[lowest], return_index=True)[1]]]


class Ground:
    """Fitted to a whole cloud at once, so that heights do not depend on how it is tiled."""

    def __init__(self, samples: np.ndarray) -> None:
        samples = samples[np.argsort(_keys(samples))]
        near = nearest(samples[:, :2], samples[:, :2], PLANE_NEIGHBOURS).T.astype(np.int32)
        # Twice, since the middle of a cluster of pits shows only once the others are gone.
        self.samples = samples = _without_pits(_without_pits(samples, near), near)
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
        self._correction = _terrain_correction(samples, surface, near)

    @property
    def slopes(self) -> np.ndarray:
        """(S, 2) the smooth surface's, along x and y, under each sample."""
        return self._surface[:, 1:]

    def columns(self, xyz: np.ndarray) -> np.ndarray:
        """Return the (N,) samples that (N, 3) points of the same cloud stand over."""
        return np.searchsorted(self._keys, _keys(xyz))

    def heights(self, xyz: np.ndarray) -> np.ndarray:
        """Return the (N,) heights of (N, 3) points of the same cloud."""
        columns = self.columns(xyz)
        offsets = xyz[:, :2] - self.samples[columns, :2]
        smooth, terrain = (
            planes[:, 0] + (planes[:, 1:] * offsets).sum(axis=1)
            for planes in (self._surface[columns], self._correction[columns])
        )
        heights = xyz[:, 2] - smooth
        # The terrain's share fades with height, or its bumps would be pressed into the roofs.
        fade = (heights - terrain - LEAST_MISFIT) / np.maximum(LEAST_FADE, 1.5 * np.abs(terrain))
        return heights - terrain * (1 - fade).clip(0, 1)


def _keys(xyz: np.ndarray) -> np.ndarray:
    x, y = (xyz[:, :2].T // SAMPLE_CELL).astype(np.int64)
    return x << 32 | y


def _low_rows(heights: np.ndarray, cells: np.ndarray, quantile: float) -> np.ndarray:
    """Return the (G,) row at that quantile of height within each cell."""
    counts = np.bincount(cells)
    starts = np.cumsum(counts) - counts
    # One key sorts several times as fast as two.
    order = np.argsort(cells * (np.ptp(heights) + 1) + heights)
    return order[starts + (quantile * counts).astype(int)]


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
    # Where no seed is believed, the ridge leaves the coarser surface as it is.
    ridge = [1e-9 if np.isinf(tolerance) else 0.01, 0.01, 0.01]
    correction = fit_planes(offsets, residuals[near], weights, ridge)[cells] / [1, size, size]
    correction[:, 0] += (correction[:, 1:] * (samples[:, :2] - centres[cells])).sum(axis=1)
    return correction


def fit_planes(
    offsets: np.ndarray, heights: np.ndarray, weights: np.ndarray, ridge: list[float]
) -> np.ndarray:
    """Return (G, 3) heights and slopes, fitted to (G, k) heights at (G, k, 2) offsets."""
    design = np.concatenate([np.ones_like(offsets[..., :1]), offsets], axis=2)
    weighted = (design * weights[..., None]).transpose(0, 2, 1)
    return np.linalg.solve(weighted @ design + np.diag(ridge), weighted @ heights[..., None])[
        ..., 0
    ]


def _without_pits(samples: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Return the samples with each lone low one raised to the even surface around it.

    `near` has each sample's (9, S) nearest. Among the rough undersides of crowns, a low sample
    is the ground, and stays.
    """
    around = np.sort(samples[near[1:], 2], axis=0)
    low, high = around[2], around[-3]
    is_pit = low - samples[:, 2] > PIT_DEPTH + 3 * (high - low)
    is_pit &= high - low < SAMPLE_CELL / 2
    return np.column_stack([samples[:, :2], np.where(is_pit, (low + high) / 2, samples[:, 2])])


def _objects(z: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Return a (S,) mask of the samples that ever wider openings cut down abruptly."""
    eroded = before = z.astype(np.float32)
    found = np.zeros(len(z), bool)
    for radius in range(1, OPENING_STEPS + 1):
        opened = eroded = eroded.take(near).min(axis=0)
        for _ in range(radius):
            opened = opened.take(near).max(axis=0)
        found |= before - opened > STEP_HEIGHT + STEEPEST_BUMP * SAMPLE_CELL * radius
        before = opened
    return found


def _terrain_correction(samples: np.ndarray, surface: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Return what to add to the (S, 3) surface where the ground is not smooth."""
    residuals = samples[:, 2] - surface[:, 0]
    # An opening takes a slope's upper edge for an object, but not once the slope is subtracted.
    is_object = _objects(samples[:, 2], near) & _objects(residuals, near)
    ground = samples[~is_object | (residuals == residuals.min())]
    rows = np.flatnonzero((np.abs(residuals[near]) > LEAST_MISFIT).any(axis=0))
    found = ground[nearest(ground[:, :2], samples[rows, :2], PLANE_NEIGHBOURS - 1)]
    offsets = found[..., :2] - samples[rows, None, :2]
    heights = found[..., 2] - surface[rows, :1] - (offsets * surface[rows, None, 1:]).sum(axis=2)
    offsets /= SAMPLE_CELL
    weights = 1 / (0.3 + (offsets**2).sum(axis=2)) ** 2
    planes = fit_planes(offsets, heights, weights / weights[:, :1], [1e-6, 0.02, 0.02])
    planes *= np.clip(np.abs(planes[:, :1]) / LEAST_MISFIT - 1, 0, 1)
    correction = np.zeros_like(surface)
    correction[rows] = planes / [1, SAMPLE_CELL, SAMPLE_CELL]
    # A rise of a few samples is a shrub or the foot of a wall.
    return correction * ((correction[:, 0] != 0)[near].mean(axis=0) > 0.5)[:, None]
