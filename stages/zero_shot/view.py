"""A tile as the encoder sees it, cut into segments."""

from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.special import softmax

from stages.encoders.backbone import Backbone
from stages.geometry.grid import group_by_cell, nearest
from stages.geometry.principal_axes import principal_axes
from stages.geometry.segments import Borders, membership, segment, segment_means, voxel_graph
from stages.geometry.tiles import COLUMN
from stages.geometry.voxels import GEOMETRY_INPUTS, Voxels, depth_below_top
from stages.runtime.threads import meanwhile

PATCH_PRICE, REGION_PRICE = 0.15, 0.4
CHANNEL_WEIGHT = 0.3
REGION_FEATURE_WEIGHT = 0.6
NORMAL_NEIGHBOURS = 12
CACHED_ROWS = 1024
SURROUNDING_COLUMNS, SURROUNDING_RADIUS = 64, 64
SOFTENING = 3
"""The temperature at which the encoder's logits show a second choice."""


def unit_rows(values: np.ndarray) -> np.ndarray:
    return values / np.sqrt(np.einsum("ij,ij->i", values, values)).clip(1e-6)[:, None]


class View:
    def __init__(self, backbone: Backbone, voxels: Voxels, segmented: bool = True) -> None:
        """Unless `segmented`, each voxel is a segment of its own."""
        self.voxels, self.segmented, self.voxel_size = voxels, segmented, backbone.spec.voxel_size
        self.learnt_size = backbone.learnt_size
        with meanwhile(lambda: segmented and (self._surface, self._borders, self._step)):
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
        step, blurred = self._step, torch.from_numpy(np.ascontiguousarray(values, np.float32))
        rows, starts, weights = map(torch.from_numpy, (step.indices, step.indptr[:-1], step.data))
        for _ in range(hops if values.size else 0):
            # A sparse product, several times faster than SciPy's for a few columns.
            blurred = torch.nn.functional.embedding_bag(
                rows, blurred.view(len(values), -1), starts, mode="sum", per_sample_weights=weights
            )
        return blurred.numpy().reshape(values.shape)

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
    def _borders(self) -> Borders:
        return Borders.of(self.graph)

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
        width, features = self._surface.shape[1], self.described.features
        traits = np.empty((len(self.voxels), width + features.shape[1]), np.float32)
        for start in range(0, len(traits), CACHED_ROWS):
            rows = slice(start, start + CACHED_ROWS)
            traits[rows, :width] = self._surface[rows]
            traits[rows, width:] = unit_rows(features[rows])
        patches, borders = segment(traits, np.ones(len(traits)), self._borders, PATCH_PRICE)
        sums = membership(patches) @ traits
        sums[:, width:] *= REGION_FEATURE_WEIGHT
        return patches, segment(sums, np.bincount(patches), borders, REGION_PRICE)[0][patches]


def pooled(values: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """(V, ...) with each voxel's value replaced by its segment's mean."""
    return segment_means(values, segments).take(segments, axis=0)
