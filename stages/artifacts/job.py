"""Building one artifact: skip if current, lock, resume, and replace only when complete."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from stages.artifacts import manifest
from stages.artifacts.files import write_json
from stages.artifacts.graph import Target, settings_of
from stages.artifacts.sources import source_stamps
from stages.artifacts.workdir import SETTINGS_FILE, Workdir, side_folder
from stages.config.settings import Settings
from stages.runtime.errors import InputError, PipelineError
from stages.runtime.progress import log


@dataclass(frozen=True)
class Job:
    workdir: Workdir
    target: Target
    forced: bool
    out: Path
    """Becomes the artifact."""
    scratch: Path
    """Survives an interruption, and goes when the artifact is complete."""

    @property
    def settings(self) -> Settings:
        return self.workdir.settings


def build(workdir: Workdir, target: Target, work: Callable[[Job], None], force: bool) -> Path:
    """Run `work` unless the artifact is current, and return the artifact's folder."""
    for earlier in target.inputs:
        workdir.require(earlier.stage)
    folder = workdir.path / target.folder
    if force or workdir.status(target).state != "done":
        _refuse_foreign_folder(workdir, folder)
        with _locked(folder):
            # Whoever held the lock may have built it.
            workdir.refresh(target)
            if force or workdir.status(target).state != "done":
                _build(workdir, target, work, force)
                return folder
    current = workdir.status(target).folder or folder
    log.info("%s: current in %s", target.stage, current)
    workdir.remember()
    return current


def _refuse_foreign_folder(workdir: Workdir, folder: Path) -> None:
    """Replacing an artifact deletes its folder, which must therefore be ours."""
    ours = side_folder(folder, "lock").exists() or (folder / manifest.FILE_NAME).exists()
    if folder.exists() and not ours:
        raise InputError(
            f"{folder} was not written by e3dpc, and would be replaced. "
            f"Move it, or choose another --workdir than {workdir.path}."
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The operating system releases this lock when its owner dies."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(side_folder(folder, "lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another process that is writing %s", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _build(workdir: Workdir, target: Target, work: Callable[[Job], None], force: bool) -> None:
    started = time.monotonic()
    folder = workdir.path / target.folder
    inputs = {earlier.stage: workdir.status(earlier).manifest for earlier in target.inputs}
    plan = {
        "settings": settings_of(target.stage, workdir.settings),
        "inputs": {stage: found.fingerprint for stage, found in inputs.items() if found},
    }
    sources = source_stamps(target.stage, workdir.settings) or {}
    # Preprocessing checks each scene's source itself, so one mended file costs only that scene.
    resumable = [plan, None if target.stage == "preprocess" else sources]
    partial = side_folder(folder, "partial")
    attempt = partial / manifest.digest(resumable)
    if partial.exists() and not attempt.exists():
        shutil.rmtree(partial)
    job = Job(workdir, target, force, attempt / "out", attempt / "scratch")
    for path in (job.out, job.scratch):
        path.mkdir(parents=True, exist_ok=True)
    if not (workdir.path / SETTINGS_FILE).exists():
        workdir.remember()

    log.info("%s: started", target.stage)
    try:
        work(job)
    except PipelineError:
        if not any(job.out.iterdir()):
            shutil.rmtree(partial)
        raise
    for leftover in (*job.out.rglob(".*.tmp"), job.out / manifest.FILE_NAME):
        leftover.unlink(missing_ok=True)
    seconds = round(time.monotonic() - started, 2)
    record = manifest.Manifest.describe(
        job.out,
        stage=target.stage,
        seed=workdir.settings.seed,
        seconds=seconds,
        sources=sources,
        **plan,
    )
    write_json(job.out / manifest.FILE_NAME, record.model_dump())
    _swap(job.out, folder)
    workdir.remember()
    shutil.rmtree(partial)
    workdir.refresh(target)
    log.info("%s: done in %.1f s", target.stage, seconds)


def _swap(new: Path, folder: Path) -> None:
    old = side_folder(folder, "old")
    if folder.exists():
        shutil.rmtree(old, ignore_errors=True)
        folder.rename(old)
    new.rename(folder)
    shutil.rmtree(old, ignore_errors=True)
