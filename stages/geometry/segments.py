"""Grouping voxels into connected segments that look alike.

Neighbouring segments merge while the variance that this adds is worth the border that it
removes: a greedy, parallel descent on the Mumford-Shah energy.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from stages.runtime.compiled import compiled
from stages.runtime.threads import in_background, in_pieces

LINKS_PER_THREAD = 2**15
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
        rows = np.repeat(np.arange(graph.shape[0], dtype=np.int32), np.diff(graph.indptr))
        upper = np.flatnonzero(rows < graph.indices)
        return cls(rows.take(upper), graph.indices.take(upper), graph.data.take(upper))

    def contracted(self, groups: np.ndarray) -> "Borders":
        """Return the borders between groups of the segments."""
        count = int(groups.max()) + 1
        return Borders(*_contracted(self.first, self.second, self.links, groups, count))


def segment(
    sums: np.ndarray, sizes: np.ndarray, borders: Borders, border_price: float
) -> tuple[np.ndarray, Borders]:
    """Merge segments, given their (S, C) summed traits and (S,) sizes. Returns the (S,) number
    of what each has become part of, and the borders that remain."""
    merged, sizes = np.arange(len(sizes), dtype=np.int32), sizes.astype(np.float32)
    sums, costs = np.ascontiguousarray(sums, np.float32), None
    for patience in PATIENCE:
        costs = _costs(sums, sizes, borders) if costs is None else costs
        groups = _joined(borders.first, borders.second, costs, sizes, patience * border_price)
        if groups.max() + 1 == len(sizes):
            continue
        with in_background(partial(borders.contracted, groups)) as contracted:
            sums, sizes = _summed(sums, sizes, groups)
        merged, borders, costs = groups.take(merged), contracted(), None
    return merged, borders


def _costs(sums: np.ndarray, sizes: np.ndarray, borders: Borders) -> np.ndarray:
    """Return the variance that removing each border would add, for each of its links."""
    costs = np.empty(len(borders.links), np.float32)
    in_pieces(
        lambda at: _added_variance(sums, sizes, borders.first[at], borders.second[at], costs[at]),
        len(costs),
        LINKS_PER_THREAD,
    )
    return costs / borders.links


@compiled
def _added_variance(
    sums: np.ndarray, sizes: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray
) -> None:
    for border in range(len(out)):
        a, b, total = first[border], second[border], np.float32(0)
        of_a, of_b = np.float32(1) / sizes[a], np.float32(1) / sizes[b]
        for column in range(sums.shape[1]):
            gap = sums[a, column] * of_a - sums[b, column] * of_b
            total += gap * gap
        out[border] = total / (of_a + of_b)


@compiled
def _joined(
    first: np.ndarray, second: np.ndarray, costs: np.ndarray, sizes: np.ndarray, limit: float
) -> np.ndarray:
    """Return the (S,) groups that form when segments cross their cheapest border below a limit."""
    best, groups = np.empty(len(sizes), np.float32), np.empty(len(sizes), np.int32)
    for own in range(len(sizes)):
        best[own], groups[own] = np.inf, own
    for border in range(len(costs)):
        a, b = first[border], second[border]
        best[a], best[b] = min(best[a], costs[border]), min(best[b], costs[border])
    for border in range(len(costs)):
        a, b = first[border], second[border]
        # Only the smaller of a pair chooses, so a sliver cannot join two large segments.
        if costs[border] == best[a if sizes[a] <= sizes[b] else b] and costs[border] < limit:
            while groups[a] != a:
                groups[a] = a = groups[groups[a]]
            while groups[b] != b:
                groups[b] = b = groups[groups[b]]
            groups[max(a, b)] = min(a, b)
    count = 0
    for own in range(len(groups)):  # Each points to an earlier one, which has its number by now.
        is_root = groups[own] == own
        groups[own] = count if is_root else groups[groups[own]]
        count += is_root
    return groups


@compiled
def _summed(
    sums: np.ndarray, sizes: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count = groups.max() + 1
    totals, counts = np.zeros((count, sums.shape[1]), np.float32), np.zeros(count, np.float32)
    for row in range(len(groups)):
        group = groups[row]
        counts[group] += sizes[row]
        for column in range(sums.shape[1]):
            totals[group, column] += sums[row, column]
    return totals, counts


@compiled
def _contracted(
    first: np.ndarray, second: np.ndarray, links: np.ndarray, groups: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Chain the borders by their lesser group, and add up those with the same other group."""
    latest, earlier = np.full(count, -1, np.int32), np.empty(len(links), np.int32)
    others, places = np.empty_like(earlier), np.full(count, -1, np.int32)
    for border in range(len(links)):
        a, b = groups[first[border]], groups[second[border]]
        if a != b:
            earlier[border], others[border] = latest[min(a, b)], max(a, b)
            latest[min(a, b)] = border
    lesser, greater, sums, size = (
        np.empty_like(others),
        np.empty_like(others),
        np.zeros_like(links),
        0,
    )
    for a in range(count):
        border, start = latest[a], size
        while border >= 0:
            b = others[border]
            if places[b] < start:
                places[b], lesser[size], greater[size] = size, a, b
                size += 1
            sums[places[b]] += links[border]
            border = earlier[border]
    return lesser[:size], greater[:size], sums[:size]


def averaged_over(values: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Return (V, ...) values with each voxel's replaced by its segment's mean."""
    return segment_means(values, segments).take(segments, axis=0)
