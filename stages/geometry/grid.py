"""Grouping points by grid cell, and finding their neighbours."""

import numpy as np
from scipy.spatial import KDTree

from stages.runtime.cpus import granted_cpus


def group_by_cell(points: np.ndarray, size: float) -> np.ndarray:
    """(N, D) points to (N,) cell numbers from 0, which do not depend on the points' order."""
    keys = np.zeros(len(points), np.int64)
    for axis in points.T:
        cells = np.floor(axis / size).astype(np.int64)
        cells -= cells.min()
        if int(keys.max() + 1) * int(cells.max() + 1) >= 2**63:  # Stray points, far away.
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * (cells.max() + 1) + cells
    return np.unique(keys, return_inverse=True)[1]


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(N, C) values to (G, C) float64 means."""
    sums = [np.bincount(groups, weights=column) for column in values.T]
    return np.stack(sums, axis=1) / np.bincount(groups)[:, None]


def group_majority(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(N,) labels from -1 up to (G,) each group's commonest label."""
    span = int(labels.max()) + 2
    votes = np.bincount(groups * span + labels + 1, minlength=(groups.max() + 1) * span)
    return votes.reshape(-1, span).argmax(axis=1) - 1


def group_max(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(N,) values to (G,) maxima."""
    maxima = np.full(groups.max() + 1, -np.inf, values.dtype)
    np.maximum.at(maxima, groups, values)
    return maxima


def nearest(points: np.ndarray, queries: np.ndarray, k: int, radius: float = np.inf) -> np.ndarray:
    """(Q, k) rows of `points`, nearest first.

    With fewer than k points, the farthest repeats. With a radius, a missing one is len(points).
    """
    found = k if np.isfinite(radius) else min(k, len(points))
    workers = granted_cpus() if len(queries) > 2000 else 1
    tree = KDTree(points, leafsize=16, balanced_tree=False, compact_nodes=False)
    rows = tree.query(queries, found, distance_upper_bound=radius, workers=workers)[1]
    rows = rows.reshape(len(queries), found)
    return rows if found == k else np.pad(rows, ((0, 0), (0, k - found)), mode="edge")
