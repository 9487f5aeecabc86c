"""Voxels and their inputs: all that an encoder sees of a cloud."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stages.clouds.cloud import CHANNEL_WIDTHS, Cloud
from stages.geometry.channels import Ranges, channel_ranges, voxel_means
from stages.geometry.grid import group_by_cell, group_majority, group_max, group_means, nearest
from stages.geometry.ground import Ground, lowest_samples
from stages.geometry.layers import layer_tilings
from stages.geometry.principal_axes import principal_axes
from stages.geometry.tiles import GRID_PHASE, HALO_COLUMNS, Tile, Tiling
from stages.runtime.threads import in_background

NEIGHBOURS = 16
GEOMETRY_INPUTS = 11
HEIGHT_SCALES, DEPTH_SCALES = (1.5, 8, 40), (3, 20)
SCATTER_INPUT = 7
FLATNESS_INPUT = 8
"""The input that is 1 on a level surface and -1 on an upright one."""
OVERHEAD_CELL = 8
LONE_RANK, LONE_GAP = 3, 2
"""A voxel is lone if its third neighbour is twice as far as most voxels' are."""
BLOCK_VOXELS = 100_000
GRID_PERIOD = 64
"""Every coarser grid's cell divides this, so a tile's origin may move by multiples of it."""


@dataclass(frozen=True)
class InputSpec:
    """How clouds become inputs. It travels with the weights."""

    voxel_size: float
    channels: tuple[str, ...]
    geometry: bool = True
    """Without it, z is the file's own, and the geometric inputs and neighbours are left blank."""
    halo_columns: int = HALO_COLUMNS

    @property
    def block_voxels(self) -> int:
        """The size of the tiles that training crops are cut from: wide, beside the halo."""
        return int(BLOCK_VOXELS * (self.halo_columns / HALO_COLUMNS) ** 2)

    @property
    def width(self) -> int:
        return GEOMETRY_INPUTS + sum(CHANNEL_WIDTHS[name] + 1 for name in self.channels)

    def columns(self, channel: str) -> slice:
        """Return where a channel lies among the inputs. The last column says that it is present."""
        earlier = InputSpec(self.voxel_size, self.channels[: self.channels.index(channel)])
        return slice(earlier.width, earlier.width + CHANNEL_WIDTHS[channel] + 1)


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
        return Voxels(self.xyz[rows], self.inputs[rows], np.where(kept < 0, kept[:, :1], kept))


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
    cloud: Cloud, spec: InputSpec, budget: int, wanted: np.ndarray | None = None
) -> Iterator[VoxelTile]:
    """Yield a cloud's voxels tile by tile, or only the tiles that own one of the `wanted` rows."""
    ranges = channel_ranges(cloud)
    arguments = (cloud, spec.voxel_size, budget)
    # Layers serve the ground, which the paper's encoders do without.
    for tiling in layer_tilings(*arguments) if spec.geometry else [Tiling(*arguments)]:
        ground = None
        if len(tiling.boxes) > 1 and spec.geometry:
            bare = (tiling.tile(box, halo=0).centres for box in tiling.boxes)
            ground = Ground(np.concatenate([lowest_samples(xyz) for xyz in bare]))
        for box in tiling.boxes:
            tile = tiling.tile(box, spec.halo_columns)
            if wanted is None or np.isin(wanted, tile.rows[tile.owned]).any():
                yield _voxelise(cloud, tile, spec, ranges, ground)


def _voxelise(
    cloud: Cloud, tile: Tile, spec: InputSpec, ranges: Ranges, ground: Ground | None
) -> VoxelTile:
    xyz, voxel_of_row = tile.centres.copy(), tile.voxel_of_row
    inputs = np.zeros((len(xyz), spec.width), np.float32)
    with in_background(lambda: _fill_channels(inputs, cloud, tile, spec, ranges)):
        if spec.geometry:
            xyz[:, 2] = (ground or Ground(lowest_samples(xyz))).heights(xyz)
        else:
            xyz[:, 2] += tile.origin[2] / spec.voxel_size - GRID_PHASE
        xyz[:, :2] -= [axis.min() // GRID_PERIOD * GRID_PERIOD for axis in xyz.T[:2]]
    neighbours = nearest(xyz, xyz, NEIGHBOURS) if spec.geometry else np.arange(len(xyz))[:, None]
    xyz, neighbours = xyz.astype(np.float32), neighbours.astype(np.int32)
    if spec.geometry:
        inputs[:, :GEOMETRY_INPUTS] = np.array(
            [*_heights(xyz, neighbours), *_shape(xyz, neighbours)]
        ).T
    voxels = Voxels(xyz, inputs, neighbours)
    return VoxelTile(voxels, tile.rows[tile.owned], voxel_of_row[tile.owned])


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
    coarsest = inputs[:, [len(HEIGHT_SCALES) - 1, len(HEIGHT_SCALES + DEPTH_SCALES) - 1]]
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
