"""One budget's trials as means and deviations over the draws."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stages.experiments.trials import Trial, read_scores
from stages.metrics.part_iou import category_means, error_reduction, part_means
from stages.metrics.wording import PART_MEANS


def summarise(trial: Trial, folders: Mapping[str, Sequence[Path]]) -> dict[str, Any]:
    """Return one budget's results, given any of its trials and the folders of each start's."""
    trials = {start: list(map(read_scores, some)) for start, some in folders.items()}
    starts = {start: _over_draws(some, folders[start]) for start, some in trials.items()}

    def reduction(pretrained: dict[str, Any], scratch: dict[str, Any]) -> dict[str, float | None]:
        return {k: error_reduction(pretrained[k]["mean"], scratch[k]["mean"]) for k in PART_MEANS}

    pretrained, scratch, first = starts["pretrained"], starts["scratch"], trials["scratch"][0]
    by_category = {
        category: reduction(scores, scratch["categories"][category])
        for category, scores in pretrained["categories"].items()
    }
    return {
        "budget": trial.title,
        trial.budget.protocol: trial.budget.amount,
        "labelled_shapes": len(first["labelled_shapes"]),
        "unlabelled_shapes": first["unlabelled_shapes"] if trial.self_trains else 0,
        "steps": first["steps"],
        **starts,
        "error_reduction": reduction(pretrained, scratch) | {"categories": by_category},
    }


def _over_draws(trials: Sequence[dict[str, Any]], folders: Sequence[Path]) -> dict[str, Any]:
    means = [part_means(trial["ious"]) for trial in trials]
    categories = [category_means(trial["ious"]) for trial in trials]
    return {key: _spread([draw[key] for draw in means]) for key in PART_MEANS} | {
        "categories": {
            category: dict.fromkeys(PART_MEANS, _spread([draw[category] for draw in categories]))
            for category in categories[0]
        },
        "trials": list(map(str, folders)),
    }


def _spread(values: list[float]) -> dict[str, float]:
    return {"mean": float(np.mean(values)), "std": float(np.std(values))}
