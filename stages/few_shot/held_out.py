"""Scoring a segmenter on held-out shapes, which are sampled once for all trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from stages.few_shot.segmenter import Segmenter
from stages.metrics.part_iou import part_ious
from stages.shapes.sample import Blend, Sample
from stages.shapes.shape import Shape, normalised


@dataclass(frozen=True)
class HeldOutShape:
    samples: list[Sample]
    blends: list[Blend]
    category: str
    parts: np.ndarray
    """(N,) the true labels."""

    @classmethod
    def of(cls, shape: Shape, voxels: int, resolutions: Sequence[float]) -> "HeldOutShape":
        xyz = normalised(shape.xyz)
        samples = Sample.at_each(xyz, voxels, resolutions)
        blends = [sample.blend(xyz) for sample in samples]
        return cls(samples, blends, shape.category, np.asarray(shape.parts))


def score_shapes(segmenter: Segmenter, shapes: Sequence[HeldOutShape]) -> dict[str, Any]:
    """Return each shape's part IoUs, given its category, and how often that would be guessed."""
    ious: dict[str, list[list[float]]] = {category: [] for category in segmenter.known_categories}
    outputs = segmenter.logits(sample.plain() for shape in shapes for sample in shape.samples)
    guessed = 0
    for shape in shapes:
        logits, guesses = zip(*islice(outputs, len(shape.samples)), strict=True)
        labels = segmenter.parts.labels[shape.category]
        found = segmenter.of_points(logits, shape.blends, shape.category).argmax(axis=1)
        ious[shape.category].append(part_ious(shape.parts, labels.start + found, labels))
        guessed += segmenter.likeliest_category(guesses) == shape.category
    return {"category_accuracy": guessed / len(shapes), "ious": ious}
