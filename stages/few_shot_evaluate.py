"""Fine-tune from the pre-trained embedding and from scratch, on the same labels, and compare."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from stages.artifacts.checkpoints import load_curves
from stages.artifacts.latest_trial import REPORTS_FOLDER, remember_trial
from stages.artifacts.models import TRIAL_MODEL_FILE
from stages.artifacts.workdir import Workdir
from stages.experiments.trial_summary import summarise
from stages.experiments.trials import STARTS, Study, Trial
from stages.few_shot.budget import Budget
from stages.model.model_file import read_model
from stages.report.few_shot import few_shot_page
from stages.runtime.device import pick_device
from stages.runtime.errors import InputError
from stages.runtime.progress import log
from stages.runtime.sampling import evenly_spaced
from stages.storage.files import digest, write_bytes, write_json

PICTURED_SHAPES = 12
SECTIONS = ("embedding", "pretrain", "finetune")


def few_shot_evaluate(
    workdir: Workdir,
    budgets: Sequence[Budget],
    categories: Sequence[str] = (),
    split: str | None = None,
    repeats: int = 3,
    seed: int | None = None,
    force: bool = False,
    self_train: bool = False,
) -> dict[str, Any]:
    """Run the trials of each budget, and return their metrics.

    `seed` picks the draws, and leaves pre-training alone. The result has each budget under `curve`,
    and the largest one's keys beside it.
    """
    study = Study(workdir, split, categories)
    workdir.require("few-shot pretrain")
    seed = workdir.settings.seed if seed is None else seed
    budgets = sorted(set(budgets), key=lambda budget: budget.amount)
    for budget in budgets if self_train else ():
        _require_unlabelled(study, budget)
    firsts = [Trial(budget, seed, 0, STARTS[0], self_train) for budget in budgets]
    folders = {first: _build_trials(study, first, repeats, force) for first in firsts}
    curve, largest = [summarise(first, folders[first]) for first in firsts], firsts[-1]

    sections = {"seed", *SECTIONS, *(["self_training"] if self_train else [])}
    settings = workdir.settings.model_dump(mode="json", include=sections)
    asked = digest([study.name, [budget.name for budget in budgets], repeats, seed, settings])[:8]
    folder = workdir.path / REPORTS_FOLDER / f"{study.split}-{largest.budget.name}-{asked}"
    metrics = {
        "dataset": workdir.settings.table.name,
        "split": study.split,
        "shapes": {category: len(names) for category, names in study.scored.items()},
        "seed": seed,
        "repeats": repeats,
        "protocol": largest.protocol,
        "self_train": self_train,
        "absent": len(study.index.absent.get(study.split, ())),
        "settings": settings,
        "removed": study.index.removed_counts,
        **curve[-1],
        "curve": curve,
        "report": str(folder / "report.html"),
    }
    write_json(folder / "metrics.json", metrics)
    write_bytes(folder / "report.html", _page(study, metrics, folders[largest]))
    remember_trial(workdir, study.target(largest))
    return metrics


def _build_trials(study: Study, first: Trial, repeats: int, force: bool) -> dict[str, list[Path]]:
    """Run all the trials of one budget, given its first, and return each start's folders."""
    _warn_of_excess(study, first.budget)
    folders: dict[str, list[Path]] = {start: [] for start in STARTS}
    for repeat, start in product(range(repeats), STARTS):
        folders[start].append(study.build(replace(first, repeat=repeat, start=start), force))
    return folders


def _require_unlabelled(study: Study, budget: Budget) -> None:
    if all(budget.shape_count(len(names)) == len(names) for names in study.training.values()):
        raise InputError(
            f"--self-train learns from shapes without labels, and {budget} leaves none. Give it "
            "with a smaller --shots or --fraction."
        )


def _warn_of_excess(study: Study, budget: Budget) -> None:
    small = [f"{c} ({len(n)})" for c, n in study.training.items() if len(n) < budget.amount]
    if budget.protocol == "shots" and small:
        log.warning("Too few for %s, so all are used: %s.", budget, ", ".join(small))
    sizes = (n for pack in study.index.packs.values() for c in pack.values() for n in c.values())
    if budget.protocol == "points" and min(sizes) < budget.amount:
        log.warning("Some shapes are too small for %s, and are labelled whole.", budget)


def _page(study: Study, metrics: dict[str, Any], folders: dict[str, list[Path]]) -> bytes:
    """Return the report, with pictures of evenly spaced shapes by the first draw's models."""
    device = pick_device(study.workdir.device)
    models = {
        start: read_model(some[0] / TRIAL_MODEL_FILE, device) for start, some in folders.items()
    }
    each = max(PICTURED_SHAPES // len(study.scored), 1)
    names = (name for some in study.scored.values() for name in evenly_spaced(some, each))
    curves = load_curves(study.workdir, ["few-shot pretrain"])
    return few_shot_page(metrics, study.parts, models, dict(study.index.read(names)), curves)
