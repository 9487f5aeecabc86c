"""Cutting a cloud of any size into overlapping tiles on one shared grid."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK
from stages.runtime.errors import InputError

COLUMN = 16
"""Tiles are made of columns this many voxels wide."""
HALO_COLUMNS = 3
MAX_TILE_COLUMNS = 2**11
"""Keeps a tile's coordinates exact enough in float32, however far apart stray points lie."""
MAX_SPAN_VOXELS = 2**31
POINTS_PER_VOXEL_COST = 30
"""This many points take as much memory as one voxel does in the network."""
# Files quantise coordinates. An odd phase keeps them off the cell borders, where the last bit
# of a moved cloud would decide the voxel.
GRID_PHASE = 0.3183099


Box = tuple[np.ndarray, np.ndarray]
"""The first and the last column along x and y."""


@dataclass(frozen=True)
class Tile:
    rows: np.ndarray
    """(N,) the cloud's points in this tile, halo included."""
    xyz: np.ndarray
    """(N, 3) their positions, in voxels from the cloud's lowest corner."""
    owned: np.ndarray
    """(N,) false in the halo. Each finite point is owned by exactly one tile."""
    origin: np.ndarray
    """(3,) that corner, in metres."""


class Tiling:
    """Boxes that own at most `budget` voxels, or else a single column.

    The cloud's arrays are read a chunk at a time, so they may be mapped from disk.
    """

    def __init__(self, cloud: Cloud, voxel_size: float, budget: int) -> None:
        self._cloud, self._voxel_size = cloud, voxel_size
        chunks = [cloud.take(slice(start, start + CHUNK)) for start in range(0, len(cloud), CHUNK)]
        bounds = [_bounds(chunk) for chunk in chunks]
        self._origin = np.min([low for low, _ in bounds], axis=0)
        span = (np.max([high for _, high in bounds], axis=0) - self._origin).max()
        if span / voxel_size > MAX_SPAN_VOXELS:
            raise InputError(
                f"The points span {span:.3g} m, which no scan does. Remove the stray ones."
            )

        # For each chunk: its finite rows sorted by column, the columns' keys, and their sizes.
        self._index, costs = [], []
        for chunk in chunks:
            rows = np.flatnonzero(chunk.finite()).astype(np.int32)
            x, y, z = self._on_grid(chunk.xyz[rows]).T.astype(np.int64)
            keys = x // COLUMN << 32 | y // COLUMN
            keys, slots, sizes = np.unique(keys, return_inverse=True, return_counts=True)
            self._index.append((rows[np.argsort(slots, kind="stable")], keys, sizes))
            voxels = np.sort(slots << 40 | z << 8 | x % COLUMN << 4 | y % COLUMN)
            voxels = voxels[np.diff(voxels, prepend=-1) > 0]
            costs.append(np.bincount(voxels >> 40) + sizes / POINTS_PER_VOXEL_COST)
        keys, slots = np.unique(
            np.concatenate([part[1] for part in self._index]), return_inverse=True
        )
        counts = np.bincount(slots, weights=np.concatenate(costs))
        self.boxes = list(_boxes(_columns(keys), counts, budget)) if len(keys) else []

    def tile(self, box: Box, halo: int) -> Tile:
        low, high = box
        parts, owned = [], []
        for number, (rows, keys, sizes) in enumerate(self._index):
            taken = _inside(_columns(keys), low - halo, high + halo)
            if taken.any():
                parts.append(rows[np.repeat(taken, sizes)].astype(np.int64) + number * CHUNK)
                owned.append(np.repeat(_inside(_columns(keys[taken]), low, high), sizes[taken]))
        rows = np.concatenate(parts)
        return Tile(
            rows,
            self._on_grid(self._cloud.xyz.take(rows, axis=0)),
            np.concatenate(owned),
            self._origin,
        )

    def _on_grid(self, xyz: np.ndarray) -> np.ndarray:
        return np.round(xyz - self._origin, 5) / self._voxel_size + GRID_PHASE


def _bounds(chunk: Cloud) -> tuple[list[float], list[float]]:
    axes = chunk.xyz[chunk.finite()].T
    lows = [float(axis.min(initial=np.inf)) for axis in axes]
    return lows, [float(axis.max(initial=-np.inf)) for axis in axes]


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
