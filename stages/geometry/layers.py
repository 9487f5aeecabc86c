"""Splitting a cloud into layers that each have a ground of their own.

Each storey of a building is a layer, and all stray points together are another. A layer is
voxelised as if it were a file by itself, so nothing outside it changes its labels.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from stages.clouds.cloud import Cloud
from stages.geometry.grid import group_means
from stages.geometry.occupancy import Occupancy, voxel_cells
from stages.geometry.storeys import APART, COARSEST_VOXEL, find_storeys
from stages.geometry.strays import find_low_scatter, find_strays
from stages.geometry.tiles import Tile, Tiling
from stages.runtime.threads import threaded

NO_LAYER = APART - 1
TAIL_POINTS, TAIL_GAP = 16, 0.1


def layer_tilings(
    cloud: Cloud, voxel_size: float, tiled: Callable[..., Tiling]
) -> Iterator[Tiling]:
    """Yield `tiled` of each layer's mask of points. Every finite point is in exactly one."""
    whole = tiled()
    if not whole.boxes:
        return
    parts = whole.of_each_tile(_cells)
    cells = Occupancy.of(*map(np.concatenate, zip(*parts, strict=True)))
    # Scattered noise goes first, because it would join whatever it lies between.
    layers, rows = np.full(len(cells.xyz), APART), np.flatnonzero(~find_low_scatter(cells))
    cells = cells.take(rows)
    layers[rows] = np.where(find_strays(cells), APART, find_storeys(cells, voxel_size))
    is_fine = voxel_size <= COARSEST_VOXEL
    if layers.min() == layers.max() and not (
        is_fine and _low_tail(cloud.xyz[:, 2], voxel_size).size
    ):
        yield whole
        return
    layer_of_point = np.full(len(cloud), NO_LAYER, np.int16)
    starts = np.cumsum([0, *(len(counts) for counts, *_ in parts)])

    def fill(tiling: Tiling, number: int) -> None:
        tile = tiling.tile(tiling.boxes[number], halo=0)
        of_voxel = layers[starts[number] + voxel_cells(tile.centres)]
        layer_of_point[tile.rows] = of_voxel[tile.voxel_of_row]

    threaded(partial(fill, whole), range(len(parts)))
    del whole, cells
    for number in np.unique(layers[layers != APART]):
        if is_fine:
            rows = np.flatnonzero(layer_of_point == number)
            layer_of_point[rows[_low_tail(cloud.xyz[rows, 2], voxel_size)]] = APART
        yield tiled(layer_of_point == number)
    if (layer_of_point == APART).any():
        yield tiled(layer_of_point == APART)


def _low_tail(z: np.ndarray, voxel_size: float) -> np.ndarray:
    """Return the few rows that a gap parts from the underside of a level floor.

    They are too near it to be told apart as voxels, yet the lowest would anchor the grid.
    """
    if len(z) <= 2 * TAIL_POINTS:
        return np.empty(0, int)
    rows = np.argpartition(z, 2 * TAIL_POINTS)[: 2 * TAIL_POINTS]
    rows = rows[np.argsort(z[rows])]
    heights = z[rows] / voxel_size
    gaps = np.flatnonzero(np.diff(heights[:TAIL_POINTS]) > TAIL_GAP)
    is_level = heights[-1] - heights[TAIL_POINTS] < TAIL_GAP
    return rows[: gaps[-1] + 1 if is_level and len(gaps) else 0]


def _cells(tile: Tile) -> tuple[np.ndarray, ...]:
    """Return the cells' (C, 3) barycentres, voxels and points."""
    cells = voxel_cells(tile.centres)
    points = np.bincount(cells, np.bincount(tile.voxel_of_row)).astype(np.int32)
    return group_means(tile.centres, cells), np.bincount(cells), points
