"""The stages in order. One record declares each: what it reads, writes and depends on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from stages.artifacts import sources
from stages.config.settings import Settings
from stages.storage.migrations import Kind

Dependencies = dict[str, Any]
"""Settings as flat JSON. Those of earlier stages arrive as their artifacts' fingerprints."""
SELF_TRAINED_SUFFIX = "-self-trained"
"""Ends the name of a trial that goes on with self-training."""


@dataclass(frozen=True)
class Stage:
    name: str
    """Its command. `stages/<name>.py`, with `_` for `-` and spaces, has a function of that name."""
    folder: str
    inputs: tuple[str, ...]
    """The stages whose artifacts it reads."""
    depends_on: Callable[[Settings], Dependencies]
    source_stamps: Callable[[Settings], sources.Stamps] = lambda settings: sources.Stamps()
    """Stamps the files outside the workdir that it reads."""
    checkpoint: Kind | None = None
    """What its checkpoint holds, if it has one."""
    takes: tuple[Literal["scenes", "shapes"], ...] = ("scenes",)
    checks_sources_itself: bool = False
    """Whether an interrupted attempt may go on after a source has changed."""
    reads_only_training_scenes: bool = False
    """Whether the other splits can change without making it stale."""

    def changes(self, then: Dependencies, settings: Settings) -> dict[str, tuple[Any, Any]]:
        """Return each dependency that has changed, with its old and its new value. One that is
        newer than the artifact had its default then."""
        now = self.depends_on(settings)
        if not now.keys() <= then.keys():
            then = self.depends_on(settings.defaults()) | then
        return {key: (then[key], value) for key, value in now.items() if then[key] != value}


@dataclass(frozen=True)
class Target:
    """One artifact. `evaluate` has one for each split, and `few-shot evaluate` for each trial."""

    stage: str
    split: str | None = None
    clicks: int = 0
    """Simulated clicks a class, which `evaluate` teaches the model first."""
    trial: str | None = None
    model: str | None = None
    """The fingerprint of a model from outside the workdir, which `evaluate` scores."""

    @property
    def declaration(self) -> Stage:
        """Its stage's record. Of the trials, only self-trained ones depend on `self_training`."""
        if self.trial and self.trial.endswith(SELF_TRAINED_SUFFIX):
            return replace(STAGES[self.stage], depends_on=_self_trained_trial)
        return STAGES[self.stage]

    @property
    def folder(self) -> str:
        taught = f"@{self.clicks}-clicks" if self.clicks else ""
        taught += f"@model-{self.model}" if self.model else ""
        name = self.split or self.trial
        return STAGES[self.stage].folder + (f"/{name}{taught}" if name else "")

    @property
    def inputs(self) -> list["Target"]:
        return [
            Target(stage) for stage in (["preprocess"] if self.model else STAGES[self.stage].inputs)
        ]


def _preprocess(settings: Settings) -> Dependencies:
    table = settings.table
    return {
        "dataset": settings.dataset,
        "source": settings.source,
        "splits": settings.splits or {k: list(v) for k, v in table.splits.items()},
        "label_field": table.label_field,
        "units": settings.units or table.units,
        "up": settings.up or table.up,
        "columns": list(table.columns),
        "parts": [[name, len(parts)] for name, parts in (table.categories or {}).items()],
    }


def _train_encoder(settings: Settings) -> Dependencies:
    table = settings.table
    return _sections(settings, "seed", "encoder", "init") | {
        "completed labels": bool(settings.init) and settings.knowledge == "transductive",
        "holdout": settings.held_out,
        "seen classes": [list(entry.ids) for entry in settings.seen_classes],
        "unseen ids": _unseen_ids(settings) if settings.encoder.reject_crops != "never" else [],
        "voxel_size": table.voxel_size,
        "channels": None if table.channels is None else list(table.channels),
        "labels from sight": _sight_labels(settings) if settings.has_no_labels else None,
    }


def _train_decoder(settings: Settings) -> Dependencies:
    published = settings.knowledge == "published"
    return _sections(settings, "seed", "decoder", "vectors", "features", "standardise") | {
        "setting": "published" if published else "not published",
        "class words": settings.class_texts,
        "unseen ids": _unseen_ids(settings) if published else [],
    }


