"""A coarse picture of a whole cloud: which cells hold voxels, and how those hang together."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from stages.geometry.grid import group_by_cell

CELL = 4
"""A cell is this many voxels wide and one high. It touches the cells in the adjoining cubes."""
BODY_SHARE, BODY_VOXELS = 0.1, 20_000
"""A component is a body if it has this share of the largest one's voxels, or this many."""


def voxel_cells(xyz: np.ndarray) -> np.ndarray:
    """Return the (V,) cells of (V, 3) voxels, numbered from 0."""
    return group_by_cell(xyz / [CELL, CELL, 1], 1)


@dataclass(frozen=True)
class Occupancy:
    """The occupied cells of a cloud. Lengths are in voxels."""

    xyz: np.ndarray
    """(C, 3) each cell's barycentre."""
    counts: np.ndarray
    """(C,) its voxels."""
    points: np.ndarray
    """(C,) its points."""
    columns: np.ndarray
    """(C,) the number of its column."""
    components: np.ndarray
    """(C,) the number of its connected component."""

    @classmethod
    def of(cls, xyz: np.ndarray, counts: np.ndarray, points: np.ndarray) -> "Occupancy":
        return cls(xyz, counts, points, group_by_cell(xyz[:, :2], CELL), components(xyz))

    def take(self, rows: np.ndarray) -> "Occupancy":
        if len(rows) == len(self.xyz):
            return self
        return Occupancy.of(self.xyz[rows], self.counts[rows], self.points[rows])

    def bodies(self) -> np.ndarray:
        """Return a (C,) mask of the large components, as against specks and fragments."""
        sizes = np.bincount(self.components, self.counts)
        return (sizes >= min(BODY_SHARE * sizes.max(), BODY_VOXELS))[self.components]

    def least(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return, in each column of these cells, the one with the least of their values."""
        ordered = rows[np.lexsort((values, self.columns[rows]))]
        return ordered[np.unique(self.columns[ordered], return_index=True)[1]]

    def everywhere(self, rows: np.ndarray, holds: np.ndarray) -> np.ndarray:
        """Return whether a mask over these cells holds throughout each one's component."""
        own = self.components[rows]
        return np.bincount(own, ~holds)[own] == 0


def components(points: np.ndarray) -> np.ndarray:
    """Return the (N,) components of (N, D) points, joined where their cubes or squares touch."""
    groups = group_by_cell(points, CELL)
    cubes = np.empty((groups.max() + 1, points.shape[1]), np.int64)
    cubes[groups] = points // CELL
    keys, strides = np.zeros(len(cubes), np.int64), np.zeros(0, np.int64)
    for axis in cubes.T:
        # With long gaps shortened, the keys fit 64 bits however far stray points lie.
        values, places = np.unique(axis, return_inverse=True)
        shortened = np.diff(values, prepend=values[0] - 1).clip(max=2).cumsum()
        span = shortened[-1] + 2
        keys, strides = keys * span + shortened[places], np.append(strides * span, 1)
    links = []
    for step in (np.array(list(product((-1, 0, 1), repeat=len(strides)))) @ strides).tolist():
        if step > 0:  # The keys are in order, as the groups are.
            found = np.searchsorted(keys, keys + step).clip(max=len(keys) - 1)
            rows = np.flatnonzero(keys[found] == keys + step)
            links.append(np.array([rows, found[rows]], np.int32))
    first, second = np.hstack(links)
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(len(keys),) * 2)
    return connected_components(graph, directed=False)[1][groups]
