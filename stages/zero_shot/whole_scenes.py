"""Training scenes with all their points, for the settings that allow it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stages.clouds.cloud import Cloud
from stages.config.dataset_file import ClassEntry
from stages.encoders.backbone import Backbone
from stages.encoders.encoded_tile import EncodedTile, encode_tile
from stages.evidence.examples import Examples
from stages.geometry.voxels import VoxelTile, voxel_tiles
from stages.runtime.progress import progress
from stages.runtime.sampling import evenly_spaced
from stages.training.scenes import TrainingSplit

HALO = -2
MAX_VOXELS = 3_000_000
VOXELS_PER_CLASS_AND_TILE = 150


@dataclass(frozen=True)
class WholeTile:
    cloud: Cloud
    tile: VoxelTile
    encoded: EncodedTile
    labels: np.ndarray
    """(V,) positions among the classes that were asked for, or UNLABELLED, or HALO."""


def whole_tiles(
    split: TrainingSplit, backbone: Backbone, classes: Sequence[ClassEntry], segmented: bool
) -> Iterator[WholeTile]:
    """Yield a bounded sample of tiles. Any voxel outside `classes` is UNLABELLED."""
    names = evenly_spaced(split.names, split.settings.synthesis.pool_scenes)
    with progress("whole scenes", len(names)) as advance:
        for name in names:
            cloud = split.read(name)
            labels, voxels = cloud.labels(classes), 0
            for tile in voxel_tiles(cloud, backbone.spec, backbone.spec.block_voxels):
                encoded = encode_tile(backbone, tile.voxels, segmented)
                yield WholeTile(cloud, tile, encoded, tile.majority(labels, HALO))
                if (voxels := voxels + len(tile.voxels)) > MAX_VOXELS / len(names):
                    break
            advance()


def sampled_examples(
    features: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> list[Examples]:
    """Return a few voxels of each class of one tile. Their shares are still counts of voxels."""
    parts = []
    for label in np.unique(labels[labels >= 0]):
        rows = rng.permutation(np.flatnonzero(labels == label))
        parts.append(
            Examples.of_class(features[rows[:VOXELS_PER_CLASS_AND_TILE]], label, len(rows))
        )
    return parts


def with_shares(parts: list[Examples], columns: int) -> Examples:
    examples = Examples.joined([Examples.empty(columns), *parts])
    return replace(examples, shares=examples.shares / max(examples.shares.sum(), 1))


def labelled_examples(
    split: TrainingSplit, backbone: Backbone, rng: np.random.Generator
) -> Examples:
    """Return real features of every class, unseen ones too: the reference `classifier on all`."""
    columns = backbone.columns(split.settings.features)
    parts = []
    for whole in whole_tiles(split, backbone, split.settings.classes, segmented=False):
        parts += sampled_examples(whole.encoded.features[:][:, :columns], whole.labels, rng)
    return with_shares(parts, columns)
