"""Grouping voxels into connected segments that look alike.

Neighbouring segments merge while the variance that this adds is worth the border that it
removes: a greedy, parallel descent on the Mumford-Shah energy.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

LINKS = 6
LINKS_AT_ONCE = 2048
PATIENCE = (0.1, 0.1, 0.3, 0.3, 0.3, *[1.0] * 15)
"""The share of the border's price that each round may spend, so the cheapest merges go first."""


def voxel_graph(neighbours: np.ndarray) -> sparse.csr_array:
    """(V, V) symmetric counts of links to the nearest voxels."""
    count = len(neighbours)
    targets = neighbours[:, 1 : LINKS + 1].ravel()
    links = (np.ones(len(targets), np.float32), targets, np.arange(count + 1) * LINKS)
    graph = sparse.csr_array(links, shape=(count, count))
    return graph + graph.T


def membership(groups: np.ndarray) -> sparse.csr_array:
    """(G, N) ones. Multiplying by it sums rows by group."""
    count = len(groups)
    ones = (np.ones(count, np.float32), groups, np.arange(count + 1))
    return sparse.csc_array(ones, shape=(groups.max() + 1, count)).tocsr()


def contract(graph: sparse.csr_array, groups: np.ndarray) -> sparse.csr_array:
    """The links between groups, without those inside one."""
    members = membership(groups)
    merged = members @ graph @ members.T
    return (merged - sparse.diags_array(merged.diagonal())).tocsr()


def segment_means(values: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """(V, ...) to (S, ...)."""
    sizes = np.bincount(segments).astype(np.float32)
    return ((membership(segments) @ values).T / sizes).T


def segment(
    traits: np.ndarray, graph: sparse.csr_array, border_price: float, segments: np.ndarray
) -> np.ndarray:
    """(V, C) traits to (V,) segment numbers, by merging the given `segments` further."""
    sums, sizes = membership(segments) @ traits, np.bincount(segments).astype(np.float32)
    graph = contract(graph, segments)
    for patience in PATIENCE:
        links = sparse.triu(graph, 1, format="coo")
        a, b = links.row, links.col
        gaps = _squared_gaps(sums / sizes[:, None], a, b)
        costs = gaps / (1 / sizes[a] + 1 / sizes[b]) / links.data
        cheap = costs < patience * border_price
        a, b, costs = a[cheap], b[cheap], costs[cheap]
        if not len(costs):
            continue
        best = np.full(len(sizes), np.inf, costs.dtype)
        np.minimum.at(best, a, costs)
        np.minimum.at(best, b, costs)
        # Only the smaller of a pair chooses, so a sliver cannot join two large segments.
        chosen = costs == best[np.where(sizes[a] <= sizes[b], a, b)]
        joins = sparse.coo_array((costs[chosen] + 1, (a[chosen], b[chosen])), shape=graph.shape)
        groups = connected_components(joins, directed=False)[1]
        members = membership(groups)
        segments, graph = groups[segments], contract(graph, groups)
        sums, sizes = members @ sums, members @ sizes
    return segments


def _squared_gaps(means: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """In pieces that fit a CPU's cache: all links at once would take a gigabyte a tile."""
    result = np.empty(len(a), means.dtype)
    for start in range(0, len(a), LINKS_AT_ONCE):
        piece = slice(start, start + LINKS_AT_ONCE)
        gaps = means.take(a[piece], axis=0) - means.take(b[piece], axis=0)
        result[piece] = np.einsum("ij,ij->i", gaps, gaps)
    return result
