"""Voxels and their inputs: all that an encoder sees of a cloud."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stages.clouds.cloud import CHANNEL_WIDTHS, Cloud
from stages.geometry.channels import Ranges, channel_ranges, voxel_means
from stages.geometry.grid import group_by_cell, group_majority, group_max, group_means
from stages.geometry.ground import LEAST_MISFIT, Ground, lowest_samples
from stages.geometry.layers import layer_tilings
from stages.geometry.neighbours import nearest
from stages.geometry.principal_axes import principal_axes
from stages.geometry.scope import Scope
from stages.geometry.terrain import TERRAIN_INPUTS, Terrain
from stages.geometry.tiles import GRID_PERIOD, GRID_PHASE, HALO_COLUMNS, Box, Tile, Tiling
from stages.runtime.threads import started

NEIGHBOURS = 16
GEOMETRY_INPUTS = 11
HEIGHT_SCALES, DEPTH_SCALES = (1.5, 8, 40), (3, 20)
HEIGHT_INPUTS = len(HEIGHT_SCALES + DEPTH_SCALES)
SCATTER_INPUT = 7
FLATNESS_INPUT = 8
"""The input that is 1 on a level surface and -1 on an upright one."""
SPARSITY_INPUT = 10
OVERHEAD_CELL = 8
LONE_RANK, LONE_GAP = 3, 2
"""A voxel is lone if its third neighbour is twice as far as most voxels' are."""
BLOCK_VOXELS, BLOCK_HALO = 100_000, 3
Land = tuple[Ground | None, Terrain | None]


@dataclass(frozen=True)
class InputSpec:
    """How clouds become inputs. It travels with the weights."""

    voxel_size: float
    channels: tuple[str, ...]
    geometry: bool = True
    """Without it, z is the file's own, and the geometric inputs and neighbours are left blank."""
    halo_columns: int = HALO_COLUMNS
    relief: bool = False
    """Whether the network and the neighbours keep the land's shape, and not a levelled one."""

    @property
    def block_voxels(self) -> int:
        """The size of the tiles that training crops are cut from: wide, beside the halo."""
        return int(BLOCK_VOXELS * max(self.halo_columns / BLOCK_HALO, 1) ** 2)

    @property
    def width(self) -> int:
        """The number of inputs: local geometry, the channels, and then any of the terrain."""
        return self._start(len(self.channels)) + TERRAIN_INPUTS * self.relief

    def columns(self, channel: str) -> slice:
        """Return where a channel lies among the inputs. The last column says that it is present."""
        place = self.channels.index(channel)
        return slice(self._start(place), self._start(place + 1))

    def _start(self, place: int) -> int:
        return GEOMETRY_INPUTS + sum(CHANNEL_WIDTHS[name] + 1 for name in self.channels[:place])


@dataclass(frozen=True)
class Voxels:
    """The voxels of a tile or a crop.

    Lengths are in voxels, so one network suits rooms, streets and aerial tiles.
    """

    xyz: np.ndarray
    """(V, 3) barycentres, with the height above ground as z."""
    inputs: np.ndarray
    """(V, I) local geometry, then the channels."""
    neighbours: np.ndarray
    """(V, NEIGHBOURS) nearest first, starting with the voxel itself."""
    ground: np.ndarray | None = None
    """(V,) the ground's elevation beneath each, if the spec keeps the relief."""

    @property
    def positions(self) -> np.ndarray:
        """(V, 3) where the network sees them."""
        if self.ground is None:
            return self.xyz
        return np.column_stack([self.xyz[:, :2], self.xyz[:, 2] + self.ground])

    def __len__(self) -> int:
        return len(self.xyz)

    def with_neighbours(self) -> "Voxels":
        """Return the voxels with their neighbours, searching for them if they were left blank."""
        if self.neighbours.shape[1] > 1:
            return self
        return replace(self, neighbours=nearest(self.xyz, self.xyz, NEIGHBOURS).astype(np.int32))

    def take(self, rows: np.ndarray) -> "Voxels":
        """Return a subset, in which a voxel stands in for the neighbours that it lost."""
        renumbered = np.full(len(self), -1, np.int32)
        renumbered[rows] = np.arange(len(rows))
        kept = renumbered[self.neighbours[rows]]
        kept, ground = np.where(kept < 0, kept[:, :1], kept), self.ground
        return Voxels(
            self.xyz[rows], self.inputs[rows], kept, None if ground is None else ground[rows]
        )


