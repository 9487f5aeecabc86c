"""The state of every artifact in a workdir."""

import re
from pathlib import Path
from typing import Any

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.stage import SCENE_STAGES, SHAPE_STAGES, STAGES, Target
from stages.artifacts.workdir import Workdir


def overview(workdir: Workdir) -> dict[str, dict[str, Any]]:
    targets = (_shape_targets if workdir.settings.table.has_shapes else _scene_targets)(workdir)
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


def _artifact_name(folder: Path) -> str:
    """Return the artifact's name, from its folder or the hidden one in which it is being built."""
    return folder.name[1:].rpartition(".")[0] if folder.name.startswith(".") else folder.name


def _shape_targets(workdir: Workdir) -> dict[str, Target]:
    """Return the stages of shapes, and then each trial as `trials/<study>/<trial>`."""
    *stages, last = SHAPE_STAGES
    trials = [
        Target(last, trial=f"{folder.parent.name}/{_artifact_name(folder)}")
        for folder in sorted((workdir.path / STAGES[last].folder).glob("*/*/"))
    ]
    found = {trial.folder: trial for trial in trials} or {last: Target(last, trial="none")}
    return {stage: Target(stage) for stage in stages} | found


def _scene_targets(workdir: Workdir) -> dict[str, Target]:
    """Return the stages of scenes, and then each further split as `evaluate/<split>`."""
    preprocessed = workdir.status(Target("preprocess")).state == "done"
    usual = SceneIndex.of(workdir).usual_split if preprocessed else workdir.settings.held_out
    targets = {stage: Target(stage) for stage in SCENE_STAGES} | {
        "evaluate": Target("evaluate", usual)
    }
    for folder in sorted((workdir.path / STAGES["evaluate"].folder).glob("*/")):
        if parts := re.fullmatch(r"([^@]+)(?:@(\d+)-clicks)?", _artifact_name(folder)):
            target = Target("evaluate", parts[1], int(parts[2] or 0))
            if target not in targets.values():
                targets[target.folder] = target
    return targets
