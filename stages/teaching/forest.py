"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) on features of one byte.

They are grown on counts alone, so the same examples give the same trees on any machine.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stages.runtime.compiled import compiled
from stages.runtime.threads import in_pieces

TRIES = 12
"""How many random splits a node chooses from."""
FEATURE, THRESHOLD, CHILD, LABEL = range(4)
NEVER_ABOVE = 127
ROWS_AT_ONCE, CACHED_ROWS, LANES = 16384, 128, 8


@dataclass(frozen=True)
class Forest:
    nodes: np.ndarray
    """(M, 4) each node's FEATURE, THRESHOLD, first CHILD and LABEL. A leaf is its own child."""
    roots: np.ndarray
    """(T,)"""

    @classmethod
    def grow(cls, features: np.ndarray, labels: np.ndarray, bags: Sequence[np.ndarray]) -> "Forest":
        """Grow a tree on each bag of rows of (N, D) int8 features, until its leaves are pure."""
        labels, trees = labels.astype(np.int32), []
        for number, rows in enumerate(bags):
            columns = np.ascontiguousarray(features[rows].T)
            trees.append(_grown(columns, labels[rows], number))
        roots = np.cumsum([0, *map(len, trees[:-1])], dtype=np.int32)
        for tree, root in zip(trees, roots, strict=True):
            tree[:, CHILD] += root
        return cls(np.vstack(trees), roots)

    def relabelled(self, labels: np.ndarray) -> "Forest":
        """Return the forest with `labels[n]` in place of each label n."""
        nodes = self.nodes.copy()
        nodes[:, LABEL] = labels[nodes[:, LABEL]]
        return Forest(nodes, self.roots)

    def votes(
        self, features: np.ndarray, label_count: int, trees: slice = slice(None)
    ) -> np.ndarray:
        """Return the (N, label_count) share of the trees that give (N, D) rows each label."""
        roots, features = np.ascontiguousarray(self.roots[trees]), np.ascontiguousarray(features)
        votes = np.zeros((len(features), label_count), np.float32)
        in_pieces(
            lambda at: _vote(features[at], self.nodes, roots, votes[at]), len(votes), ROWS_AT_ONCE
        )
        return votes / np.float32(len(roots))


@compiled
def _grown(columns: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
    """Return the nodes of one tree, from (D, N) features."""
    rows, size = np.arange(len(labels)), 2 * len(labels)
    nodes = np.zeros((size, 4), np.int32)
    ends, starts = np.zeros(size, np.int64), np.zeros(size, np.int64)
    total, left = np.zeros(labels.max() + 1, np.int64), np.zeros(labels.max() + 1, np.int64)
    ends[0], count, state = len(labels), 1, _next(seed + 1)
    for node in range(size):
        if node == count:
            break
        start, end, best, tries = starts[node], ends[node], -1, 0
        total[:] = 0
        for i in range(start, end):
            total[labels[rows[i]]] += 1
        nodes[node, THRESHOLD], nodes[node, CHILD] = NEVER_ABOVE, node
        nodes[node, LABEL] = total.argmax()
        # A feature that is constant in the node does not count as a try.
        for _ in range(16 * TRIES * (total.max() < end - start)):
            state = _next(state)
            values, low, high = columns[(state & 0xFFFF) % len(columns)], 127, -128
            for i in range(start, end):
                value: Any = np.int64(values[rows[i]])
                low, high = min(low, value), max(high, value)
            if low == high:
                continue
            threshold = low + (state >> 16) % (high - low)
            left[:] = 0
            for i in range(start, end):
                left[labels[rows[i]]] += values[rows[i]] <= threshold
            purity, tries = _purity(left, total), tries + 1
            if purity > best:
                best, nodes[node, THRESHOLD] = purity, threshold
                nodes[node, FEATURE] = (state & 0xFFFF) % len(columns)
            if tries == TRIES:
                break
        if tries:
            values, middle = columns[nodes[node, FEATURE]], start
            for i in range(start, end):
                rows[i], rows[middle] = rows[middle], rows[i]
                middle += values[rows[middle]] <= nodes[node, THRESHOLD]
            starts[count], ends[count], starts[count + 1], ends[count + 1] = (
                start,
                middle,
                middle,
                end,
            )
            nodes[node, CHILD], count = count, count + 2
    return nodes[:count]


@compiled
def _next(state: int) -> int:
    """Return the next of Marsaglia's xorshift numbers of 32 bits, which no release can change."""
    for _ in range(3):
        state ^= state << 13 & 0xFFFFFFFF
        state ^= state >> 17
        state ^= state << 5 & 0xFFFFFFFF
    return state


@compiled
def _purity(left: np.ndarray, total: np.ndarray) -> int:
    """Return what a split leaves of Gini's purity, in whole 1024ths of an example."""
    ours = theirs = count = others = 0
    for label in range(len(total)):
        rest = total[label] - left[label]
        ours, theirs = ours + left[label] ** 2, theirs + rest**2
        count, others = count + left[label], others + rest
    return 1024 * ours // count + 1024 * theirs // others


@compiled
def _vote(features: np.ndarray, nodes: np.ndarray, roots: np.ndarray, out: np.ndarray) -> None:
    """Walk several rows down a tree side by side, so that the CPU need not guess any branch."""
    at = np.empty(LANES, np.uint32)
    for block in range(0, len(features), CACHED_ROWS):
        for root in roots:
            for start in range(block, min(block + CACHED_ROWS, len(features)), LANES):
                lanes, has_moved = min(LANES, len(features) - start), True
                for lane in range(LANES):
                    at[lane] = root
                while has_moved:
                    has_moved = False
                    for lane in range(lanes):
                        node = at[lane]
                        value = features[np.uint32(start + lane), np.uint32(nodes[node, FEATURE])]
                        at[lane] = nodes[node, CHILD] + (value > nodes[node, THRESHOLD])
                        has_moved |= at[lane] != node
                for lane in range(lanes):
                    out[np.uint32(start + lane), np.uint32(nodes[at[lane], LABEL])] += 1
