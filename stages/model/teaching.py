"""What a model keeps of its clicks: examples for the classifier, and the clicks' own features."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stages.encoders.encoded_tile import EncodedTile
from stages.evidence.examples import UNSEEN_SHARE, Examples
from stages.evidence.things import clicked_sizes
from stages.geometry.partition import Surface
from stages.model.card import ModelCard
from stages.storage.checkpoint import Checkpoint

EXAMPLES_PER_CLICK = 100
EXAMPLE_VOXELS, CORRECTION_VOXELS = 64, 8
"""How many voxels a click's examples come from: for an unseen class, and for a seen one."""
AXIS_WEIGHTS = (1, 1, 3)
"""Classes change faster upward than sideways."""
CORRECTION_SHARE = 0.001
"""The weight of one click on a seen class, as a share of that class's examples."""


@dataclass(frozen=True)
class ClickSample:
    """What one click shows of its class."""

    name: str
    examples: np.ndarray
    """(EXAMPLES_PER_CLICK, C) features from the nearest voxels of its patch."""
    voxel: np.ndarray
    """(C,) the clicked voxel's features."""
    patch: np.ndarray
    """(C,) the mean features of its segment in the model's own partition."""
    size: np.ndarray
    """(3,) that of the free-standing thing that was clicked, or NaN."""


@dataclass(frozen=True)
class Clicks:
    """The K clicks that a model has been taught, oldest first."""

    labels: np.ndarray
    """(K,)"""
    features: np.ndarray
    """(K, 2, C) each click's voxel and patch."""
    sizes: np.ndarray
    """(K, 3)"""

    @classmethod
    def none(cls) -> "Clicks":
        return cls(
            np.empty(0, np.int16), np.empty((0, 2, 0), np.float32), np.empty((0, 3), np.float32)
        )

    def sole_counts(self, examples: Examples) -> dict[int, int]:
        """Return the number of clicks of each class that has no other real examples."""
        real = examples.labels[~examples.synthetic]
        return {
            label: count
            for label, count in Counter(self.labels.tolist()).items()
            if np.count_nonzero(real == label) == count * EXAMPLES_PER_CLICK
        }

    def checkpoint(self) -> Checkpoint:
        return Checkpoint.of_arrays(vars(self), {})

    @classmethod
    def restore(cls, checkpoint: Checkpoint) -> "Clicks":
        return cls(**checkpoint.arrays())


def click_samples(
    tile: EncodedTile, voxels: Sequence[tuple[str, int]], card: ModelCard, rng: np.random.Generator
) -> Iterator[ClickSample]:
    """Yield a sample for each class's name and clicked voxel of a tile."""
    segments = patches = tile.segments.partition.patches
    if segments.max() + 1 == len(segments):  # The model decides voxel by voxel.
        surface = Surface.of(tile.segments.voxels.with_neighbours())
        patches = surface.partition(tile.features.last_layer).patches
    sizes = np.full((len(voxels), 3), np.nan, np.float32)
    if tile.segments.voxels.neighbours.shape[1] > 1:
        sizes = clicked_sizes(tile.segments, [voxel for _, voxel in voxels])
    for (name, voxel), size in zip(voxels, sizes, strict=True):
        # Not the whole patch: a wrong point often lies where its patch crosses into another class.
        rows, xyz = np.flatnonzero(patches == patches[voxel]), tile.segments.voxels.xyz
        distances = np.linalg.norm((xyz[rows] - xyz[voxel]) * AXIS_WEIGHTS, axis=1)
        is_seen = card.label_of(name) in range(card.seen_count)
        count = CORRECTION_VOXELS if is_seen else EXAMPLE_VOXELS
        drawn = rng.choice(rows[np.argsort(distances)[:count]], EXAMPLES_PER_CLICK)
        own = tile.features[np.flatnonzero(segments == segments[voxel])].mean(axis=0)
        yield ClickSample(
            name, tile.features[drawn], tile.features[voxel : voxel + 1][0], own, size
        )


def with_clicks(
    card: ModelCard, examples: Examples, clicks: Clicks, samples: Sequence[ClickSample]
) -> tuple[ModelCard, Examples, Clicks]:
    """Return a model's card, examples and clicks once it has been taught the samples."""
    for sample in samples:
        card = card.with_class(sample.name)
    labels = np.array([card.label_of(sample.name) for sample in samples], np.int16)
    columns, parts = examples.features.shape[1], [examples]
    for label in dict.fromkeys(labels.tolist()):
        own = [
            samples[row].examples[:, :columns] for row in np.flatnonzero(labels == label).tolist()
        ]
        # A seen class may have had no point in the training scenes.
        known = max(examples.shares[examples.labels == label].sum(), UNSEEN_SHARE)
        share = CORRECTION_SHARE * len(own) * known
        parts.append(Examples.of_class(np.concatenate(own), label, share))
    examples = Examples.joined(parts)
    shares = examples.shares.copy()
    for label in np.unique(labels[labels >= card.seen_count]):
        # However often a class is taught, it stays as rare as before, and its clicks count alike.
        rows = (examples.labels == label) & ~examples.synthetic
        shares[rows] = UNSEEN_SHARE / rows.sum()
    features = [*clicks.features, *([s.voxel[:columns], s.patch[:columns]] for s in samples)]
    return (
        card,
        replace(examples, shares=shares),
        Clicks(
            np.append(clicks.labels, labels),
            np.array(features, np.float32).reshape(-1, 2, columns),
            np.vstack([clicks.sizes, *(sample.size for sample in samples)]),
        ),
    )
