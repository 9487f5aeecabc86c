"""A trial: one draw of labels, fine-tuned from one start and scored. Each is an artifact."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from stages.artifacts.checkpoints import load_checkpoint
from stages.artifacts.job import Job, build
from stages.artifacts.models import TRIAL_MODEL_FILE
from stages.artifacts.shape_index import ShapeIndex
from stages.artifacts.stage import SELF_TRAINED_SUFFIX, Target
from stages.artifacts.workdir import Workdir
from stages.config.sections import FinetuneSettings
from stages.few_shot.budget import Budget, LabelledShape
from stages.few_shot.held_out import HeldOutShape, score_shapes
from stages.few_shot.segmenter import Segmenter, UnlabelledShape
from stages.few_shot.self_training import self_train
from stages.model.part_model import PartModel
from stages.runtime.allocator import keep_freed_memory
from stages.runtime.device import pick_device
from stages.runtime.errors import InputError
from stages.runtime.progress import log, progress
from stages.runtime.randomness import seeded
from stages.runtime.sampling import evenly_spaced
from stages.shapes.parts import Parts
from stages.shapes.sample import Sample
from stages.shapes.shape import normalised
from stages.storage.checkpoint import Checkpoint
from stages.storage.files import digest, write_json

STAGE = "few-shot evaluate"
STARTS = ("pretrained", "scratch")
SELF_TRAINED = " + self-training"
SCORES_FILE = "scores.json"
BASE_SHAPES = 32
"""`finetune.steps` is for this many labelled shapes. More get more, by the root of their number."""
CATEGORY_EXAMPLES = 40
"""How many training shapes of each category the guess of a category is learnt from."""


@dataclass(frozen=True)
class Trial:
    budget: Budget
    seed: int
    repeat: int
    start: str
    self_trains: bool = False
    """If so, it goes on from the model of the same trial without that."""

    @property
    def protocol(self) -> str:
        return self.budget.protocol + SELF_TRAINED * self.self_trains

    @property
    def title(self) -> str:
        return f"{self.budget}{SELF_TRAINED * self.self_trains}"

    @property
    def draw_seed(self) -> int:
        """The seed of the draw, which gives both starts the same labels in the same batches."""
        return int(np.random.default_rng([self.seed, self.repeat]).integers(2**32))


class Study:
    """What the trials of one command share: the categories, the split, and its sampled shapes."""

    def __init__(self, workdir: Workdir, split: str | None, categories: Sequence[str]) -> None:
        self.workdir, self.index = workdir, ShapeIndex.of(workdir)
        self.parts = Parts(workdir.settings.table.categories or {})
        self.split = self.index.scored_split(split)
        self.scored = self.index.scored_shapes(self.parts, self.split, categories)
        training = self.index.by_category("train")
        if lacking := [category for category in self.scored if category not in training]:
            raise InputError(
                f"No training shape of {', '.join(lacking)} is left once repeats of held-out "
                "shapes are removed. Name the others with --categories."
            )
        self.training = {category: training[category] for category in self.scored}
        self._labelled: dict[tuple[Budget, int], dict[str, LabelledShape]] = {}
        self._sampled: dict[str, UnlabelledShape] = {}

    @property
    def name(self) -> str:
        """The name of the study's folder.

        Categories are users' text, so only a digest of them goes into it.
        """
        return f"{self.split}-{len(self.scored)}-categories-{digest(list(self.scored))[:8]}"

    def target(self, trial: Trial) -> Target:
        draw = f"{trial.budget.name}-seed{trial.seed}-draw{trial.repeat + 1}"
        further = SELF_TRAINED_SUFFIX * trial.self_trains
        return Target(STAGE, trial=f"{self.name}/{draw}-{trial.start}{further}")

    def build(self, trial: Trial, force: bool) -> Path:
        """Run a trial unless it is current, and return its folder."""
        work = partial(self._fine_tune, trial)
        if trial.self_trains:
            fine_tuned = self.build(replace(trial, self_trains=False), force)
            work = partial(self._self_train, trial, fine_tuned)
        return build(self.workdir, self.target(trial), work, force)

    def _fine_tune(self, trial: Trial, job: Job) -> None:
        settings, device = job.settings, self._begin(trial)
        shapes = list(self._draw(trial).values())
        options = training_options(settings.finetune, len(shapes), trial.start)
        seeded(trial.draw_seed)
        segmenter = Segmenter(settings.embedding, self.parts).to(device)
        if trial.start == "pretrained":
            weights = load_checkpoint(job.workdir, "few-shot pretrain").tensors
            segmenter.embedding.load_state_dict(weights)
        sources = [(shapes, options.shapes_per_step)]
        segmenter.fit(sources, options, trial.draw_seed, "finetune", job.training_folders)
        self._finish(trial, job, segmenter, {"steps": options.steps})

    def _self_train(self, trial: Trial, fine_tuned: Path, job: Job) -> None:
        path, options = fine_tuned / TRIAL_MODEL_FILE, job.settings.self_training
        segmenter = PartModel.restore(Checkpoint.load(path), path, self._begin(trial)).segmenter
        labelled, others = list(self._draw(trial).values()), self._unlabelled(trial)
        self_train(segmenter, labelled, others, options, trial.draw_seed, job.training_folders)
        steps = read_scores(fine_tuned)["steps"] + options.steps
        self._finish(trial, job, segmenter, {"steps": steps, "unlabelled_shapes": len(others)})

    def _begin(self, trial: Trial) -> torch.device:
        keep_freed_memory(of_any_size=True)
        log.info("%s, draw %d, %s", trial.title, trial.repeat + 1, trial.start)
        return pick_device(self.workdir.device)

    def _finish(self, trial: Trial, job: Job, segmenter: Segmenter, facts: dict[str, Any]) -> None:
        settings, shapes, name = job.settings, self._draw(trial), f"{trial.title}, {trial.start}"
        segmenter.learn_categories(self._samples(self.training.values(), CATEGORY_EXAMPLES))
        resolutions = settings.finetune.resolutions
        model = PartModel.of(segmenter, resolutions, settings.table.name, name, trial.seed)
        model.checkpoint().save(job.out / TRIAL_MODEL_FILE)
        labels = {
            "labelled_shapes": list(shapes),
            "labelled_points": sum(int(shape.counts.sum()) for shape in shapes.values()),
        }
        write_json(job.out / SCORES_FILE, facts | labels | score_shapes(segmenter, self._held_out))

    def _unlabelled(self, trial: Trial) -> list[UnlabelledShape]:
        """Return training shapes that the trial has no labels of."""
        labelled, limit = self._draw(trial), self.workdir.settings.self_training.shapes_per_category
        others = (
            [name for name in some if name not in labelled] for some in self.training.values()
        )
        return self._samples(others, limit)

    def _samples(self, groups: Iterable[list[str]], limit: int) -> list[UnlabelledShape]:
        """Return up to `limit` of each group of training shapes. Only their points are read."""
        names = [name for some in groups for name in evenly_spaced(some, limit)]
        new = [name for name in names if name not in self._sampled]
        with progress("unlabelled shapes", len(new)) as advance:
            for name, shape in self.index.read(new):
                self._sampled[name] = Sample.of(normalised(shape.xyz), self._voxels), shape.category
                advance()
        return [self._sampled[name] for name in names]

    def _draw(self, trial: Trial) -> dict[str, LabelledShape]:
        budget, seed = key = trial.budget, trial.draw_seed
        if key not in self._labelled:
            names, voxels = budget.draw_shapes(self.training, seed), self._voxels
            self._labelled, shapes = {}, {}
            with progress("labelled shapes", len(names)) as advance:
                for name, shape in self.index.read(names):
                    labels = self.parts.labels[shape.category]
                    shapes[name] = budget.labelled(name, shape, labels, voxels, seed)
                    advance()
            self._labelled[key] = shapes
        return self._labelled[key]

    @property
    def _voxels(self) -> int:
        return self.workdir.settings.embedding.voxels

    @cached_property
    def _held_out(self) -> list[HeldOutShape]:
        names, shapes = [name for some in self.scored.values() for name in some], []
        resolutions = self.workdir.settings.finetune.resolutions
        with progress(self.split, len(names)) as advance:
            for _, shape in self.index.read(names):
                shapes.append(HeldOutShape.of(shape, self._voxels, resolutions))
                advance()
        return shapes


def training_options(options: FinetuneSettings, shapes: int, start: str) -> FinetuneSettings:
    """Return the training settings of a trial.

    The two starts differ in their learning rate alone.
    """
    steps = min(round(options.steps * max(shapes / BASE_SHAPES, 1) ** 0.5), options.max_steps)
    rate = options.learning_rate if start == "pretrained" else options.scratch_learning_rate
    return options.model_copy(update={"steps": max(steps, options.steps), "learning_rate": rate})


def read_scores(folder: Path) -> dict[str, Any]:
    return json.loads((folder / SCORES_FILE).read_bytes())
