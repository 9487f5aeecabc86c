"""Pack a workdir's model into one file, which is all that `predict` and `teach` need."""

from pathlib import Path

from stages.artifacts.models import workdir_model
from stages.artifacts.workdir import Workdir
from stages.model.model_file import require_model_path
from stages.runtime.device import pick_device


def export(workdir: Workdir, out: Path) -> None:
    require_model_path(out)
    workdir_model(workdir, pick_device(workdir.device)).checkpoint().save(out)
