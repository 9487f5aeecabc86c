"""A tile as the encoder sees it, cut into segments."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import softmax

from stages.encoders.backbone import Backbone
from stages.geometry.grid import group_by_cell, nearest
from stages.geometry.principal_axes import principal_axes
from stages.geometry.segments import Borders, membership, segment, segment_means, voxel_graph
from stages.geometry.tiles import COLUMN
from stages.geometry.voxels import GEOMETRY_INPUTS, Voxels, depth_below_top
from stages.runtime.cpus import threaded

PATCH_PRICE, REGION_PRICE = 0.15, 0.4
CHANNEL_WEIGHT = 0.3
REGION_FEATURE_WEIGHT = 0.6
NORMAL_NEIGHBOURS = 12
SURROUNDING_COLUMNS, SURROUNDING_RADIUS = 64, 64
SOFTENING = 3
"""The temperature at which the encoder's logits show a second choice."""


def unit_rows(values: np.ndarray) -> np.ndarray:
    return values / np.sqrt(np.einsum("ij,ij->i", values, values)).clip(1e-6)[:, None]


class View:
    def __init__(self, backbone: Backbone, voxels: Voxels, segmented: bool = True) -> None:
        """Unless `segmented`, each voxel is a segment of its own."""
        self.voxels, self.segmented, self.voxel_size = voxels, segmented, backbone.spec.voxel_size
        self.feature_size, self.learnt_size = backbone.encoder.feature_size, backbone.learnt_size
        self.described, self.seen_logits = backbone.describe(voxels)

    @cached_property
    def graph(self) -> sparse.csr_array:
        return voxel_graph(self.voxels.neighbours)

    @cached_property
    def patches(self) -> np.ndarray:
        """(V,) small segments, which seldom cross the border of an object."""
        return self._segments[0]

    @cached_property
    def regions(self) -> np.ndarray:
        """(V,) unions of patches: about one face of an object each."""
        return self._segments[1]

    @cached_property
    def resemblance(self) -> np.ndarray:
        """(V, seen) how much each voxel looks like each seen class."""
        return softmax(np.asfortranarray(self.seen_logits) / SOFTENING, axis=1)

    @cached_property
    def best_seen(self) -> np.ndarray:
        return self.seen_logits.argmax(axis=1)

    @cached_property
    def depth(self) -> np.ndarray:
        return depth_below_top(self.voxels.xyz)

    def spread(self, values: np.ndarray, hops: int) -> np.ndarray:
        """(V, ...) values blurred along the surface."""

        def blurred(column: np.ndarray) -> np.ndarray:
            for _ in range(hops):
                column = step @ column
            return column

        step = self._step
        return blurred(values) if values.ndim == 1 else np.column_stack(threaded(blurred, values.T))

    @cached_property
    def _step(self) -> sparse.csr_array:
        """One step of a random walk."""
        step = self.graph.copy()
        step.data /= np.repeat(step.sum(axis=1), np.diff(step.indptr))
        return step

    def surroundings(self, values: np.ndarray) -> np.ndarray:
        """(V, C) means over the ground nearby."""
        columns = group_by_cell(self.voxels.xyz[:, :2], COLUMN)
        centres = segment_means(self.voxels.xyz[:, :2], columns)
        near = nearest(centres, centres, min(SURROUNDING_COLUMNS, len(centres)))
        distances = np.linalg.norm(centres[near] - centres[:, None], axis=2)
        weights = np.bincount(columns)[near] * (1 - distances / SURROUNDING_RADIUS).clip(0)
        sums = np.einsum("ij,ijc->ic", weights, segment_means(values, columns)[near])
        return (sums / weights.sum(axis=1, keepdims=True))[columns]

    @cached_property
    def _surface(self) -> np.ndarray:
        spreads, axes = principal_axes(
            self.voxels.xyz, self.voxels.neighbours[:, :NORMAL_NEIGHBOURS]
        )
        normal = axes[:, :, 0]
        # A normal's sign is arbitrary. Its outer product has none.
        outer = np.column_stack([normal**2, 2**0.5 * normal * normal[:, [1, 2, 0]]])
        outer *= 1 - spreads[:, :1] / spreads[:, 1:2]
        return np.column_stack([outer, CHANNEL_WEIGHT * self.voxels.inputs[:, GEOMETRY_INPUTS:]])

    @cached_property
    def _segments(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.segmented:
            return np.arange(len(self.voxels)), np.arange(len(self.voxels))
        features = unit_rows(self.described[:, : self.feature_size])
        traits = np.column_stack([self._surface, features])
        patches, borders = segment(
            traits, np.ones(len(traits)), Borders.of(self.graph), PATCH_PRICE
        )
        sums = membership(patches) @ traits
        sums[:, self._surface.shape[1] :] *= REGION_FEATURE_WEIGHT
        return patches, segment(sums, np.bincount(patches), borders, REGION_PRICE)[0][patches]


def pooled(values: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """(V, ...) with each voxel's value replaced by its segment's mean."""
    return segment_means(values, segments).take(segments, axis=0)
