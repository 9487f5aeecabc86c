"""Scoring part segmentations. Each shape is scored on the parts of its own category."""

from collections.abc import Mapping, Sequence

import numpy as np

PartScores = Mapping[str, Sequence[Sequence[float]]]
"""Category to (shapes, parts) IoUs."""


def part_ious(truth: np.ndarray, predicted: np.ndarray, labels: range) -> list[float]:
    """Return each part's IoU between two (N,) global labellings. One that neither has counts 1."""
    true, said = (values == np.array(labels)[:, None] for values in (truth, predicted))
    both, either = (true & said).sum(axis=1), (true | said).sum(axis=1)
    return np.where(either > 0, both / np.maximum(either, 1), 1.0).tolist()


def category_means(scores: PartScores) -> dict[str, float]:
    """Return each category's mean IoU.

    All three means agree within a category, since its shapes have the same parts.
    """
    return {category: float(np.mean(ious)) for category, ious in scores.items()}


def part_means(scores: PartScores) -> dict[str, float]:
    tables = [np.array(ious) for ious in scores.values()]
    return {
        "miou": float(np.concatenate([table.ravel() for table in tables]).mean()),
        "instance_miou": float(np.concatenate([table.mean(axis=1) for table in tables]).mean()),
        "category_miou": float(np.mean([table.mean() for table in tables])),
    }


def error_reduction(score: float, baseline: float) -> float | None:
    """Return the share of the baseline's error that is gone."""
    return (score - baseline) / (1 - baseline) if baseline < 1 else None
