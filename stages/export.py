"""Pack a workdir's model into one file, which is all that `predict` and `teach` need."""

from pathlib import Path

from stages.artifacts.workdir import Workdir
from stages.model.model import Model, require_model_path


def export(workdir: Workdir, out: Path) -> None:
    require_model_path(out)
    Model.of_workdir(workdir).save(out)
