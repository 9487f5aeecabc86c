"""What a piece looks like, in numbers that need no training. Lengths are in voxels.

None changes when the cloud moves or turns about z. A taught model stores its clicks as these
numbers, so any change here is a change of format.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stages.clouds.cloud import CHANNEL_WIDTHS
from stages.geometry.graph import VoxelGraph
from stages.geometry.grid import group_by_cell, group_max
from stages.geometry.neighbours import nearest
from stages.geometry.partition import CHANNEL_WEIGHT, SegmentedTile
from stages.geometry.principal_axes import normal_products, principal_axes
from stages.geometry.segments import Borders, membership, segment, segment_means
from stages.geometry.terrain import TERRAIN_INPUTS
from stages.geometry.voxels import GEOMETRY_INPUTS, HEIGHT_INPUTS, InputSpec, heights_of_inputs

FINE_NEIGHBOURS = 7
COARSE_PRICE, FACE_PRICE = 1.3, 0.3
SCALES, SCALE_NEIGHBOURS = (4, 16), 20
STOREY_EDGES = (1.5, 5, 10, 16, 24, 34, 44)
"""The heights that part a column into the layers whose voxels are counted."""
WALL_VOXELS, WALL_SIZE, WALL_REACH = 200, (12, 20), 16
"""A wall is an upright region of this many voxels, and of this length and height."""
HOPS = 3
GEOMETRY = ""
Block = tuple[str, np.ndarray]
"""A channel's name or GEOMETRY, and (P, n) traits that are made from it."""


