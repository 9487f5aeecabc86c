"""Which fine-tuned model a workdir stands for: that of its last `few-shot evaluate`."""

import json
from pathlib import Path

from stages.artifacts.stage import Target
from stages.artifacts.workdir import Workdir
from stages.runtime.errors import InputError, reading
from stages.storage.files import write_json

REPORTS_FOLDER = "few-shot"
POINTER = Path(REPORTS_FOLDER, "latest.json")


def remember_trial(workdir: Workdir, target: Target) -> None:
    write_json(workdir.path / POINTER, {"trial": target.trial})


def latest_trial(workdir: Workdir) -> Target | None:
    path = workdir.path / POINTER
    if not path.exists():
        return None
    with reading(path, "JSON", "Delete it."):
        return Target("few-shot evaluate", trial=json.loads(path.read_bytes())["trial"])


def require_latest_trial(workdir: Workdir) -> Path:
    workdir.require("few-shot pretrain")
    target = latest_trial(workdir)
    status = workdir.status(target) if target else None
    if status and status.state == "done" and status.folder:
        return status.folder
    command = workdir.command(Target("few-shot evaluate"))
    raise InputError(
        f"{workdir.path} has no current fine-tuned model. Run `{command}` with a budget, "
        "such as --shots 8."
    )
