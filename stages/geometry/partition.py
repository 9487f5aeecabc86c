"""Cutting a tile into patches and regions, from its surface and, if there are any, features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from stages.geometry.graph import VoxelGraph
from stages.geometry.grid import unit_rows
from stages.geometry.principal_axes import normal_products, principal_axes
from stages.geometry.segments import Borders, averaged_over, membership, segment, segment_means
from stages.geometry.voxels import GEOMETRY_INPUTS, Voxels

PATCH_PRICE, REGION_PRICE = 0.15, 0.4
"""What one link of a border costs. A higher price gives larger segments."""
CHANNEL_WEIGHT = 0.3
REGION_FEATURE_WEIGHT = 0.6
TINT_WEIGHT = 6
PLANE_VOXELS, PLANE_RATIO = 200, 8
"""A wall is upright, has this many voxels, and is this many times as wide as it is thick."""
NORMAL_NEIGHBOURS = 12
CACHED_ROWS = 1024


@dataclass(frozen=True)
class Partition:
    """Two nested levels of connected segments, each numbered from 0."""

    patches: np.ndarray
    """(V,) small segments, which seldom cross the border of an object."""
    regions: np.ndarray
    """(V,) unions of patches: about one face of an object each."""

    @classmethod
    def of_single_voxels(cls, count: int) -> "Partition":
        """Return the partition in which each voxel is a segment of its own."""
        return cls(np.arange(count), np.arange(count))


@dataclass(frozen=True)
class Surface:
    """What a partition needs of a tile, apart from learnt features."""

    graph: VoxelGraph
    borders: Borders
    traits: np.ndarray
    """(V, T) each voxel's normal and channels."""

    @classmethod
    def of(cls, voxels: Voxels) -> "Surface":
        spreads, axes = principal_axes(voxels.positions, voxels.neighbours[:, :NORMAL_NEIGHBOURS])
        outer = normal_products(spreads, axes)
        traits = np.column_stack([outer, CHANNEL_WEIGHT * voxels.inputs[:, GEOMETRY_INPUTS:]])
        graph = VoxelGraph.of(voxels.neighbours)
        return cls(graph, Borders.of(graph.links), traits)

    def partition(self, features: np.ndarray | None = None) -> Partition:
        """Merge voxels that are alike in their traits and in any (V, F) learnt features."""
        count, width = self.traits.shape
        features = self.traits[:, :0] if features is None else features
        traits = np.empty((count, width + features.shape[1]), np.float32)
        for start in range(0, count, CACHED_ROWS):
            rows = slice(start, start + CACHED_ROWS)
            traits[rows, :width] = self.traits[rows]
            traits[rows, width:] = unit_rows(features[rows])
        patches, borders = segment(traits, np.ones(count), self.borders, PATCH_PRICE)
        sums = membership(patches) @ traits
        sums[:, width:] *= REGION_FEATURE_WEIGHT
        regions = segment(sums, np.bincount(patches), borders, REGION_PRICE)[0]
        return Partition(patches, regions[patches])

    def split_by_tint(self, regions: np.ndarray, xyz: np.ndarray, color: np.ndarray) -> np.ndarray:
        """Return (V,) regions in which walls are cut where their (V, 3) colour changes its
        tint. A board or a door in a wall shows by little else, and shadows have no tint."""
        offsets = xyz - averaged_over(xyz, regions)
        moments = segment_means((offsets[:, :, None] * offsets[:, None]).reshape(-1, 9), regions)
        spreads, axes = np.linalg.eigh(moments.reshape(-1, 3, 3))
        is_wall = (np.bincount(regions) >= PLANE_VOXELS) & (abs(axes[:, 2, 0]) < 0.5)
        is_wall &= spreads[:, 1] > PLANE_RATIO**2 * spreads[:, 0]
        tint = TINT_WEIGHT * (color - color.mean(axis=1, keepdims=True)) * is_wall[regions, None]
        first, second, links = self.borders.first, self.borders.second, self.borders.links
        inner = regions[first] == regions[second]
        borders = Borders(first[inner], second[inner], links[inner])
        return segment(tint, np.ones(len(regions)), borders, REGION_PRICE)[0]


@dataclass(frozen=True)
class SegmentedTile:
    """A tile's voxels with their links and segments. Making one needs no trained model."""

    voxels: Voxels
    voxel_size: float
    graph: VoxelGraph
    partition: Partition

    @cached_property
    def region_links(self) -> sparse.csr_array:
        """The (R, R) sums of the links between the regions' voxels."""
        return self.graph.contracted(self.partition.regions).links

    def objects(self, labels: np.ndarray) -> np.ndarray:
        """Return the (R,) number of each region's connected group with the same (R,) label."""
        links = self.region_links.tocoo(copy=True)
        links.data *= labels[links.row] == labels[links.col]
        links.eliminate_zeros()
        return connected_components(links, directed=False)[1]

    def sizes(self, segments: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the (3, S) lengths, widths and heights of boxes with the spread of the segments
        that these voxels are in."""
        x, y, z = np.ascontiguousarray(self.voxels.xyz[rows].T, np.float64)
        counts, moments = np.bincount(segments), (x, y, z, x * x, y * y, z * z, x * y)
        mx, my, mz, xx, yy, zz, xy = (np.bincount(segments, v) / counts for v in moments)
        xx, yy, zz, xy = xx - mx * mx, yy - my * my, zz - mz * mz, xy - mx * my
        middle, half_gap = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        variances = np.array([middle + half_gap, middle - half_gap, zz])
        return np.sqrt(12 * variances + 1) * self.voxel_size
