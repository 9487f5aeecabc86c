"""Reading and writing exported models."""

from pathlib import Path

import torch

from stages.model.part_model import PartModel
from stages.model.protocol import Model
from stages.model.scene_model import SceneModel
from stages.runtime.errors import InputError, reading
from stages.storage.checkpoint import Checkpoint


def read_model(path: Path, device: torch.device) -> Model:
    whole = Checkpoint.load(path)
    if "card" not in whole.facts:
        raise InputError(f"{path} is one stage's checkpoint. Give its workdir, or an export.")
    restore = PartModel.restore if "categories" in whole.facts else SceneModel.restore
    with reading(path, "an e3dpc model"):
        return restore(whole, path, device)


def require_model_path(path: Path) -> None:
    """Refuse to write a model over anything but an earlier model."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name, such as {path / 'model.e3dpc'}.")
    if path.exists() and path.stat().st_size and path.suffix != ".e3dpc":
        try:
            is_model = "card" in Checkpoint.load(path).facts
        except InputError:
            is_model = False
        if not is_model:
            raise InputError(f"{path} exists and is not a model. Choose another name.")
