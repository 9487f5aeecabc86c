"""Reading and writing exported models."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from stages.model.part_model import PartModel
from stages.model.protocol import Model
from stages.model.scene_model import SceneModel
from stages.model.sight_model import SightModel
from stages.model.taught_model import TaughtModel
from stages.runtime.errors import InputError, reading
from stages.storage.checkpoint import Checkpoint
from stages.storage.files import remove_leftovers

EXAMPLES_PER_CLICK = 100
"""Format 1 kept each click as this many of the classifier's examples, where they stay."""


def read_model(path: Path, device: torch.device) -> Model:
    whole = Checkpoint.load(path)
    if "card" not in whole.facts:
        raise InputError(f"{path} is one stage's checkpoint. Give its workdir, or an export.")
    kinds: dict[str, Callable[..., Any]] = {
        "categories": PartModel.restore,
        "vision_model": SightModel.restore,
    }
    restore = next((kinds[key] for key in kinds if key in whole.facts), SceneModel.restore)
    with reading(path, "an e3dpc model"):
        if "base_card" not in whole.facts:
            return restore(whole, path, device)
        base = replace(whole, facts=whole.facts | {"card": whole.facts["base_card"]})
        return TaughtModel.restore(whole, restore(base, path, device))


def write_model(model: Model, path: Path, force: bool = False) -> None:
    """Write a model. Unless `force`, it replaces none that holds clicks which it lacks."""
    started, new = time.time(), model.checkpoint()
    require_model_path(path)
    if not force and (old := _stored_model(path)) and (lost := _lost_clicks(old, new)):
        raise InputError(
            f"{path} has learnt from clicks, and the new model lacks {lost} of them. "
            "Choose another name, or replace it with --force (in Python, force=True)."
        )
    new.save(path)
    remove_leftovers([path], started)


def require_model_path(path: Path) -> None:
    """Refuse to write a model over anything but an earlier model."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name, such as {path / 'model.e3dpc'}.")
    if (
        path.exists()
        and path.stat().st_size
        and path.suffix != ".e3dpc"
        and not _stored_model(path)
    ):
        raise InputError(f"{path} exists and is not a model. Choose another name.")


def _stored_model(path: Path) -> Checkpoint | None:
    try:
        whole = Checkpoint.load(path)
    except InputError:
        return None
    return whole if "card" in whole.facts else None


def _lost_clicks(old: Checkpoint, new: Checkpoint) -> int:
    """Return how many of the old model's clicks the new one lacks."""
    return len(_clicks(old) - _clicks(new))


def _clicks(whole: Checkpoint) -> set[tuple[str, bytes]]:
    """Return each click as its class's name and what the model remembers it by."""
    facts, tensors, found = whole.facts, whole.tensors, set()
    base = facts.get("base_card", facts["card"])
    if count := base.get("clicks", 0) * EXAMPLES_PER_CLICK:
        rows = slice(-count, None, EXAMPLES_PER_CLICK)
        pairs = zip(
            tensors["examples.labels"][rows], tensors["examples.features"][rows], strict=True
        )
        found |= {(base["names"][label], row.numpy().tobytes()) for label, row in pairs}
    if lessons := whole.under("lessons"):
        is_own = lessons["clicks.share"] > 0
        pairs = zip(lessons["clicks.label"][is_own], lessons["clicks.traits"][is_own], strict=True)
        found |= {(facts["card"]["names"][label], row.numpy().tobytes()) for label, row in pairs}
    return {(name.casefold(), row) for name, row in found}