@dataclass(frozen=True)
class VoxelTile:
    voxels: Voxels
    rows: np.ndarray
    """(N,) the cloud's points that this tile owns. Other voxels are its halo."""
    voxel_of_row: np.ndarray
    """(N,)"""

    def majority(self, labels: np.ndarray, halo: int) -> np.ndarray:
        """Return the cloud's (N,) labels as (V,) labels of voxels. Those in the halo get `halo`."""
        owned, groups = np.unique(self.voxel_of_row, return_inverse=True)
        result = np.full(len(self.voxels), halo, np.int16)
        result[owned] = group_majority(labels[self.rows], groups)
        return result


def voxel_tiles(
    cloud: Cloud, spec: InputSpec, budget: int, scope: Scope = Scope()
) -> Iterator[VoxelTile]:
    """Yield a cloud's voxels tile by tile, leaving out the tiles that own no wanted point."""
    return (voxelise() for voxelise in tile_makers(cloud, spec, budget, scope))


def tile_makers(
    cloud: Cloud, spec: InputSpec, budget: int, scope: Scope = Scope()
) -> Iterator[Callable[[], VoxelTile]]:
    """Yield a function that voxelises each of those tiles, so that threads can share them."""
    anchor = scope.anchor
    ranges = anchor.ranges if anchor else channel_ranges(cloud)
    tiled = partial(Tiling, cloud, spec.voxel_size, budget, anchor.corner if anchor else None)
    # Layers serve the ground, which the paper's encoders do without.
    for tiling in layer_tilings(cloud, spec.voxel_size, tiled) if spec.geometry else [tiled()]:
        if not tiling.boxes:
            continue
        land = started(partial(_land, tiling, spec))
        for box in tiling.boxes_with(scope.wanted):
            yield partial(_voxelise, cloud, tiling, box, spec, ranges, land)


def _land(tiling: Tiling, spec: InputSpec) -> Land:
    if not spec.geometry:
        return None, None
    ground = Ground(np.concatenate(tiling.of_each_tile(lambda tile: lowest_samples(tile.centres))))
    return ground, Terrain(ground) if spec.relief else None


