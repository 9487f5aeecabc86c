"""Opening the model that a path stands for: a workdir or an exported file."""

from pathlib import Path

import torch

from stages.artifacts.checkpoints import load_card, load_checkpoint, load_examples
from stages.artifacts.latest_trial import require_latest_trial
from stages.artifacts.stage import STAGES
from stages.artifacts.workdir import SETTINGS_FILE, Workdir
from stages.model.model_file import read_model
from stages.model.protocol import Model
from stages.model.scene_model import NETWORKS, SceneModel
from stages.runtime.errors import InputError

TRIAL_MODEL_FILE = "model.e3dpc"


def open_model(path: Path, device: torch.device) -> Model:
    if not path.is_dir():
        return read_model(path, device)
    if not (path / SETTINGS_FILE).exists():
        raise InputError(f"{path} is neither a workdir nor an exported model.")
    return workdir_model(Workdir(path), device)


def workdir_model(workdir: Workdir, device: torch.device) -> Model:
    if workdir.settings.table.has_shapes:
        return read_model(require_latest_trial(workdir) / TRIAL_MODEL_FILE, device)
    card = load_card(workdir)
    parts = {
        stage.checkpoint: load_checkpoint(workdir, name)
        for name, stage in STAGES.items()
        if stage.checkpoint in NETWORKS
    }
    examples, inference = load_examples(workdir), workdir.settings.inference
    return SceneModel.assemble(card, parts, examples, inference, device)
