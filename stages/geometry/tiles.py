"""Cutting a cloud of any size into overlapping tiles on one shared grid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK
from stages.geometry.grid import for_each_column, group_by_cell, group_means
from stages.runtime.errors import InputError
from stages.runtime.threads import in_pieces, threaded

COLUMN = 16
"""Tiles are made of columns this many voxels wide."""
HALO_COLUMNS = 2
GRID_PERIOD = 64
"""Every coarser grid's cell divides this, so an origin may move by multiples of it."""
MAX_TILE_COLUMNS = 2**11
"""Keeps a tile's coordinates exact enough in float32, however far apart stray points lie."""
MAX_SPAN_VOXELS = 2**31
POINTS_PER_VOXEL_COST = 30
"""This many points take as much memory as one voxel does in the network."""
# Files quantise coordinates. An odd phase keeps them off the cell borders, where the last bit
# of a moved cloud would decide the voxel.
GRID_PHASE = 0.3183099
STEPS_PER_METRE = 1e5
CHUNKS_AT_ONCE = 3
CACHED_POINTS = 2**15

R = TypeVar("R")
Box = tuple[np.ndarray, np.ndarray]
"""The first and the last column along x and y."""


@dataclass(frozen=True)
class Tile:
    rows: np.ndarray
    """(N,) the cloud's points in this tile, halo included."""
    xyz: np.ndarray
    """(N, 3) their positions, in voxels from the cloud's lowest corner."""
    voxel_of_row: np.ndarray
    """(N,)"""
    owned: np.ndarray | slice
    """Selects the points outside the halo. Each finite point is owned by exactly one tile."""
    origin: np.ndarray
    """(3,) that corner, in metres."""

    @cached_property
    def centres(self) -> np.ndarray:
        """The voxels' (V, 3) barycentres."""
        # Rounding hides the order of summation, which would otherwise break ties among neighbours.
        return np.round(group_means(self.xyz, self.voxel_of_row) * 4096) / 4096


