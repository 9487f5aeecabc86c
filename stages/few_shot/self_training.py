"""Self-training: a fine-tuned segmenter labels other shapes, and then learns from warps of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from stages.config.sections import SelfTrainingSettings
from stages.few_shot.budget import LabelledShape
from stages.few_shot.segmenter import Segmenter
from stages.shapes.sample import Sample
from stages.training.folders import TrainingFolders

UnlabelledShape = tuple[Sample, str]
"""A shape's voxels and its category."""


def self_train(
    segmenter: Segmenter,
    labelled: Sequence[LabelledShape],
    unlabelled: Sequence[UnlabelledShape],
    options: SelfTrainingSettings,
    seed: int,
    folders: TrainingFolders | None,
) -> None:
    guessed = list(pseudo_labelled(segmenter, unlabelled))
    sources = [(labelled, options.shapes_per_step), (guessed, options.unlabelled_per_step)]
    segmenter.fit(sources, options, seed, "self_training", folders)


def pseudo_labelled(
    segmenter: Segmenter, shapes: Sequence[UnlabelledShape]
) -> Iterator[LabelledShape]:
    """Yield the shapes with the labels that they and their mirror images get together."""
    plain = segmenter.logits([sample for sample, _ in shapes])
    mirrored = segmenter.logits([sample.mirrored() for sample, _ in shapes])
    for (sample, category), (one, _), (other, _) in zip(shapes, plain, mirrored, strict=True):
        probabilities = segmenter.probabilities((one + other) / 2, category)
        parts = np.eye(probabilities.shape[1], dtype=np.float32)
        yield LabelledShape(sample, category, parts[probabilities.argmax(axis=1)])
