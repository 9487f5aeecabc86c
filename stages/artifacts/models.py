"""Opening the model that a path stands for: a workdir or an exported file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from stages.artifacts.checkpoints import load_card, load_checkpoint, load_encoder, load_examples
from stages.artifacts.latest_trial import require_latest_trial
from stages.artifacts.views import workdir_viewer
from stages.artifacts.workdir import SETTINGS_FILE, Workdir
from stages.clouds.frame import axis_name
from stages.clouds.read_options import Conventions, ReadOptions
from stages.config.class_list import read_classes
from stages.config.sections import DEFAULT_VISION_MODEL
from stages.model.model_file import read_model
from stages.model.part_model import NOT_OF_SCENES
from stages.model.protocol import Model
from stages.model.scene_model import SceneModel
from stages.model.scene_sight import SceneSight
from stages.model.sight_model import SightModel
from stages.model.tiled_model import TiledModel
from stages.runtime.errors import InputError
from stages.storage.checkpoint import Checkpoint
from stages.storage.migrations import Kind
from stages.vision.siglip import VisionModel
from stages.vision.viewer import Viewer
from stages.zero_shot.sight_fusion import SIGHT_FILE, SightFusion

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
    parts: dict[Kind, Checkpoint] = {
        "encoder": load_encoder(workdir),
        "classifier": load_checkpoint(workdir, "train-classifier"),
        "calibration": load_checkpoint(workdir, "calibrate"),
    }
    examples, inference = load_examples(workdir), workdir.settings.inference
    model = SceneModel.assemble(card, parts, examples, inference, device)
    if not (workdir.settings.labels_with_sight and inference.vision):
        return model
    fusion = SightFusion.restore(Checkpoint.load(workdir.require("synthesize") / SIGHT_FILE))
    return replace(model, sight=SceneSight(workdir_viewer(workdir, device), fusion))


def model_with_classes(
    path: Path | None, classes: str | Sequence[str] | None, device: torch.device
) -> Model:
    """Return the model at a path, one that finds the classes by sight, or one that does both."""
    viewer = default_viewer(device)
    if classes is None:
        if path is None:
            raise InputError("Give --model, --classes or both.")
        return open_model(path, device)
    asked = read_classes(classes)
    if path is None:
        return SightModel.of(asked, viewer)
    return open_model(path, device).with_classes(asked, viewer)


def model_to_teach(path: Path | None, options: ReadOptions, device: torch.device) -> TiledModel:
    """Return the model at a path, or else one that knows nothing, and that assumes of later files
    what `options` say of these."""
    if path is None:
        model = SightModel.of((), default_viewer(device))
        conventions = Conventions(options.units or "m", axis_name(options.up or "+z"))
        return replace(model, card=model.card.model_copy(update={"conventions": conventions}))
    if not isinstance(opened := open_model(path, device), TiledModel):
        raise InputError(NOT_OF_SCENES)
    return opened


def default_viewer(device: torch.device) -> Viewer:
    return Viewer(VisionModel(DEFAULT_VISION_MODEL, device))
