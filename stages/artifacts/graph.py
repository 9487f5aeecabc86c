"""The stages in order: what each one reads, and which settings it depends on."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from stages.config.settings import Settings

FOLDERS = {
    "preprocess": "scenes",
    "train-encoder": "encoder",
    "train-decoder": "decoder",
    "synthesize": "synthetic",
    "train-classifier": "classifier",
    "calibrate": "calibration",
    "evaluate": "evaluate",
    "few-shot pretrain": "pretrained",
    "few-shot evaluate": "trials",
}
SCENE_STAGES = tuple(stage for stage in FOLDERS if not stage.startswith("few-shot"))
SHAPE_STAGES = ("preprocess", "few-shot pretrain", "few-shot evaluate")
INPUTS = {
    "preprocess": (),
    "train-encoder": ("preprocess",),
    "train-decoder": ("preprocess", "train-encoder"),
    "synthesize": ("preprocess", "train-encoder", "train-decoder"),
    "train-classifier": ("train-encoder", "synthesize"),
    "calibrate": ("preprocess", "train-encoder", "train-decoder", "synthesize", "train-classifier"),
    "evaluate": ("preprocess", "train-encoder", "synthesize", "train-classifier", "calibrate"),
    "few-shot pretrain": ("preprocess",),
    "few-shot evaluate": ("preprocess", "few-shot pretrain"),
}


@dataclass(frozen=True)
class Target:
    """One artifact. `evaluate` has one for each split, and `few-shot evaluate` for each trial."""

    stage: str
    split: str | None = None
    clicks: int = 0
    """Simulated clicks a class, which `evaluate` teaches the model first."""
    trial: str | None = None

    @property
    def folder(self) -> str:
        taught = f"@{self.clicks}-clicks" if self.clicks else ""
        name = self.split or self.trial
        return FOLDERS[self.stage] + (f"/{name}{taught}" if name else "")

    @property
    def inputs(self) -> list["Target"]:
        return [Target(stage) for stage in INPUTS[self.stage]]


def settings_of(stage: str, settings: Settings) -> dict[str, Any]:
    """What a stage depends on, as flat JSON. Earlier stages' settings reach it as fingerprints."""
    table = settings.table
    seeded = {"seed": settings.seed}
    classes = [[entry.name, *entry.ids] for entry in settings.classes]
    match stage:
        case "preprocess":
            return {
                "dataset": settings.dataset,
                "source": settings.source,
                "splits": settings.splits or {k: list(v) for k, v in table.splits.items()},
                "label_field": table.label_field,
                "units": settings.units or table.units,
                "parts": [[name, len(parts)] for name, parts in (table.categories or {}).items()],
            }
        case "few-shot pretrain":
            return (
                seeded
                | _section("embedding", settings.embedding)
                | _section("pretrain", settings.pretrain)
            )
        case "few-shot evaluate":
            names = [list(parts) for parts in (table.categories or {}).values()]
            return _section("finetune", settings.finetune) | {"part names": names}
        case "train-encoder":
            return {
                **seeded,
                **_section("encoder", settings.encoder),
                "holdout": settings.held_out,
                "seen classes": [list(entry.ids) for entry in settings.seen_classes],
                "unseen ids": _unseen_ids(settings)
                if settings.encoder.reject_crops != "never"
                else [],
                "voxel_size": table.voxel_size,
                "channels": None if table.channels is None else list(table.channels),
            }
        case "train-decoder":
            published = settings.knowledge == "published"
            return {
                **seeded,
                **_section("decoder", settings.decoder),
                **_section("vectors", settings.vectors),
                "setting": "published" if published else "not published",
                "class words": settings.class_texts,
                "features": settings.features,
                "standardise": settings.standardise,
                "unseen ids": _unseen_ids(settings) if published else [],
            }
        case "synthesize":
            pooled = settings.knowledge == "transductive"
            return {
                **seeded,
                **_section("synthesis", settings.synthesis),
                "setting": "transductive" if pooled else "not transductive",
                "descriptions": _descriptions(settings) if pooled else None,
                "supervised_reference": settings.supervised_reference,
                "unseen ids": _unseen_ids(settings) if settings.supervised_reference else [],
            }
        case "train-classifier":
            return (
                seeded
                | _section("classifier", settings.classifier)
                | {"standardise": settings.standardise}
            )
        case "calibrate":
            return {
                **seeded,
                **_section("calibration", settings.calibration),
                "setting": settings.result_setting,
                "classes": classes,
                "descriptions": _descriptions(settings),
            }
    return _section("inference", settings.inference) | {"classes": classes}


def _unseen_ids(settings: Settings) -> list[list[int]]:
    return [list(entry.ids) for entry in settings.unseen_classes]


def _descriptions(settings: Settings) -> list[Any]:
    return [description.model_dump(mode="json") for description in settings.descriptions]


def _section(name: str, section: BaseModel) -> dict[str, Any]:
    return {f"{name}.{key}": value for key, value in section.model_dump(mode="json").items()}
