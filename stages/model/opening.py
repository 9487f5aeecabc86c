"""Finding the model that a path stands for, and a place to write one."""

from pathlib import Path

from stages.artifacts.checkpoint import Checkpoint
from stages.artifacts.manifest import require_known_format
from stages.artifacts.workdir import SETTINGS_FILE, Workdir
from stages.few_shot.latest import require_latest_trial
from stages.few_shot.part_model import PartModel
from stages.model.model import Model
from stages.runtime.device import pick_device
from stages.runtime.errors import InputError, reading


def open_model(path: Path, device: str = "auto") -> Model | PartModel:
    """From a workdir or an exported file."""
    if path.is_dir():
        if not (path / SETTINGS_FILE).exists():
            raise InputError(f"{path} is neither a workdir nor an exported model.")
        return workdir_model(Workdir(path, device=device))
    whole, target = Checkpoint.load(path), pick_device(device)
    if "card" not in whole.facts:
        raise InputError(f"{path} is one stage's checkpoint. Give its workdir, or an export.")
    require_known_format(whole.facts["format_version"], path)
    with reading(path, "an e3dpc model"):
        return (PartModel if "categories" in whole.facts else Model).restore(whole, target)


def workdir_model(workdir: Workdir) -> Model | PartModel:
    if workdir.settings.table.has_shapes:
        return PartModel.of_trial(require_latest_trial(workdir), pick_device(workdir.device))
    return Model.of_workdir(workdir)


def require_model_path(path: Path) -> None:
    """A model may replace an earlier model, but no other file."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name, such as {path / 'model.e3dpc'}.")
    if path.exists() and path.stat().st_size and path.suffix != ".e3dpc":
        try:
            is_model = "card" in Checkpoint.load(path).facts
        except InputError:
            is_model = False
        if not is_model:
            raise InputError(f"{path} exists and is not a model. Choose another name.")
