"""The state of every artifact in a workdir."""

import re
from typing import Any

from stages.artifacts.graph import FOLDERS, Target
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.workdir import Workdir


def overview(workdir: Workdir) -> dict[str, dict[str, Any]]:
    """By stage. `evaluate` is the usual split; others follow as `evaluate/<split>`."""
    preprocessed = workdir.status(Target("preprocess")).state == "done"
    usual = SceneIndex.of(workdir).usual_split if preprocessed else workdir.settings.held_out
    targets = {stage: Target(stage) for stage in FOLDERS} | {"evaluate": Target("evaluate", usual)}
    for folder in sorted((workdir.path / FOLDERS["evaluate"]).glob("*/")):
        name = folder.name[1:].rpartition(".")[0] if folder.name.startswith(".") else folder.name
        if parts := re.fullmatch(r"([^@]+)(?:@(\d+)-clicks)?", name):
            target = Target("evaluate", parts[1], int(parts[2] or 0))
            if target not in targets.values():
                targets[target.folder] = target

    entries = {}
    for name, target in targets.items():
        status = workdir.status(target)
        reason = status.reason
        if status.state == "done" and status.manifest and status.folder:
            borrowed = "" if status.folder.is_relative_to(workdir.path) else f", in {status.folder}"
            reason = f"took {status.manifest.seconds:.0f} s{borrowed}"
        entries[name] = {
            "state": status.state,
            "reason": reason,
            "command": workdir.command(target),
        }
    return entries