def _voxelise(
    cloud: Cloud,
    tiling: Tiling,
    box: Box,
    spec: InputSpec,
    ranges: Ranges,
    land: Callable[[], Land],
) -> VoxelTile:
    tile = tiling.tile(box, spec.halo_columns)
    xyz = tile.centres - [axis.min() // GRID_PERIOD * GRID_PERIOD for axis in tile.centres.T]
    inputs, elevations = np.zeros((len(xyz), spec.width), np.float32), None
    # What needs no ground comes first, while that is still being fitted.
    _fill_channels(inputs, cloud, tile, spec, ranges)
    neighbours = (
        _with_shape(inputs, xyz) if spec.relief else np.arange(len(xyz), dtype="i4")[:, None]
    )
    (ground, terrain), levelled = land(), xyz.copy()
    if ground:
        levelled[:, 2] = heights = ground.heights(tile.centres)
        neighbours = neighbours if spec.relief else _with_shape(inputs, levelled)
        inputs[:, :HEIGHT_INPUTS] = np.transpose(_heights(levelled.astype(np.float32), neighbours))
    else:
        levelled[:, 2] = tile.centres[:, 2] + tile.origin[2] / spec.voxel_size - GRID_PHASE
    if terrain:
        second, inputs[:, -TERRAIN_INPUTS:] = terrain.inputs(tile.centres)
        # The network weighs both heights. Descriptions get the terrain's where the other is off.
        levelled[:, 2] = np.where(abs(heights) > abs(second) + LEAST_MISFIT, second, heights)
        elevations = (xyz[:, 2] - levelled[:, 2]).astype(np.float32)
    voxels = Voxels(levelled.astype(np.float32), inputs, neighbours, elevations)
    return VoxelTile(voxels, tile.rows[tile.owned], tile.voxel_of_row[tile.owned])


def _with_shape(inputs: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Return the voxels' neighbours, and fill in the inputs of the shape that those make."""
    neighbours = nearest(xyz, xyz, NEIGHBOURS).astype(np.int32)
    inputs[:, HEIGHT_INPUTS:GEOMETRY_INPUTS] = np.transpose(_shape(xyz, neighbours))
    return neighbours


def _fill_channels(
    inputs: np.ndarray, cloud: Cloud, tile: Tile, spec: InputSpec, ranges: Ranges
) -> None:
    for name in ranges.keys() & spec.channels:
        values = cloud.channels[name]
        values = values if len(values) == len(tile.rows) else values.take(tile.rows, axis=0)
        inputs[:, spec.columns(name)] = voxel_means(name, values, tile.voxel_of_row, *ranges[name])


def depth_below_top(xyz: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Return the (V,) distance down from the highest thing nearby, which indoors is the ceiling."""
    cells = group_by_cell(xyz[:, :2], OVERHEAD_CELL)
    centres = group_means(xyz[:, :2], cells)
    # A lone voxel is noise, a bird or a wire, and nothing's roof.
    gaps = np.linalg.norm(xyz[neighbours[:, LONE_RANK]] - xyz, axis=1)
    heights = np.where(gaps < LONE_GAP * max(np.median(gaps), 1), xyz[:, 2], -np.inf)
    tops = group_max(heights, cells)[nearest(centres, centres, 9)].max(axis=1)
    return (tops[cells] - xyz[:, 2]).clip(0)


def _heights(xyz: np.ndarray, neighbours: np.ndarray) -> list[np.ndarray]:
    """Return heights and depths at several scales, since the first voxels from a surface matter
    most.
    """
    depth = depth_below_top(xyz, neighbours)
    above = [2 * np.tanh(xyz[:, 2] / scale) - 1 for scale in HEIGHT_SCALES]
    return above + [2 * np.tanh(depth / scale) - 1 for scale in DEPTH_SCALES]


def heights_of_inputs(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (V,) heights and depths, in voxels, that (V, I) inputs were made from."""
    coarsest = inputs[:, [len(HEIGHT_SCALES) - 1, HEIGHT_INPUTS - 1]]
    heights, depths = np.arctanh(((coarsest.astype(np.float32).T + 1) / 2).clip(-0.999, 0.999))
    return heights * HEIGHT_SCALES[-1], depths * DEPTH_SCALES[-1]


def _shape(xyz: np.ndarray, neighbours: np.ndarray) -> list[np.ndarray]:
    """Return flatness, direction and sparsity. None changes when the cloud turns about z."""
    spreads, axes = principal_axes(xyz, neighbours)
    least, middle, most = spreads.T
    linearity = 1 - middle / most
    return [
        4 * linearity - 1,
        4 * (middle - least) / most - 2,
        4 * least / most - 1,
        2 * np.abs(axes[:, 2, 0]) - 1,
        4 * np.abs(axes[:, 2, 1]) * linearity,
        np.log(most + 0.1),
    ]


def roughness(voxels: Voxels) -> np.ndarray:
    """Return (V,) values that are 0 on a surface, and 1 where voxels fill space, as in a crown."""
    scatter = (voxels.inputs[:, SCATTER_INPUT][voxels.neighbours].mean(axis=1) + 1) / 4
    return np.interp(scatter, [0.1, 0.36], [0, 1]).astype(np.float32)
