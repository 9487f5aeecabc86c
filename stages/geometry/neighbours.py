"""Finding each point's nearest neighbours.

A k-d tree is searched for a whole leaf of queries at once, without a branch for each, so that the
CPU's vector lanes are used. That is several times as fast as SciPy's tree.
"""

import numpy as np

from stages.runtime.compiled import compiled
from stages.runtime.threads import in_pieces

LEAF = 16
PLACES = 4
"""A candidate passes this many places of the sorted neighbours while it stays in a register."""
LEAVES_AT_ONCE = 512
ROW_BITS = 2**29 - 1
"""A float32 that is widened leaves these bits zero. A distance carries its point's row there."""

Tree = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""The (N, 3) points in the tree's order, their (N,) rows, and for each node its (2, 3) box and
its first point, last point + 1, and first child or 0."""


def nearest(points: np.ndarray, queries: np.ndarray, k: int, radius: float = np.inf) -> np.ndarray:
    """Return the (Q, k) rows of (N, 2 or 3) `points`, nearest first.

    With fewer than k points, the farthest repeats. With a radius, a missing one is len(points).
    """
    found = k if np.isfinite(radius) else min(k, len(points))
    rows = np.full((len(queries), found), len(points))
    if len(points) and len(queries):
        tree = _tree(_in_space(points))
        own = tree if queries is points else _tree(_in_space(queries))
        leaves = np.flatnonzero(own[3][:, 2] == 0)
        reach = float(radius) ** 2
        in_pieces(
            lambda at: _search(tree, own, leaves[at], reach, rows), len(leaves), LEAVES_AT_ONCE
        )
    return rows if found == k else np.pad(rows, ((0, 0), (0, k - found)), mode="edge")


def _in_space(points: np.ndarray) -> np.ndarray:
    xyz = np.zeros((len(points), 3))
    xyz[:, : points.shape[1]] = np.asarray_chkfinite(points)  # The loops below rely on it.
    return xyz


@compiled
def _tree(xyz: np.ndarray) -> Tree:
    """Sort the points into a tree, in which every leaf but one is full."""
    rows, size = np.arange(len(xyz)), 2 * (len(xyz) // LEAF + 1)
    boxes, nodes, count = np.empty((size, 2, 3)), np.zeros((size, 3), np.int64), 1
    nodes[0, 1] = len(xyz)
    for node in range(size):
        if node == count:
            break
        start, end, axis, widest = nodes[node, 0], nodes[node, 1], 0, -1.0
        for a in range(3):
            low, high = np.inf, -np.inf
            for i in range(start, end):
                low, high = min(low, xyz[i, a]), max(high, xyz[i, a])
            boxes[node, 0, a], boxes[node, 1, a] = low, high
            if high - low > widest:
                axis, widest = a, high - low
        if end - start > LEAF:
            middle = start + (end - start + LEAF - 1) // LEAF // 2 * LEAF
            _select(xyz, rows, axis, start, end, middle)
            nodes[node, 2] = count
            nodes[count, 0], nodes[count, 1] = start, middle
            nodes[count + 1, 0], nodes[count + 1, 1] = middle, end
            count += 2
    return xyz, rows, boxes[:count], nodes[:count]


@compiled
def _select(xyz: np.ndarray, rows: np.ndarray, axis: int, start: int, end: int, at: int) -> None:
    """Reorder a range of points, so that those before `at` are the least along the axis."""
    last = end - 1
    while start < last:
        pivot, i, j = xyz[at, axis], start, last
        while i <= j:
            while xyz[i, axis] < pivot:
                i += 1
            while xyz[j, axis] > pivot:
                j -= 1
            if i <= j:
                for a in range(3):
                    xyz[i, a], xyz[j, a] = xyz[j, a], xyz[i, a]
                rows[i], rows[j] = rows[j], rows[i]
                i, j = i + 1, j - 1
        if j < at:
            start = i
        if at < i:
            last = j


@compiled
def _search(tree: Tree, own: Tree, leaves: np.ndarray, limit: float, found: np.ndarray) -> None:
    """Fill in the neighbours, within a squared distance, of the queries in those leaves."""
    queries, rows, boxes, nodes = own
    k = found.shape[1]
    lanes, best = np.empty((4, LEAF)), np.empty((k + -k % PLACES, LEAF))
    bits, stack = best.view(np.int64), np.empty(64, np.int64)
    for leaf in leaves:
        start, end = nodes[leaf, 0], nodes[leaf, 1]
        for lane in range(LEAF):
            for axis in range(3):
                lanes[axis, lane] = queries[min(start + lane, end - 1), axis]
        best.fill(limit)
        _descend(tree, boxes[leaf], lanes, best, stack)
        for lane in range(end - start):
            for place in range(k):
                if best[place, lane] < limit:
                    found[rows[start + lane], place] = bits[place, lane] & ROW_BITS


@compiled
def _descend(
    tree: Tree, box: np.ndarray, lanes: np.ndarray, best: np.ndarray, stack: np.ndarray
) -> None:
    """Lower the (k, LEAF) `best` distances of the queries in a box. `lanes` has their x, y and z,
    and a spare row."""
    xyz, rows, boxes, nodes = tree
    x, y, z, new, worst = lanes[0], lanes[1], lanes[2], lanes[3], best[-1]
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        node, near = stack[depth], 0
        x0, y0, z0 = boxes[node, 0, 0], boxes[node, 0, 1], boxes[node, 0, 2]
        x1, y1, z1 = boxes[node, 1, 0], boxes[node, 1, 1], boxes[node, 1, 2]
        for lane in range(len(x)):
            dx = x[lane] - min(max(x[lane], x0), x1)
            dy = y[lane] - min(max(y[lane], y0), y1)
            dz = z[lane] - min(max(z[lane], z0), z1)
            near += (dx * dx + dy * dy + dz * dz) * 0.999999 < worst[lane]
        if near and nodes[node, 2]:
            child, lean = nodes[node, 2], 0.0
            for axis in range(3):
                centre = (box[0, axis] + box[1, axis]) / 2
                for side in range(2):
                    low, high = boxes[child + side, 0, axis], boxes[child + side, 1, axis]
                    lean += (1 - 2 * side) * (centre - min(max(centre, low), high)) ** 2
            stack[depth], stack[depth + 1] = child + (lean <= 0), child + (lean > 0)
            depth += 2
        elif near:
            for i in range(nodes[node, 0], nodes[node, 1]):
                px, py, pz, row, near = xyz[i, 0], xyz[i, 1], xyz[i, 2], rows[i], 0
                for lane in range(len(x)):
                    dx, dy, dz = x[lane] - px, y[lane] - py, z[lane] - pz
                    key = np.float64(dx * dx + dy * dy + dz * dz + 1e-300).view(np.int64)
                    new[lane] = np.int64(key & ~ROW_BITS | row).view(np.float64)
                    near += new[lane] < worst[lane]
                for p in range(0, len(best) if near else 0, PLACES):
                    for q in range(len(x)):
                        # Written out, since an inner loop would keep this one from the lanes.
                        a, b, c, d = best[p, q], best[p + 1, q], best[p + 2, q], best[p + 3, q]
                        best[p, q], rest = min(a, new[q]), max(a, new[q])
                        best[p + 1, q], rest = min(b, rest), max(b, rest)
                        best[p + 2, q], rest = min(c, rest), max(c, rest)
                        best[p + 3, q], new[q] = min(d, rest), max(d, rest)
