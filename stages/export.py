"""Pack a workdir's model into one file, which is all that `predict` and `teach` need."""

from pathlib import Path

from stages.artifacts.workdir import Workdir
from stages.model.opening import require_model_path, workdir_model


def export(workdir: Workdir, out: Path) -> None:
    require_model_path(out)
    workdir_model(workdir).checkpoint().save(out)
