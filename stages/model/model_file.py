"""Reading and writing exported models."""

import time
from collections.abc import Callable
from pathlib import Path

import torch

from stages.model.part_model import PartModel
from stages.model.protocol import Model
from stages.model.scene_model import SceneModel
from stages.model.sight_model import SightModel
from stages.model.teaching import EXAMPLES_PER_CLICK
from stages.runtime.errors import InputError, reading
from stages.storage.checkpoint import Checkpoint
from stages.storage.files import remove_leftovers


def read_model(path: Path, device: torch.device) -> Model:
    whole = Checkpoint.load(path)
    if "card" not in whole.facts:
        raise InputError(f"{path} is one stage's checkpoint. Give its workdir, or an export.")
    kinds: dict[str, Callable[..., Model]] = {
        "categories": PartModel.restore,
        "vision_model": SightModel.restore,
    }
    restore = next((kinds[key] for key in kinds if key in whole.facts), SceneModel.restore)
    with reading(path, "an e3dpc model"):
        return restore(whole, path, device)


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
    """Return how many of the old model's clicks the new one lacks.

    A click's examples are drawn from its patch, so the same click taught again shares some.
    """
    new_clicks = _clicks(new)
    examples = set().union(*new_clicks)
    kept = sum(not click.isdisjoint(examples) for click in _clicks(old))
    return old.facts["card"].get("clicks", 0) - min(kept, len(new_clicks))


def _clicks(whole: Checkpoint) -> list[set[tuple[str, bytes]]]:
    """Return each click's examples, as class names and features. They are a model's last ones."""
    card, stored = whole.facts["card"], whole.under("examples")
    if not (count := card.get("clicks", 0) * EXAMPLES_PER_CLICK) or "labels" not in stored:
        return []
    rows = zip(stored["labels"][-count:].tolist(), stored["features"][-count:].numpy(), strict=True)
    examples = [(card["names"][label].casefold(), row.tobytes()) for label, row in rows]
    return [set(examples[n : n + EXAMPLES_PER_CLICK]) for n in range(0, count, EXAMPLES_PER_CLICK)]
