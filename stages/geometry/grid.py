"""Grouping points by grid cell."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from stages.runtime.compiled import compiled
from stages.runtime.threads import threaded

R = TypeVar("R")
DENSE_CELLS = 256
"""With up to this many cells for each point, marking them in a table is faster than sorting."""
THREADED_POINTS = 200_000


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
    return _ranks(keys, span)


@compiled
def _ranks(keys: np.ndarray, span: int) -> np.ndarray:
    """Return how many different keys are below each, from a table with a bit for every key."""
    bits, before = np.zeros(span // 32 + 1, np.uint32), np.zeros(span // 32 + 2, np.uint32)
    for key in keys:
        bits[key >> 5] |= 1 << (key & 31)
    for word in range(len(bits)):
        before[word + 1] = before[word] + _set_bits(np.int64(bits[word]))
    ranks = np.empty_like(keys)
    for row, key in enumerate(keys):
        ranks[row] = before[key >> 5] + _set_bits(bits[key >> 5] & (1 << (key & 31)) - 1)
    return ranks


@compiled
def _set_bits(word: Any) -> int:
    count = 0
    while word:  # The compiler knows this loop, and makes it one instruction.
        word, count = word & (word - 1), count + 1
    return count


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


def unit_rows(values: np.ndarray) -> np.ndarray:
    """Return (N, C) values with each row scaled to length 1."""
    return values / np.sqrt(np.einsum("ij,ij->i", values, values)).clip(1e-6)[:, None]
