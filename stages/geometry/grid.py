"""Grouping points by grid cell, and finding their neighbours."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.spatial import KDTree

from stages.runtime.threads import threaded

R = TypeVar("R")
DENSE_CELLS = 8
"""With up to this many cells for each point, marking them in a table is faster than sorting."""
THREADED_POINTS = 200_000
QUERIES_AT_ONCE = 2048


def group_by_cell(points: np.ndarray, size: float) -> np.ndarray:
    """Return the (N,) cells of (N, D) points, numbered from 0 whatever the points' order."""

    def cells_along(axis: np.ndarray) -> tuple[np.ndarray, int]:
        cells = np.empty(len(axis), np.int64)
        np.floor(axis if size == 1 else axis / size, out=cells, casting="unsafe")
        cells -= cells.min()
        return cells, int(cells.max()) + 1

    (keys, span), *others = for_each_column(cells_along, points)
    for cells, count in others:
        if span * count >= 2**63:  # Stray points, far away.
            keys = np.unique(keys, return_inverse=True)[1]
            span = len(keys)
        keys *= count
        keys += cells
        span *= count
    if span > DENSE_CELLS * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    occupied = np.zeros(span, bool)
    occupied[keys] = True
    numbers = np.empty(span, np.int64)
    numbers[occupied] = np.arange(np.count_nonzero(occupied))
    return numbers.take(keys)


def for_each_column(work: Callable[[np.ndarray], R], values: np.ndarray) -> list[R]:
    """Apply `work` to each column.

    NumPy is slow along the short rows of (N, C) values, and threads can share the columns.
    """
    return threaded(work, values.T) if len(values) > THREADED_POINTS else list(map(work, values.T))


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each group's (G, C) float64 mean of (N, C) values."""
    sums = for_each_column(lambda column: np.bincount(groups, weights=column), values)
    return np.stack(sums, axis=1) / np.bincount(groups)[:, None]


def group_majority(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each group's (G,) commonest of (N,) labels from -1 up."""
    span = int(labels.max()) + 2
    votes = np.bincount(groups * span + labels + 1, minlength=(groups.max() + 1) * span)
    return votes.reshape(-1, span).argmax(axis=1) - 1


def group_max(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each group's (G,) maximum of (N,) values."""
    maxima = np.full(groups.max() + 1, -np.inf, values.dtype)
    np.maximum.at(maxima, groups, values)
    return maxima


def nearest(points: np.ndarray, queries: np.ndarray, k: int, radius: float = np.inf) -> np.ndarray:
    """Return the (Q, k) rows of `points`, nearest first.

    With fewer than k points, the farthest repeats. With a radius, a missing one is len(points).
    """
    found = k if np.isfinite(radius) else min(k, len(points))
    tree = KDTree(points, leafsize=16, balanced_tree=False, compact_nodes=False)
    rows = np.empty((len(queries), found), np.int64)

    def search(start: int) -> None:
        piece = slice(start, start + QUERIES_AT_ONCE)
        near = tree.query(queries[piece], found, distance_upper_bound=radius)[1]
        rows[piece] = near.reshape(-1, found)

    threaded(search, range(0, len(queries), QUERIES_AT_ONCE))
    return rows if found == k else np.pad(rows, ((0, 0), (0, k - found)), mode="edge")


def unit_rows(values: np.ndarray) -> np.ndarray:
    """Return (N, C) values with each row scaled to length 1."""
    return values / np.sqrt(np.einsum("ij,ij->i", values, values)).clip(1e-6)[:, None]