class Tiling:
    """Boxes that own at most `budget` voxels, or else a single column.

    A large cloud's arrays are read a chunk at a time, so they may be mapped from disk.
    """

    def __init__(
        self,
        cloud: Cloud,
        voxel_size: float,
        budget: int,
        corner: np.ndarray | None = None,
        members: np.ndarray | None = None,
    ) -> None:
        """The grid starts at the points' lowest corner, or passes through a given (3,) `corner`.
        With `members`, a (N,) mask of finite points, the others are left out."""
        self._cloud, self._voxel_size = cloud, voxel_size
        step = CHUNK * (CHUNKS_AT_ONCE if len(cloud) <= CHUNKS_AT_ONCE * CHUNK else 1)
        chunks = {
            start: cloud.take(slice(start, start + step)) for start in range(0, len(cloud), step)
        }
        bounds = np.array([for_each_column(_bounds, chunk.xyz) for chunk in chunks.values()])

        def kept(start: int) -> np.ndarray:
            return chunks[start].finite() if members is None else members[start : start + step]

        if has_gaps := members is not None or not np.isfinite(bounds).all():
            bounds = np.array([for_each_column(_bounds, c.xyz[kept(n)]) for n, c in chunks.items()])
        self._origin = bounds[..., 0].min(axis=0)
        self._is_part = corner is not None
        if corner is not None and np.isfinite(self._origin).all():
            period = GRID_PERIOD * voxel_size
            self._origin = corner + (self._origin - corner) // period * period
        span = (bounds[..., 1].max(axis=0) - self._origin).max()
        if span / voxel_size > MAX_SPAN_VOXELS:
            raise InputError(
                f"{cloud.name}: its points span {span:.3g} m, which no scan does. "
                "Remove the stray ones."
            )

        def index(start: int) -> tuple[Tile | None, np.ndarray, np.ndarray, np.ndarray]:
            chunk = chunks[start]
            rows = np.flatnonzero(kept(start)) if has_gaps else np.arange(len(chunk))
            tile = self._gridded(rows, chunk.xyz[rows] if has_gaps else chunk.xyz, slice(None))
            keys, column_of_voxel, cost = _survey_columns(tile)
            places = np.full(len(chunk), len(keys), np.int32)
            places[rows if has_gaps else slice(None)] = column_of_voxel.take(tile.voxel_of_row)
            return tile if len(chunks) == 1 else None, keys, places, cost

        starts = [start for start in chunks if not has_gaps or kept(start).any()]
        found = threaded(index, starts)
        # For each chunk: its start, its columns' keys, and each point's place among them.
        self._index = [(n, keys, at) for n, (_, keys, at, _) in zip(starts, found, strict=True)]
        costs = [cost for *_, cost in found]
        self.boxes: list[Box] = []
        if costs:
            every_key = np.concatenate([keys for _, keys, _ in self._index])
            keys, slots = np.unique(every_key, return_inverse=True)
            counts = np.bincount(slots, weights=np.concatenate(costs))
            self.boxes = list(_boxes(_columns(keys), counts, budget))
        # A room is one chunk and one tile, which is then at hand already.
        self._only = found[0][0] if len(self.boxes) == 1 else None

    def of_each_tile(self, work: Callable[[Tile], R]) -> list[R]:
        """Return `work` of each tile without its halo."""
        return threaded(lambda box: work(self.tile(box, halo=0)), self.boxes)

    def boxes_with(self, wanted: np.ndarray | None) -> list[Box]:
        """Return the boxes that own a point of a (N,) mask.

        Those of a whole survey keep their size, so that no label depends on what is wanted.
        """
        if wanted is None:
            return self.boxes
        parts = [np.empty(0, np.int64)]
        for start, keys, places in self._index:
            counts = np.bincount(places[wanted[start : start + len(places)]], minlength=len(keys))
            parts.append(keys[counts[: len(keys)] > 0])
        columns, boxes = _columns(np.concatenate(parts)), []
        for box in self.boxes:
            if len(own := columns[_inside(columns, *box)]):
                boxes.append((own.min(axis=0), own.max(axis=0)) if self._is_part else box)
        return boxes

    def tile(self, box: Box, halo: int) -> Tile:
        if self._only:
            return self._only
        low, high = box
        parts, owned = [], []
        for start, keys, places in self._index:
            taken = _inside(_columns(keys), low - halo, high + halo)
            if taken.any():
                rows = np.flatnonzero(np.append(taken, False).take(places))
                parts.append(start + rows)
                owned.append(_inside(_columns(keys), low, high).take(places[rows]))
        rows = np.concatenate(parts)
        return self._gridded(rows, self._cloud.xyz.take(rows, axis=0), np.concatenate(owned))

    def _gridded(self, rows: np.ndarray, xyz: np.ndarray, owned: np.ndarray | slice) -> Tile:
        axes = np.empty((3, len(xyz)))

        def convert(some: slice) -> None:
            piece = axes[:, some]
            np.subtract(xyz[some].T, self._origin[:, None], out=piece)
            piece *= STEPS_PER_METRE
            np.rint(piece, out=piece)
            piece *= 1 / (STEPS_PER_METRE * self._voxel_size)
            piece += GRID_PHASE

        in_pieces(convert, len(xyz), CACHED_POINTS)
        return Tile(rows, axes.T, group_by_cell(axes.T, 1), owned, self._origin)


def _bounds(axis: np.ndarray) -> tuple[float, float]:
    axis = np.ascontiguousarray(axis)
    return float(axis.min(initial=np.inf)), float(axis.max(initial=-np.inf))


def _survey_columns(tile: Tile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the columns' keys, each voxel's place among them, and each column's cost in voxels."""
    sizes = np.bincount(tile.voxel_of_row)
    members = np.empty(len(sizes), np.int64)
    members[tile.voxel_of_row] = np.arange(len(tile.xyz))
    x, y = tile.xyz[members, :2].T.astype(np.int64) // COLUMN
    keys, places = np.unique(x << 32 | y, return_inverse=True)
    return keys, places.astype(np.int32), np.bincount(places, 1 + sizes / POINTS_PER_VOXEL_COST)


def _columns(keys: np.ndarray) -> np.ndarray:
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1)


def _inside(columns: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.logical_and.reduce((columns >= low) & (columns <= high), axis=1)


def _boxes(columns: np.ndarray, counts: np.ndarray, budget: int) -> Iterator[Box]:
    """Split the longer side until each box is within budget."""
    low, high = columns.min(axis=0), columns.max(axis=0)
    axis = np.argmax(high - low)
    length = high[axis] - low[axis]
    tiles = int(np.ceil(counts.sum() / budget))
    if length == 0 or (tiles == 1 and length < MAX_TILE_COLUMNS):
        yield low, high
        return
    cut = low[axis] + length // 2
    if length < MAX_TILE_COLUMNS:
        share = np.cumsum(np.bincount(columns[:, axis] - low[axis], weights=counts)) / counts.sum()
        cut = low[axis] + min(np.searchsorted(share, tiles // 2 / tiles), length - 1)
    first = columns[:, axis] <= cut
    yield from _boxes(columns[first], counts[first], budget)
    yield from _boxes(columns[~first], counts[~first], budget)
