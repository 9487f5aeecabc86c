"""Grouping voxels into connected segments that look alike.

Neighbouring segments merge while the variance that this adds is worth the border that it
removes: a greedy, parallel descent on the Mumford-Shah energy.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from stages.runtime.threads import threaded

LINKS_AT_ONCE = 1024
LINKS_PER_THREAD = 8 * LINKS_AT_ONCE
PATIENCE = (0.1, 0.1, 0.3, 0.3, 0.3, *[1.0] * 15)
"""The share of the border's price that each round may spend, so the cheapest merges go first."""


def membership(groups: np.ndarray) -> sparse.csc_array:
    """Return the (G, N) matrix that has a 1 for each row's group.

    Multiplying by it sums rows by group.
    """
    count = len(groups)
    ones = (np.ones(count, np.float32), groups, np.arange(count + 1, dtype=groups.dtype))
    return sparse.csc_array(ones, shape=(groups.max() + 1, count))


def segment_means(values: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Return each segment's (S, ...) mean of (V, ...) values."""
    sizes = np.bincount(segments).astype(np.float32)
    return ((membership(segments) @ values).T / sizes).T


@dataclass(frozen=True)
class Borders:
    """Each pair of adjoining segments once, with the number of links between them."""

    first: np.ndarray
    second: np.ndarray
    links: np.ndarray

    @classmethod
    def of(cls, graph: sparse.csr_array) -> "Borders":
        rows = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))
        upper = np.flatnonzero(rows < graph.indices)
        return cls(rows.take(upper), graph.indices.take(upper), graph.data.take(upper))

    def contracted(self, groups: np.ndarray) -> "Borders":
        """Return the borders between groups of the segments."""
        a, b, count = groups.take(self.first), groups.take(self.second), int(groups.max()) + 1
        outer = np.flatnonzero(a != b)
        a, b = a.take(outer), b.take(outer)
        pairs = (self.links.take(outer), (np.minimum(a, b), np.maximum(a, b)))
        summed = sparse.csr_array(pairs, shape=(count, count))
        rows = np.repeat(np.arange(count), np.diff(summed.indptr))
        return Borders(rows, summed.indices, summed.data)


def segment(
    sums: np.ndarray, sizes: np.ndarray, borders: Borders, border_price: float
) -> tuple[np.ndarray, Borders]:
    """Merge segments, given their (S, C) summed traits and (S,) sizes. Returns the (S,) number
    of what each has become part of, and the borders that remain."""
    merged, sizes, costs = np.arange(len(sizes)), sizes.astype(np.float32), None
    for patience in PATIENCE:
        if costs is None:
            a, b = borders.first, borders.second
            gaps = _squared_gaps(sums / sizes[:, None] if sizes.max() > 1 else sums, a, b)
            costs = gaps / (1 / sizes.take(a) + 1 / sizes.take(b)) / borders.links
        if not len(cheap := np.flatnonzero(costs < patience * border_price)):
            continue
        a, b, costs = borders.first.take(cheap), borders.second.take(cheap), costs.take(cheap)
        best = np.full(len(sizes), np.inf, costs.dtype)
        np.minimum.at(best, a, costs)
        np.minimum.at(best, b, costs)
        # Only the smaller of a pair chooses, so a sliver cannot join two large segments.
        chosen = np.flatnonzero(costs == best.take(np.where(sizes.take(a) <= sizes.take(b), a, b)))
        starts = np.append(0, np.bincount(a.take(chosen), minlength=len(sizes)).cumsum())
        joins = sparse.csr_array((np.ones(len(chosen)), b.take(chosen), starts), (len(sizes),) * 2)
        groups = connected_components(joins, directed=False)[1]
        steps: list[Any] = [
            partial(borders.contracted, groups),
            partial(membership(groups).dot, sums),
        ]
        borders, sums = threaded(lambda step: step(), steps)
        merged, sizes, costs = groups.take(merged), np.bincount(groups, sizes).astype("f4"), None
    return merged, borders


def _squared_gaps(means: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the squared distances between pairs of rows, in pieces that fit a CPU's cache."""
    result = np.empty(len(a), means.dtype)

    def fill(start: int) -> None:
        for first in range(start, min(start + LINKS_PER_THREAD, len(a)), LINKS_AT_ONCE):
            piece = slice(first, first + LINKS_AT_ONCE)
            gaps = means.take(a[piece], axis=0)
            gaps -= means.take(b[piece], axis=0)
            result[piece] = np.einsum("ij,ij->i", gaps, gaps)

    threaded(fill, range(0, len(a), LINKS_PER_THREAD))
    return result


def averaged_over(values: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Return (V, ...) values with each voxel's replaced by its segment's mean."""
    return segment_means(values, segments).take(segments, axis=0)
