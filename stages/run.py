"""All seven stages in order. Each is imported only when its turn comes."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from stages.artifacts.graph import SCENE_STAGES
from stages.artifacts.workdir import Workdir
from stages.class_vectors.requirements import require_word_files


def run_stage(workdir: Workdir, stage: str, force: bool = False) -> Path:
    name = stage.replace("-", "_")
    return getattr(import_module(f"stages.{name}"), name)(workdir, force=force)


def run(
    workdir: Workdir, force: bool = False, after_preprocess: Callable[[], None] | None = None
) -> Path:
    """Return the folder of the usual split's evaluation."""
    workdir.require_stage("evaluate")
    require_word_files(workdir)
    for stage in SCENE_STAGES:
        folder = run_stage(workdir, stage, force)
        if stage == "preprocess" and after_preprocess:
            after_preprocess()
    return folder
