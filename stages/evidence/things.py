"""Labelling things as whole objects of a plausible size, and not as specks.

A thing that stands free is a connected group of voxels above some height. Such groups are tried
at a few heights and link lengths, and those of the right size win over what their voxels scored
one by one. A thing against a wall is no such group, and keeps its voxels' own labels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from stages.config.description import Description
from stages.evidence.descriptions import least_size_fit, within
from stages.geometry.grid import group_max
from stages.geometry.input_spec import is_aerial
from stages.geometry.partition import SegmentedTile

CUTS = (0.3, 0.5, 0.7)
"""The heights above which groups are tried, as shares of the thing's least height."""
LINKS, TOUCH = (1.1, 1.3, 1.8, 2.6), 2.2
"""The lengths, in voxels, up to which voxels are joined, and at which they touch."""
HEADROOM = 1.25
LEAST_VOXELS = 6
TOUCH_COST, OVERHANG_COST = 0.25, 2.0
"""What a group's log fit loses for each link of a voxel to what is beside it, and above it."""
SIZE_SLACK = 0.1
LEAST_FIT, LEAST_PART = 0.55, 0.05
FREE_HEIGHTS, FREE_LINKS, FREE_CUTS = (4, 16), (1.3, 1.8, 2.6), (0.3, 0.6)
"""What is tried where no class says how high a thing is."""
GAP_LINK = 1.3
"""Links are at least this many times the usual gap, or a sparse thing would fall apart."""
LEAST_FREEDOM, LONGEST_THING, CLICKED_SPREAD = 0.5, 100, 0.12


@dataclass(frozen=True)
class Groups:
    """The connected groups of the voxels between two heights."""

    rows: np.ndarray
    numbers: np.ndarray
    """Each row's group."""
    sizes: np.ndarray
    """(3, G) lengths, widths and the heights of their tops, in metres."""
    freedom: np.ndarray
    """(G,) 1 for a group that touches nothing but the floor, falling to 0."""

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.numbers, values[self.rows]) / np.bincount(self.numbers)


@dataclass(frozen=True)
class Things:
    fit: np.ndarray
    """(V,) how well the thing that each voxel is part of fits its class, or 0 for none."""
    marks: np.ndarray
    """(V,) from 1 to 255, or 0 for none. A mark is made from a thing's shape, so it is the same
    in every tile that sees the thing, and nearly always differs from that of one beside it."""
    is_false: np.ndarray
    """(V,) true for the voxels that had the label, but cannot keep it."""


def is_from_above(tile: SegmentedTile) -> bool:
    """Return whether a tile shows things whole, so that any other find is a false one."""
    voxel = tile.voxel_size
    return is_aerial(voxel, max(map(np.ptp, tile.voxels.xyz.T[:2])) * voxel)


def is_thing(description: Description) -> bool:
    """Return whether something stands on the floor, and has a limited length and height."""
    return bool(description.length and description.length[1] and _heights(description))


def whole_things(
    tile: SegmentedTile, description: Description, is_own: np.ndarray, support: np.ndarray
) -> Things:
    """Return a class's whole things. `is_own` masks the (V,) voxels that have its label so far, and
    `support` says from 0 to 1 how well each could be of such a class."""
    voxel, heights = tile.voxel_size, _heights(description)
    found: list[tuple[float, np.ndarray]] = []
    assert heights and description.length, "Only things are found whole"
    for groups in _groups(tile, heights[0] / voxel, HEADROOM * heights[1] / voxel):
        fits = groups.freedom * groups.means(support) * size_fit(groups.sizes, description)
        rows = np.flatnonzero(fits[groups.numbers] >= LEAST_FIT)
        rows = rows[np.argsort(groups.numbers[rows], kind="stable")]
        numbers, starts = np.unique(groups.numbers[rows], return_index=True)
        found += zip(fits[numbers], np.split(groups.rows[rows], starts)[1:], strict=True)
    fit, marks = np.zeros(len(is_own), np.float32), np.zeros(len(is_own), np.uint8)
    for own, rows in sorted(found, key=lambda one: -one[0]):
        if not fit[rows].any():
            top = round(64 * float(tile.voxels.xyz[rows, 2].max()))
            fit[rows], marks[rows] = own, 1 + (31 * len(rows) + top) % 255
    is_false = is_own & (fit == 0)
    if not is_from_above(tile):
        is_false &= _specks(tile, is_own | (fit > 0), description)
    return Things(fit, marks, is_false)


def _specks(tile: SegmentedTile, is_own: np.ndarray, description: Description) -> np.ndarray:
    """Return a (V,) mask of the groups of `is_own` that are too small to be even a part."""
    found = np.zeros(len(is_own), bool)
    if len(rows := np.flatnonzero(is_own)):
        numbers = tile.graph.components(rows)
        fit = least_size_fit(tile.sizes(numbers, rows), description, tile.voxel_size)
        found[rows] = ((fit < LEAST_PART) | (np.bincount(numbers) < LEAST_VOXELS))[numbers]
    return found