def traits_of(
    tile: SegmentedTile, spec: InputSpec, pieces: np.ndarray, graph: VoxelGraph, things: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (P, D) int8 traits of the voxels' (V,) pieces, and the (D,) channel that each is
    made from. `graph` links the pieces, and `things` has (P, n) measures of their things."""
    blocks = [(GEOMETRY, things), *_Measures(tile, spec, pieces, graph).blocks()]
    values = np.hstack([own for _, own in blocks], dtype=np.float32)
    # Steps are fine near zero, and in proportion to the value up to 100.
    values = np.rint(24 * np.arcsinh(values, out=values), out=values).clip(-127, 127, out=values)
    return values.astype(np.int8), np.array([name for name, own in blocks for _ in own.T])


@dataclass(frozen=True)
class _Segments:
    """Groups of pieces, each measured as a whole."""

    numbers: np.ndarray
    """(P,) each piece's."""
    sizes: np.ndarray
    """(S, 6) the root of its voxels; its length, width and height; its thickness and breadth."""
    centres: np.ndarray
    normals: np.ndarray
    """(S, 3) each."""


@dataclass(frozen=True)
class _Measures:
    tile: SegmentedTile
    spec: InputSpec
    pieces: np.ndarray
    graph: VoxelGraph

    def blocks(self) -> Iterator[Block]:
        regions = self._measured(self._of_pieces(self.tile.partition.regions))
        borders, directions = Borders.of(self.graph.links), self._fine[1]
        with_channels = np.hstack([directions, CHANNEL_WEIGHT * self._inputs[:, GEOMETRY_INPUTS:]])
        coarse, faces = (
            self._measured(segment(own * self._counts[:, None], self._counts, borders, price)[0])
            for own, price in ((with_channels, COARSE_PRICE), (directions, FACE_PRICE))
        )
        names, looks = zip(*self._looks(), strict=True)
        own, ends = np.hstack(looks, dtype=np.float32), np.cumsum([a.shape[1] for a in looks])
        around = self.graph.diffuse(own, HOPS)
        means = [self._means(own, s.numbers)[s.numbers] for s in (regions, coarse, faces)]
        for level in (own, around, *means):
            yield from zip(names, np.hsplit(level, ends[:-1]), strict=True)
        for segments in (regions, coarse, faces):
            yield GEOMETRY, self._shapes(segments)
        yield from ((GEOMETRY, self._neighbourhoods(scale)) for scale in SCALES)
        yield GEOMETRY, self._columns(1, 1)
        yield GEOMETRY, self._columns(4, 25)
        yield GEOMETRY, self._wall_distances(regions)

    def _looks(self) -> Iterator[Block]:
        """Yield what is averaged over the piece, its surroundings and each of its segments."""
        inputs = 2 * self._inputs
        shape = inputs[:, HEIGHT_INPUTS:GEOMETRY_INPUTS]
        yield GEOMETRY, np.column_stack([2 * self._heights, self._depths, shape, self._fine[0]])
        if self.spec.relief:
            yield GEOMETRY, inputs[:, -TERRAIN_INPUTS:]
        for name in self.spec.channels:
            values = inputs[:, self.spec.columns(name)][:, : CHANNEL_WIDTHS[name]]
            yield name, values
            if name == "color":  # Shadows change all three alike.
                yield name, 8 * (values - values[:, [1, 2, 0]])

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self.pieces).astype(np.float32)

    @cached_property
    def _inputs(self) -> np.ndarray:
        return segment_means(self.tile.voxels.inputs, self.pieces)

    @cached_property
    def _heights(self) -> np.ndarray:
        return segment_means(self.tile.voxels.xyz[:, 2], self.pieces)

    @cached_property
    def _depths(self) -> np.ndarray:
        return heights_of_inputs(self._inputs)[1]

    @cached_property
    def _moments(self) -> np.ndarray:
        """(P, 12) the mean positions, and the means of their outer products."""
        xyz = self.tile.voxels.positions.astype(np.float64)
        xyz -= xyz.min(axis=0)
        products = (xyz[:, :, None] * xyz[:, None]).reshape(-1, 9)
        return np.hstack([segment_means(values, self.pieces) for values in (xyz, products)])

    @cached_property
    def _fine(self) -> tuple[np.ndarray, np.ndarray]:
        """The (P, 6) texture at the finest scale, and the (P, 6) outer products of the normals."""
        xyz, near = self.tile.voxels.positions, self.tile.voxels.neighbours[:, :FINE_NEIGHBOURS]
        spreads, axes = principal_axes(xyz, near)
        outer = segment_means(normal_products(spreads, axes), self.pieces)
        least, middle, most = spreads.T
        thickness, rises = np.log(least + 0.01), xyz[:, 2].take(near.T) - xyz[:, 2]
        texture = [
            1.5 * thickness + 3,
            1.5 * thickness.take(near.T).min(axis=0) + 3,
            4 * middle / most - 2,
            4 * np.log(most + 0.1),
            4 * rises.mean(axis=0),
            2 * np.log(rises.std(axis=0) + 0.05),
        ]
        return segment_means(np.column_stack(texture), self.pieces), outer

    def _of_pieces(self, values: np.ndarray) -> np.ndarray:
        """Return one of each piece's (V,) values, numbered from 0."""
        chosen = np.empty(len(self._counts), values.dtype)
        chosen[self.pieces] = values
        return np.unique(chosen, return_inverse=True)[1]

    def _means(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the (G, n) means of (P, n) values over the voxels of groups of pieces."""
        members = membership(groups)
        members.data = self._counts
        return members @ values / members.sum(axis=1)[:, None]

    def _measured(self, numbers: np.ndarray) -> _Segments:
        centres, products = np.hsplit(self._means(self._moments, numbers), [3])
        spread = products.reshape(-1, 3, 3) - centres[:, :, None] * centres[:, None]
        variances, axes = np.linalg.eigh(spread)
        across = np.linalg.eigvalsh(spread[:, :2, :2])[:, ::-1]
        lengths = np.column_stack([across, spread[:, 2, 2], 16 * variances[:, 0], variances[:, 1]])
        sizes = np.column_stack([np.bincount(numbers, self._counts), 12 * lengths.clip(0)]) ** 0.5
        return _Segments(numbers, sizes, centres, axes[:, :, 0])

    def _shapes(self, segments: _Segments) -> np.ndarray:
        numbers, heights = segments.numbers, self._heights
        limits = [abs(group_max(own, numbers)) for own in (heights, -heights, -self._depths)]
        return np.column_stack([segments.sizes, 4 * abs(segments.normals[:, 2]), *limits])[numbers]

    def _neighbourhoods(self, scale: int) -> np.ndarray:
        """Return the shape of the cells of that size around each piece, and its place in it."""
        own = self._moments[:, :3]
        cells = group_by_cell(own, scale)
        centres = self._means(own, cells)
        near = nearest(centres, centres, SCALE_NEIGHBOURS)
        spreads, axes = (values[cells] for values in principal_axes(centres, near))
        offsets, (least, middle, most) = (
            (own - centres[near].mean(axis=1)[cells]) / scale,
            spreads.T,
        )
        return np.column_stack(
            [
                4 * middle / most - 3,
                8 * least / most,
                4 * most / scale - 6,
                4 * abs(axes[:, 2, 0]),
                4 * abs(axes[:, 2, 1]) * (1 - middle / most),
                8 * offsets[:, 2],
                8 * abs((offsets * axes[:, :, 0]).sum(axis=1)),
                8 * np.hypot(*offsets.T[:2]),
            ]
        )

    def _columns(self, width: int, count: int) -> np.ndarray:
        """Return what lies above and below each piece, in the nearest columns of that width."""
        xyz, layers = self.tile.voxels.xyz, len(STOREY_EDGES) + 1
        columns, z = group_by_cell(xyz[:, :2], width), xyz[:, 2]
        slots = columns * layers + np.digitize(z, STOREY_EDGES)
        filled = np.bincount(slots, minlength=(columns.max() + 1) * layers).reshape(-1, layers)
        limits = [group_max(z, columns), -group_max(-z, columns)]
        table = np.column_stack([filled * np.float32(4 / width**2), *limits]).astype(np.float32)
        if count > 1:
            centres = segment_means(xyz[:, :2], columns)
            table = table[nearest(centres, centres, count)].mean(axis=1)
        own = (membership(self.pieces) @ membership(columns).T) @ table / self._counts[:, None]
        side = np.sign(np.arange(layers) - np.digitize(self._heights, STOREY_EDGES)[:, None])
        own[:, layers:] = abs(own[:, layers:] - self._heights[:, None])
        return np.column_stack([own, *((own[:, :layers] * (side == s)).sum(1) for s in (-1, 1))])

    def _wall_distances(self, regions: _Segments) -> np.ndarray:
        """Return how far each piece and its region are from the nearest wall and from its plane."""
        sizes, own, numbers = regions.sizes, self._moments[:, :3], regions.numbers
        is_wall = (sizes[:, 0] ** 2 > WALL_VOXELS) & (abs(regions.normals[:, 2]) < 0.3)
        is_wall &= (sizes[:, [1, 3]] > WALL_SIZE).all(axis=1)
        distances = np.full((len(own), 2), 4.0 * WALL_REACH)
        if len(rows := np.flatnonzero(is_wall[numbers])):
            rows = rows[nearest(own[rows, :2], own[:, :2], 1)[:, 0]]
            gaps, walls = np.hypot(*(own[rows] - own).T[:2]), numbers[rows]
            offsets = abs(((own - regions.centres[walls]) * regions.normals[walls]).sum(axis=1))
            found = np.column_stack([gaps, 4 * np.where(gaps > WALL_REACH, gaps, offsets)])
            distances = np.minimum(distances, found)
        return np.hstack([distances, self._means(distances, numbers)[numbers]])
