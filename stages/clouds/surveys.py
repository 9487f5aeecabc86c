"""Finding the files that are tiles of one survey, and cutting a survey into parts that fit."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from stages.clouds.footprints import Footprint, read_footprint, with_true_bounds
from stages.clouds.read_options import ReadOptions
from stages.runtime.progress import log

T = TypeVar("T")
WIDEST_GAP = 5.0
"""Tiles adjoin if they are at most this many metres apart."""
SEAM_SHARE, BUFFER_SHARE = 0.1, 0.35
"""They may overlap by this share of their area, or by this one if their times show one campaign."""
EMPTY_SHARE = 0.6
CAMPAIGN_SECONDS = 183 * 86400
PART_POINTS = 24_000_000
"""A survey of up to this many points is labelled whole, and a larger one in parts of half that."""
SORTING_KEYS: tuple[Callable[[Footprint], Hashable], ...] = (
    lambda tile: tile.path.resolve().parent,
    lambda tile: tile.written,
)
"""What may tell apart two scans of one place, where their times do not."""


@dataclass(frozen=True, eq=False)
class Survey:
    paths: tuple[Path, ...]
    tiles: tuple[Footprint, ...] = ()
    """Their footprints, if there are several."""

    @property
    def is_large(self) -> bool:
        return sum(tile.count for tile in self.tiles) > PART_POINTS

    def without(self, path: Path) -> "Survey":
        tiles = tuple(tile for tile in self.tiles if tile.path != path)
        return Survey(tuple(other for other in self.paths if other != path), tiles)

    def beside(self, path: Path, distance: float) -> np.ndarray:
        """Return the (F, 2, 2) boxes of the other files within that many metres of one."""
        boxes = np.array([tile.bounds[:, :2] for tile in self.tiles]).reshape(-1, 2, 2)
        if not self.tiles:
            return boxes
        is_near = _overlaps(boxes, boxes[own := self.paths.index(path)]).min(axis=1) >= -distance
        is_near[own] = False
        return boxes[is_near]

    def parts(self, wanted: Sequence[Path]) -> list[list[Path]]:
        """Return the wanted files in compact groups, each of which is labelled at once."""
        chosen = set(wanted)
        if not self.is_large:
            return [own] if (own := [path for path in self.paths if path in chosen]) else []
        return list(_halves([tile for tile in self.tiles if tile.path in chosen]))

    def around(self, part: Sequence[Path], margin: float) -> dict[Path, np.ndarray | None]:
        """Return the files that a part is labelled with, each with the (2, 2) box whose points are
        needed, or None for all of them."""
        if not self.is_large:
            return dict.fromkeys(self.paths)
        own = np.array([tile.bounds[:, :2] for tile in self.tiles if tile.path in part])
        own += [[-margin], [margin]]
        found: dict[Path, np.ndarray | None] = {}
        for tile in self.tiles:
            near = own[_overlaps(own, tile.bounds[:, :2]).min(axis=1) >= 0]
            if len(near):
                box = np.array([near[:, 0].min(axis=0), near[:, 1].max(axis=0)])
                found[tile.path] = None if tile.path in part else box
        return found


def find_surveys(paths: Sequence[Path], options: ReadOptions) -> list[Survey]:
    """Return the surveys that the files make, in the order of their first files."""
    found = (read_footprint(path, options) for path in paths) if len(paths) > 1 else ()
    tiles = sorted(filter(None, found), key=lambda tile: tile.path.resolve())
    of_path: dict[Path, Survey] = {}
    for alike in _grouped(tiles, lambda tile: tile.kind):
        for group in _adjoining(_corrected(alike, options), SORTING_KEYS):
            survey = Survey(tuple(tile.path for tile in group), tuple(group))
            of_path |= dict.fromkeys(survey.paths, survey) if len(group) > 1 else {}
    surveys = (of_path.get(path) or Survey((path,)) for path in paths)
    return list({survey.paths[0]: survey for survey in surveys}.values())


def _corrected(tiles: list[Footprint], options: ReadOptions) -> list[Footprint]:
    """Return the tiles with true bounds for those whose box lies on another and is mostly empty,
    as one stray point or a stale header makes it."""
    densities = np.array([t.count / (np.ptp(t.bounds[:, :2], axis=0) + 1).prod() for t in tiles])
    is_doubted = _links(tiles)[1] & (densities < EMPTY_SHARE * np.quantile(densities, 0.75))
    return [
        with_true_bounds(t, options) if doubted else t
        for t, doubted in zip(tiles, is_doubted, strict=True)
    ]


def _links(tiles: list[Footprint]) -> tuple[sparse.coo_array, np.ndarray]:
    """Return the graph of the tiles that adjoin or overlap, and a mask of those that cover a
    place twice."""
    boxes = np.array([tile.bounds[:, :2] for tile in tiles])
    times = np.array([tile.scanned for tile in tiles], float)
    areas, links, is_twice = np.ptp(boxes, axis=1).prod(axis=1), [], np.zeros(len(tiles), bool)
    for row, box in enumerate(boxes):
        shared, apart = _overlaps(boxes, box), abs(times - times[row])
        near = (shared.min(axis=1) >= -WIDEST_GAP) & ~(apart > CAMPAIGN_SECONDS)
        near[row] = False
        allowed = np.where(apart <= CAMPAIGN_SECONDS, BUFFER_SHARE, SEAM_SHARE)
        is_twice[row] = (
            near & (shared.clip(0).prod(axis=1) > allowed * areas.clip(max=areas[row]))
        ).any()
        links += [(row, other) for other in np.flatnonzero(near)]
    first, second = np.array(links, int).reshape(-1, 2).T
    return sparse.coo_array(
        (np.ones(len(first), bool), (first, second)), (len(tiles),) * 2
    ), is_twice


def _adjoining(
    tiles: list[Footprint], keys: Sequence[Callable[[Footprint], Hashable]]
) -> Iterator[list[Footprint]]:
    """Yield the connected groups of tiles. One that covers a place twice is sorted by the keys, and
    failing those loses the tiles that lie on each other."""
    graph, is_twice = _links(tiles)
    numbers = connected_components(graph, directed=False)[1]
    for rows in _grouped(range(len(tiles)), numbers.item):
        group = [tiles[row] for row in rows]
        if not is_twice[rows].any():
            yield group
        elif keys:
            for alike in _grouped(group, keys[0]):
                yield from _adjoining(alike, keys[1:])
        else:
            first, *others = (tiles[row].path for row in rows if is_twice[row])
            log.info(
                "%s and %d more lie on each other, so each is labelled alone.", first, len(others)
            )
            if rest := [tiles[row] for row in rows if not is_twice[row]]:
                yield from _adjoining(rest, ())


def _overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return how far (N, 2, 2) boxes overlap another along x and y. A gap is negative."""
    return np.minimum(boxes[:, 1], box[1]) - np.maximum(boxes[:, 0], box[0])


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _halves(tiles: list[Footprint]) -> Iterator[list[Path]]:
    if len(tiles) > 1 and sum(tile.count for tile in tiles) > PART_POINTS / 2:
        centres = np.array([tile.bounds[:, :2].mean(axis=0) for tile in tiles])
        order = centres[:, np.ptp(centres, axis=0).argmax()].argsort(kind="stable")
        for rows in np.array_split(order, 2):
            yield from _halves([tiles[row] for row in np.sort(rows)])
    elif tiles:
        yield [tile.path for tile in tiles]
