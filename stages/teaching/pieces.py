"""A tile as the small pieces that clicks label. There are about six voxels to a piece."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stages.evidence.things import free_standing, is_from_above
from stages.geometry.graph import VoxelGraph
from stages.geometry.grid import group_by_cell
from stages.geometry.partition import SegmentedTile
from stages.geometry.segments import segment_means
from stages.geometry.voxels import InputSpec
from stages.teaching.traits import GEOMETRY, traits_of

CELL = 4
LOW_EDGES = (0.4, 1, 2, 3, CELL)
"""Near the ground, classes change within a voxel, and so pieces are cut at these heights."""


@dataclass(frozen=True)
class Pieces:
    traits: np.ndarray
    """(P, D) int8"""
    is_known: np.ndarray
    """(D,) false for the traits of a channel that the tile lacks."""
    points: np.ndarray
    """(P,) how many of the tile's own points each has. In the halo that is 0."""
    draft: np.ndarray
    """(P,) the records of what the model says without the clicks."""
    graph: VoxelGraph
    centres: np.ndarray
    """(P, 3) in voxels."""
    patches: np.ndarray
    """(P,)"""
    things: np.ndarray
    """(P,) the free-standing thing that each is part of, or 0."""
    sizes: np.ndarray
    """(T, 3) the things' lengths, widths and heights in metres, with NaN for number 0."""
    is_from_above: bool

    def __len__(self) -> int:
        return len(self.traits)

    @cached_property
    def keys(self) -> np.ndarray:
        return keys_of(self.traits)

    @classmethod
    def of(
        cls, tile: SegmentedTile, spec: InputSpec, draft: np.ndarray, points: np.ndarray
    ) -> tuple["Pieces", np.ndarray]:
        """Cut up a tile whose voxels have (V,) records and (V,) points. Also return their pieces.

        No piece crosses the border of a patch, of a free-standing thing, or of a draft's label.
        """
        xyz, inputs = tile.voxels.xyz, tile.voxels.inputs
        things, sizes, freedom = free_standing(tile)
        layers = np.digitize(xyz[:, 2], LOW_EDGES) + xyz[:, 2].clip(0) // CELL
        pieces = group_by_cell(np.column_stack([xyz[:, :2] / CELL, layers]), 1)
        kinds = (draft["label"].astype(np.int64) + 1) * 256 + draft["thing"]
        for parts in (tile.partition.patches, things * 2**17 + kinds):
            pieces = np.unique(pieces * (int(parts.max()) + 1) + parts, return_inverse=True)[1]
        members = np.empty(pieces.max() + 1, np.int64)
        members[pieces] = np.arange(len(pieces))
        records, things = draft[members], things[members].astype(np.int32)
        for name in ("confidence", "uncertainty"):
            records[name] = segment_means(draft[name], pieces)
        graph = tile.graph.contracted(pieces)
        measures = np.column_stack([np.nan_to_num(sizes) / tile.voxel_size, 4 * freedom])
        traits, sources = traits_of(tile, spec, pieces, graph, measures[things])
        present = [name for name in spec.channels if inputs[:, spec.columns(name)][:, -1].any()]
        return cls(
            traits,
            np.isin(sources, [GEOMETRY, *present]),
            np.bincount(pieces, points).astype(np.float32),
            records,
            graph,
            segment_means(xyz, pieces),
            tile.partition.patches[members],
            things,
            sizes,
            is_from_above(tile),
        ), pieces.astype(np.int32)


def keys_of(traits: np.ndarray) -> np.ndarray:
    """Return an (N,) hash of (N, D) traits, by which a clicked piece is found again."""
    words = np.pad(traits, ((0, 0), (0, -traits.shape[1] % 4))).view("<u4")
    keys = np.zeros(len(traits), np.uint64)
    for column in words.T:
        keys = (keys ^ keys >> np.uint64(29) ^ column) * np.uint64(0x9E3779B97F4A7C15)
    return keys
