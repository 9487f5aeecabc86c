"""Pack a workdir's model into one file, which is all that `predict` and `teach` need."""

from pathlib import Path

from stages.artifacts.models import workdir_model
from stages.artifacts.workdir import Workdir
from stages.model.model_file import write_model
from stages.runtime.device import pick_device


def export(workdir: Workdir, out: Path, force: bool = False) -> None:
    write_model(workdir_model(workdir, pick_device(workdir.device)), out, force)