def _synthesize(settings: Settings) -> Dependencies:
    has_pool = settings.knowledge == "transductive"
    pool = settings if has_pool else settings.defaults()
    return _sections(settings, "seed", "synthesis", "supervised_reference") | {
        "setting": "transductive" if has_pool else "not transductive",
        "descriptions": _descriptions(settings) if has_pool or settings.vision else None,
        "vision": [settings.vision_model, *settings.prompts] if settings.vision else None,
        "calibration.word_weight": pool.calibration.word_weight,
        "unseen ids": _unseen_ids(settings) if settings.supervised_reference else [],
    }


def _calibrate(settings: Settings) -> Dependencies:
    return _sections(settings, "seed", "calibration") | {
        "setting": settings.result_setting,
        "classes": _classes(settings),
        "descriptions": _descriptions(settings),
    }


def _few_shot_evaluate(settings: Settings) -> Dependencies:
    names = [list(parts) for parts in (settings.table.categories or {}).values()]
    return _sections(settings, "finetune") | {"part names": names}


def _self_trained_trial(settings: Settings) -> Dependencies:
    return _few_shot_evaluate(settings) | _sections(settings, "self_training")


def _sight_labels(settings: Settings) -> list[Any]:
    entries = [entry.model_dump(mode="json", exclude={"ids"}) for entry in settings.seen_classes]
    return [settings.vision_model, *entries]


def _classes(settings: Settings) -> list[list[Any]]:
    return [[entry.name, *entry.ids] for entry in settings.classes]


def _unseen_ids(settings: Settings) -> list[list[int]]:
    return [list(entry.ids) for entry in settings.unseen_classes]


def _descriptions(settings: Settings) -> list[Any]:
    return [description.model_dump(mode="json") for description in settings.descriptions]


def _sections(settings: Settings, *names: str) -> Dependencies:
    """Return whole sections of the settings, and single settings, under dotted keys."""
    flat: Dependencies = {}
    for name, value in settings.model_dump(mode="json", include=set(names)).items():
        is_section = isinstance(value, dict)
        flat |= {f"{name}.{k}": v for k, v in value.items()} if is_section else {name: value}
    return flat


STAGES = {
    stage.name: stage
    for stage in (
        Stage(
            "preprocess",
            sources.SCENES_FOLDER,
            (),
            _preprocess,
            sources.dataset_stamps,
            takes=("scenes", "shapes"),
            checks_sources_itself=True,
        ),
        Stage(
            "train-encoder",
            "encoder",
            ("preprocess",),
            _train_encoder,
            sources.encoder_stamps,
            checkpoint="encoder",
            reads_only_training_scenes=True,
        ),
        Stage(
            "train-decoder",
            "decoder",
            ("preprocess", "train-encoder"),
            _train_decoder,
            sources.word_file_stamps,
            checkpoint="decoder",
            reads_only_training_scenes=True,
        ),
        Stage(
            "synthesize",
            "synthetic",
            ("preprocess", "train-encoder", "train-decoder"),
            _synthesize,
            sources.vision_model_stamps,
            reads_only_training_scenes=True,
        ),
        Stage(
            "train-classifier",
            "classifier",
            ("train-encoder", "synthesize"),
            lambda settings: _sections(settings, "seed", "classifier", "standardise"),
            checkpoint="classifier",
        ),
        Stage(
            "calibrate",
            "calibration",
            ("preprocess", "train-encoder", "train-decoder", "synthesize", "train-classifier"),
            _calibrate,
            checkpoint="calibration",
        ),
        Stage(
            "evaluate",
            "evaluate",
            ("preprocess", "train-encoder", "synthesize", "train-classifier", "calibrate"),
            lambda settings: _sections(settings, "inference") | {"classes": _classes(settings)},
        ),
        Stage(
            "few-shot pretrain",
            "pretrained",
            ("preprocess",),
            lambda settings: _sections(settings, "seed", "embedding", "pretrain"),
            sources.repository_stamps,
            checkpoint="embedding",
            takes=("shapes",),
        ),
        Stage(
            "few-shot evaluate",
            "trials",
            ("preprocess", "few-shot pretrain"),
            _few_shot_evaluate,
            takes=("shapes",),
        ),
    )
}
SCENE_STAGES = tuple(name for name, stage in STAGES.items() if "scenes" in stage.takes)
SHAPE_STAGES = tuple(name for name, stage in STAGES.items() if "shapes" in stage.takes)