def free_standing(tile: SegmentedTile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (V,) number of the free-standing thing that each voxel is part of, whatever its
    class, and the things' (T, 3) sizes and (T,) freedom. Number 0 is for none."""
    numbers, sizes, freedom = np.zeros(len(tile.voxels), np.int64), np.full((1, 3), np.nan), [0.0]
    xyz, some = tile.voxels.positions, tile.voxels.neighbours[:: len(numbers) // 5000 + 1]
    gap = np.median(np.linalg.norm(xyz[some[:, 4]] - xyz[some[:, 0]], axis=1))
    links = np.unique(np.clip(FREE_LINKS, GAP_LINK * gap, None)).tolist()
    for height in FREE_HEIGHTS:
        first = len(sizes)
        for groups in _groups(tile, height / 2, HEADROOM * height, links, FREE_CUTS):
            old = numbers[groups.rows]
            # Of groups that stand equally free, the first is the most finely parted. More
            # headroom only joins a thing to its surroundings.
            needed = np.where((old > 0) & (old < first), np.inf, np.take(freedom, old) + 0.15)
            needed[groups.sizes[0, groups.numbers] > 1.6 * sizes[old, 0]] = np.inf
            is_better = groups.freedom > group_max(needed, groups.numbers).clip(LEAST_FREEDOM)
            is_better &= groups.sizes[0] < LONGEST_THING * tile.voxel_size
            rows = is_better[groups.numbers]
            numbers[groups.rows[rows]] = len(sizes) - 1 + is_better.cumsum()[groups.numbers[rows]]
            sizes = np.vstack([sizes, groups.sizes.T[is_better]])
            freedom += groups.freedom[is_better].tolist()
    used, numbers = np.unique(np.append(numbers, 0), return_inverse=True)
    return numbers[:-1], sizes[used].astype(np.float32), np.take(freedom, used)


def size_fit(sizes: np.ndarray, description: Description) -> np.ndarray:
    """Return how well the (3, G) lengths, widths and tops of groups are those of a thing."""
    fits = np.ones(sizes.shape[1])
    stated = (description.length, description.width, _heights(description))
    for own, bounds in zip(sizes, stated, strict=True):
        fits *= within(own, bounds, SIZE_SLACK) if bounds else 1
    return fits


def description_of(sizes: np.ndarray, fewest: int = 1) -> Description:
    """Return what the (K, 3) sizes under a class's clicks say of it. That is nothing unless most
    clicks, and at least `fewest`, were on free-standing things of much the same size."""
    usual = sizes[np.isfinite(sizes).all(axis=1)]
    if len(usual):
        usual = usual[(abs(np.log(usual / np.median(usual, axis=0))) < 0.4).all(axis=1)]
    if len(usual) < max(fewest, 0.5 * len(sizes)):
        return Description()
    margins = [[1 - CLICKED_SPREAD], [1 + CLICKED_SPREAD]]
    least, most = np.quantile(usual, [0.2, 0.8], axis=0) * margins
    length, width, height = zip(least.tolist(), most.tolist(), strict=True)
    return Description(length=length, width=width, height=height, above_floor=(0, height[1]))


def _heights(description: Description) -> tuple[float, float] | None:
    """Return the least and the greatest height of a thing's top, if it stands on the floor."""
    place, height = description.above_floor, description.height
    if not (place and height and height[0]) or place[0] > max(CUTS) * height[0]:
        return None
    top = min(filter(None, (place[1], height[1])), default=None)
    return (height[0], max(top, height[0])) if top else None


def _groups(
    tile: SegmentedTile,
    least: float,
    top: float,
    links: Sequence[float] = LINKS,
    cuts: Sequence[float] = CUTS,
) -> Iterator[Groups]:
    """Yield the groupings of the voxels under `top`, for things at least that many voxels high."""
    voxels = tile.voxels
    heights, xyz = voxels.xyz[:, 2], voxels.positions
    band = np.flatnonzero((heights > min(cuts) * least) & (heights < top))
    places = np.full(len(heights), len(band))
    places[band] = np.arange(len(band))
    near = voxels.neighbours[band, 1:]
    lengths, others = np.linalg.norm(xyz[near] - xyz[band, None], axis=2), places[near]
    is_beside, is_above = ((lengths < TOUCH) & (heights[near] > z) for z in (0.6 * least, top))
    for link, cut in product(links, cuts):
        is_member = np.append(heights[band] > cut * least, False)
        if not len(rows := np.flatnonzero(is_member)):
            continue
        joined = is_member[:-1, None] & is_member[others] & (lengths < link)
        starts = np.append(0, joined.sum(axis=1).cumsum())
        graph = sparse.csr_array((np.ones(starts[-1]), others[joined], starts), (len(band),) * 2)
        parts = np.append(connected_components(graph, directed=False)[1], -1)
        numbers = np.unique(parts[rows], return_inverse=True)[1]
        touches = (is_beside[rows] & (parts[others[rows]] != parts[rows, None])).sum(axis=1)
        costs = TOUCH_COST * touches + OVERHANG_COST * is_above[rows].sum(axis=1)
        counts, sizes = np.bincount(numbers), tile.sizes(numbers, band[rows])
        sizes[:2] -= tile.voxel_size / 2
        sizes[2] = group_max(heights[band[rows]], numbers) * tile.voxel_size
        freedom = np.exp(-np.bincount(numbers, costs) / counts) * (counts >= LEAST_VOXELS)
        yield Groups(band[rows], numbers, sizes, freedom)
