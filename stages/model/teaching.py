"""Learning a class from clicked points. Each click stands for the patch that it lies in."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from stages.clouds.cloud import Cloud
from stages.config.dataset_file import MAX_CLASSES
from stages.geometry.voxels import voxel_tiles
from stages.model.model import Model
from stages.runtime.errors import InputError
from stages.zero_shot.classifier import Classifier
from stages.zero_shot.examples import UNSEEN_SHARE, Examples
from stages.zero_shot.view import View

EXAMPLES_PER_CLICK = 100
CORRECTION_SHARE = 0.002
"""The weight of one click on a seen class, as a share of all points."""


@dataclass(frozen=True)
class Clicks:
    cloud: Cloud
    rows: np.ndarray
    """(K,) the clicked points."""
    names: list[str]


def taught(model: Model, clicked: Iterable[Clicks]) -> Model:
    """A new model. Only its classifier differs, retrained on all its examples, old and new."""
    card = model.card.model_copy(deep=True)
    rng = np.random.default_rng([card.seed, card.clicks])
    found = defaultdict(list)
    for clicks in clicked:
        for name, features in _patch_samples(model, clicks, rng):
            if card.label_of(name) is None:
                card.add_class(name)
            found[card.label_of(name)].append(features)
            card.clicks += 1
    if len(card.names) > MAX_CLASSES:
        raise InputError(f"The clicks would give the model more than {MAX_CLASSES} classes.")

    added = [
        Examples.of_class(np.concatenate(samples), label, CORRECTION_SHARE * len(samples))
        for label, samples in found.items()
        if label is not None
    ]
    examples = Examples.joined([model.examples, *added])
    for label in found.keys() & range(card.seen_count, len(card.names)):
        # However often a class is taught, it stays as rare as before, and its clicks count alike.
        own = (examples.labels == label) & ~examples.imagined
        examples.shares[own] = UNSEEN_SHARE / own.sum()
    options, device = model.classifier.options, model.classifier.mean.device
    classifier = Classifier.fit(examples, options, card.seen_count, card.seed, device)
    return replace(model, card=card, classifier=classifier, examples=examples)


def _patch_samples(
    model: Model, clicks: Clicks, rng: np.random.Generator
) -> Iterable[tuple[str, np.ndarray]]:
    spec, columns = model.backbone.spec, model.examples.features.shape[1]
    for tile in voxel_tiles(clicks.cloud, spec, model.inference.tile_voxels, clicks.rows):
        view = View(model.backbone, tile.voxels)
        for row, name in zip(clicks.rows, clicks.names, strict=True):
            for voxel in tile.voxel_of_row[tile.rows == row]:
                patch = np.flatnonzero(view.patches == view.patches[voxel])
                yield name, view.described[rng.choice(patch, EXAMPLES_PER_CLICK)][:, :columns]
