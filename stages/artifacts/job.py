"""Building one artifact: skip if current, lock, resume, and replace only when complete."""

import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stages.artifacts import manifest
from stages.artifacts.locks import locked, wait_for_shards
from stages.artifacts.side_folders import side_folder
from stages.artifacts.stage import Target
from stages.artifacts.workdir import ATTEMPT_FILE, SETTINGS_FILE, Workdir
from stages.config.settings import Settings
from stages.runtime.errors import InputError, PipelineError
from stages.runtime.progress import log
from stages.runtime.shard import Shard
from stages.runtime.stopping import stop_if_asked
from stages.storage.files import digest, write_json
from stages.training.folders import TrainingFolders

LOG_FOLDER = "tensorboard"


@dataclass(frozen=True)
class Job:
    """One attempt at building an artifact."""

    workdir: Workdir
    target: Target
    forced: bool
    out: Path
    """Becomes the artifact."""
    scratch: Path
    """Survives an interruption, and goes when the artifact is complete."""
    shard: Shard | None = None
    """With one, the work does only that share, and leaves it as an interrupted run would."""

    @property
    def settings(self) -> Settings:
        return self.workdir.settings

    @property
    def training_folders(self) -> TrainingFolders:
        logs = self.workdir.path / LOG_FOLDER / self.target.folder
        return TrainingFolders(self.out, self.scratch, logs)

    @property
    def share(self) -> Shard:
        return self.shard or Shard()


def build(
    workdir: Workdir,
    target: Target,
    work: Callable[[Job], None],
    force: bool,
    shard: Shard | None = None,
) -> Path:
    """Run `work` unless the artifact is current, and return the artifact's folder."""
    stop_if_asked()
    workdir.require_stage(target.stage)
    for earlier in target.inputs:
        workdir.require(earlier.stage)
    folder = workdir.path / target.folder
    if force or workdir.status(target).state != "done":
        _refuse_foreign_folder(workdir, folder)
        with ExitStack() as whole:
            whole.enter_context(locked(folder))
            # Whoever held the lock may have built it.
            workdir.refresh(target)
            if force or workdir.status(target).state != "done":
                plan = _plan(workdir, target)
                job = _start(workdir, target, plan, force, shard)
                if shard is None:
                    _complete(job, plan, work)
                    return folder
                with locked(folder, shard):
                    whole.close()
                    _work_on_steady_inputs(job, plan, work)
                log.info("%s: shard done. The same command without --shard merges.", target.stage)
                return folder
    _remove_spent_scratch(folder)
    current = workdir.status(target).folder or folder
    log.info("%s: current in %s", target.stage, current)
    workdir.remember()
    return current


def _refuse_foreign_folder(workdir: Workdir, folder: Path) -> None:
    """Refuse a folder that e3dpc did not write, because replacing an artifact deletes it."""
    ours = side_folder(folder, "lock").exists() or (folder / manifest.FILE_NAME).exists()
    if folder.exists() and not ours:
        raise InputError(
            f"{folder} was not written by e3dpc, and would be replaced. "
            f"Move it, or choose another --workdir than {workdir.path}."
        )


def _remove_spent_scratch(folder: Path) -> None:
    """Remove the scratch that a kill left behind after the artifact was complete."""
    partial = side_folder(folder, "partial")
    if partial.exists() and not any(partial.glob("*/out")):
        with locked(folder):
            if not any(partial.glob("*/out")):
                shutil.rmtree(partial, ignore_errors=True)


def _plan(workdir: Workdir, target: Target) -> dict[str, Any]:
    inputs = {earlier.stage: workdir.status(earlier) for earlier in target.inputs}
    return {
        "settings": target.declaration.depends_on(workdir.settings),
        "inputs": {
            stage: workdir.input_fingerprint(target, found.folder, found.manifest)
            for stage, found in inputs.items()
            if found.folder and found.manifest
        },
        "sources": target.declaration.source_stamps(workdir.settings).found,
    }


def _start(
    workdir: Workdir, target: Target, plan: dict[str, Any], force: bool, shard: Shard | None
) -> Job:
    """Take up an earlier attempt at the same plan, and discard one at any other."""
    folder = workdir.path / target.folder
    partial = side_folder(folder, "partial")
    resumable = plan | {"sources": None} if target.declaration.checks_sources_itself else plan
    attempt = partial / digest(resumable)
    if shard is None or not attempt.exists():
        wait_for_shards(folder)
    # Without `out`, the attempt was killed once it had become the artifact.
    if partial.exists() and not (attempt / "out").exists():
        if any(partial.glob("*/out")):
            log.warning(
                "Discarding an interrupted %s, whose settings or inputs differ.", target.stage
            )
        shutil.rmtree(partial)
    job = Job(workdir, target, force, attempt / "out", attempt / "scratch", shard)
    for path in (job.out, job.scratch):
        path.mkdir(parents=True, exist_ok=True)
    if not (partial / ATTEMPT_FILE).exists():
        write_json(partial / ATTEMPT_FILE, plan["settings"])
    if not (workdir.path / SETTINGS_FILE).exists():
        workdir.remember()
    if workdir.lost_lender and not folder.exists():
        log.warning("%s builds its own %s, as %s.", workdir.path, folder.name, workdir.lost_lender)
    log.info("%s: started", target.stage)
    return job


def _complete(job: Job, plan: dict[str, Any], work: Callable[[Job], None]) -> None:
    started = time.monotonic()
    workdir, target = job.workdir, job.target
    folder = workdir.path / target.folder
    try:
        _work_on_steady_inputs(job, plan, work)
    except PipelineError as error:
        # Bad input can be mended, and the work resumed. A diverged training cannot.
        worth_keeping = any(job.out.glob("*")) or any(job.scratch.glob("*"))
        if not (worth_keeping and isinstance(error, InputError)):
            shutil.rmtree(side_folder(folder, "partial"))
        raise
    for leftover in (*job.out.rglob(".*.tmp"), job.out / manifest.FILE_NAME):
        leftover.unlink(missing_ok=True)
    seconds = round(time.monotonic() - started, 2)
    record = manifest.Manifest.of_folder(
        job.out,
        stage=target.stage,
        seed=workdir.settings.seed,
        seconds=seconds,
        predecessors=workdir.predecessors(target),
        **plan,
    )
    write_json(job.out / manifest.FILE_NAME, record.model_dump())
    _swap(job.out, folder)
    workdir.remember()
    shutil.rmtree(side_folder(folder, "partial"))
    workdir.refresh(target)
    log.info("%s: done in %.1f s", target.stage, seconds)


def _work_on_steady_inputs(job: Job, plan: dict[str, Any], work: Callable[[Job], None]) -> None:
    """Readers take no lock, so a rival with other settings can replace an input meanwhile. What
    was made from it must then go, however the work ended."""
    folders = {stage: job.workdir.require(stage) for stage in plan["inputs"]}
    try:
        work(job)
    finally:
        for stage, folder in folders.items():
            now = job.workdir.input_fingerprint(job.target, folder, manifest.Manifest.read(folder))
            if now != plan["inputs"][stage]:
                shutil.rmtree(job.out.parent, ignore_errors=True)
                raise PipelineError(
                    f"Another process replaced {folder} during {job.target.stage}, so nothing was "
                    "kept. Give jobs with different settings a --workdir each."
                )


def _swap(new: Path, folder: Path) -> None:
    old = side_folder(folder, "old")
    if folder.exists():
        shutil.rmtree(old, ignore_errors=True)
        folder.rename(old)
    new.rename(folder)
    shutil.rmtree(old, ignore_errors=True)
