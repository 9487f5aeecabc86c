"""All seven stages in order. Each is imported only when its turn comes."""

import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from stages.artifacts.requirements import require_class_vectors, require_vision_model
from stages.artifacts.stage import SCENE_STAGES, Target
from stages.artifacts.workdir import Workdir
from stages.storage.files import digest, write_json

FORCED_FILE = ".forced.json"


def run_stage(workdir: Workdir, stage: str, force: bool = False) -> Path:
    name = stage.replace("-", "_")
    return getattr(import_module(f"stages.{name}"), name)(workdir, force=force)


def run(
    workdir: Workdir, force: bool = False, after_preprocess: Callable[[], None] | None = None
) -> Path:
    """Return the folder of the usual split's evaluation."""
    workdir.require_stage("evaluate")
    require_vision_model(workdir, force)
    # A forced run notes its progress, or each restart of a job would force every stage again.
    note, key = workdir.path / FORCED_FILE, digest(workdir.settings.model_dump(mode="json"))
    forced = json.loads(note.read_bytes()).get(key, []) if force and note.exists() else []
    check_vectors = partial(require_class_vectors, workdir, force and "train-decoder" not in forced)
    # Only once stale scenes are rebuilt does it show whether the decoder must train again.
    if not (check_later := workdir.status(Target("preprocess")).state == "stale"):
        check_vectors()
    for stage in SCENE_STAGES:
        folder = run_stage(workdir, stage, force and stage not in forced)
        if force and stage not in forced:
            write_json(note, {key: (forced := [*forced, stage])})
        if stage == "preprocess" and check_later:
            check_vectors()
        if stage == "preprocess" and after_preprocess:
            after_preprocess()
    if note.exists():
        note.unlink(missing_ok=True)
    return folder
