"""A tile after the encoder has seen it."""

from dataclasses import dataclass

import numpy as np

from stages.encoders.backbone import Backbone
from stages.encoders.features import VoxelFeatures
from stages.geometry.graph import VoxelGraph
from stages.geometry.partition import Partition, SegmentedTile, Surface
from stages.geometry.voxels import Voxels
from stages.runtime.threads import in_background


@dataclass(frozen=True)
class EncodedTile:
    segments: SegmentedTile
    features: VoxelFeatures
    seen_logits: np.ndarray
    """(V, seen) from the head that the encoder was trained under."""


def encode_tile(backbone: Backbone, voxels: Voxels, segmented: bool = True) -> EncodedTile:
    """Extract features and partition the tile. Unless `segmented`, each voxel is a segment."""
    if segmented:
        with in_background(lambda: Surface.of(voxels.with_neighbours())) as surface:
            features, logits = backbone.extract_features(voxels)
        graph, partition = surface().graph, surface().partition(features.last_layer)
    else:
        features, logits = backbone.extract_features(voxels)
        graph, partition = VoxelGraph.of(voxels.neighbours), Partition.of_single_voxels(len(voxels))
    segments = SegmentedTile(voxels, backbone.spec.voxel_size, graph, partition)
    return EncodedTile(segments, features, logits)
