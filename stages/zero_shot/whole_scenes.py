"""Training scenes with all their points, for the settings that allow it."""

from collections.abc import Iterator, Sequence

import numpy as np

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import labels_of, read_scene
from stages.artifacts.workdir import Workdir
from stages.config.dataset_file import ClassEntry
from stages.encoders.backbone import Backbone
from stages.geometry.voxels import voxel_tiles
from stages.runtime.progress import progress
from stages.training.seen_scenes import evenly_spaced
from stages.zero_shot.examples import Examples
from stages.zero_shot.view import View

HALO = -2
MAX_VOXELS = 3_000_000
VOXELS_PER_CLASS_AND_TILE = 150


def whole_views(
    workdir: Workdir, backbone: Backbone, classes: Sequence[ClassEntry]
) -> Iterator[tuple[View, np.ndarray]]:
    """A bounded sample of tiles, with (V,) labels. Any outside `classes` is UNLABELLED."""
    limit = workdir.settings.synthesis.pool_scenes
    names = evenly_spaced(SceneIndex.of(workdir).scenes("train"), limit)
    with progress("whole scenes", len(names)) as advance:
        for name in names:
            cloud = read_scene(workdir, name)
            labels, voxels = labels_of(cloud, classes), 0
            for tile in voxel_tiles(cloud, backbone.spec, backbone.spec.block_voxels):
                yield View(backbone, tile.voxels), tile.majority(labels, HALO)
                if (voxels := voxels + len(tile.voxels)) > MAX_VOXELS / len(names):
                    break
            advance()


def sampled_examples(
    features: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> list[Examples]:
    """A few voxels of each class of one tile. Their shares are still counts of voxels."""
    parts = []
    for label in np.unique(labels[labels >= 0]):
        rows = rng.permutation(np.flatnonzero(labels == label))
        parts.append(
            Examples.of_class(features[rows[:VOXELS_PER_CLASS_AND_TILE]], label, len(rows))
        )
    return parts


def with_shares(parts: list[Examples], columns: int) -> Examples:
    examples = Examples.joined([Examples.empty(columns), *parts])
    examples.shares[:] /= max(examples.shares.sum(), 1)
    return examples


def labelled_examples(workdir: Workdir, backbone: Backbone, rng: np.random.Generator) -> Examples:
    """Real features of every class, unseen ones too: the reference `classifier on all`."""
    columns = backbone.columns(workdir.settings.features)
    parts = []
    for view, labels in whole_views(workdir, backbone, workdir.settings.classes):
        parts += sampled_examples(view.described[:][:, :columns], labels, rng)
    return with_shares(parts, columns)
