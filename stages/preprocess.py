"""Stage 1: a raw dataset to scenes. Every point is kept, whatever the setting."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from stages.artifacts import scene_index
from stages.artifacts.files import checksum, write_bytes, write_json
from stages.artifacts.graph import Target, settings_of
from stages.artifacts.job import Job, build
from stages.artifacts.scenes import pack_scene, scene_path
from stages.artifacts.sources import listing_stamps
from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import NO_ID
from stages.datasets.catalog import list_dataset
from stages.datasets.demo import write_demo
from stages.datasets.listing import Listing, SceneSource
from stages.runtime.cpus import granted_cpus
from stages.runtime.errors import InputError
from stages.runtime.progress import log, progress

TARGET = Target("preprocess")
BYTES_PER_WORKER = 2**25
"""Less raw data than this is read sooner than a worker starts."""
ERRORS_SHOWN = 20
DEMO_FOLDER = "demo-data"

Record = dict[str, Any]
"""A finished scene: its `scene` name, source `stamp`, and `counts` of points by id."""


def preprocess(workdir: Workdir, force: bool = False) -> Path:
    if force or workdir.status(TARGET).state != "done":
        _raw(workdir)  # A wrong --source must fail before it leaves a workdir behind.
    return build(workdir, TARGET, _convert, force)


def _raw(workdir: Workdir) -> Listing:
    settings = workdir.settings
    if settings.dataset == "demo" and not settings.source:
        folder = write_demo(workdir.path / DEMO_FOLDER).parent
        settings = settings.model_copy(update={"source": str(folder.resolve())})
    return list_dataset(settings)


def _convert(job: Job) -> None:
    listing = _raw(job.workdir)
    for note in listing.notes:
        log.warning("%s", note)
    stamps = listing_stamps(listing)
    journal = job.scratch / "finished.jsonl"
    finished = _carry_over(job, stamps) | _resume(job, journal, stamps)
    pending = {name: scene for name, scene in listing.scenes.items() if name not in finished}
    raw_bytes = sum(path.stat().st_size for scene in pending.values() for path in scene.files)
    workers = min(granted_cpus(), 1 + raw_bytes // BYTES_PER_WORKER) if listing.parallel else 1

    errors = []
    with progress("preprocess", len(listing.scenes), len(finished)) as advance:
        results = Parallel(workers, return_as="generator_unordered", batch_size=1)(
            delayed(_read)(name, scene) for name, scene in pending.items()
        )
        for name, outcome in results:
            advance()
            if isinstance(outcome, InputError):
                errors.append(str(outcome))
                continue
            packed, counts, notes = outcome
            for note in notes:
                log.warning("%s", note)
            write_bytes(scene_path(job.out, name), packed)
            finished[name] = {"scene": name, "stamp": stamps[name], "counts": counts}
            with journal.open("a") as file:
                file.write("\n" + json.dumps(finished[name]))
    if errors:
        summary = (
            f"{len(errors)} of {len(listing.scenes)} scenes could not be read. The others are "
            "kept: mend or remove these, and run the same command again."
        )
        raise InputError("\n".join([*sorted(errors)[:ERRORS_SHOWN], summary]))

    kept = {scene_path(job.out, name) for name in listing.scenes}
    for path in {path for path in job.out.rglob("*") if path.is_file()} - kept:
        path.unlink()
    counts = {name: finished[name]["counts"] for name in listing.scenes}
    write_json(job.out / scene_index.FILE_NAME, {"splits": listing.splits, "counts": counts})


def _read(
    name: str, source: SceneSource
) -> tuple[str, tuple[bytes, dict[str, int], list[str]] | InputError]:
    """Runs in a worker. Only the parent writes, so a worker that outlives it does no harm."""
    notes: list[str] = []
    try:
        cloud = source.read(notes)
    except InputError as error:
        return name, error
    finite = cloud.finite()
    if not finite.any():
        where = source.files[0] if source.files else name
        return name, InputError(f"Scene {name} ({where}) is empty: no point has coordinates.")
    # A point without a position can be neither learnt from nor scored.
    ids = np.where(finite, NO_ID if cloud.ids is None else cloud.ids.astype(np.int64), NO_ID)
    values, sizes = np.unique(ids, return_counts=True)
    counts = dict(zip(map(str, values), sizes.tolist(), strict=True))
    return name, (pack_scene(replace(cloud, ids=ids)), counts, notes)


def _resume(job: Job, journal: Path, stamps: dict[str, str]) -> dict[str, Record]:
    """The scenes that an interrupted run finished."""
    lines = journal.read_text().splitlines() if journal.exists() else []
    # A kill can cut a line short.
    records = [json.loads(line) for line in lines if line.endswith("}}")]
    latest = {record["scene"]: record for record in records}
    return {
        name: record
        for name, record in latest.items()
        if record["stamp"] == stamps.get(name) and scene_path(job.out, name).exists()
    }


def _carry_over(job: Job, stamps: dict[str, str]) -> dict[str, Record]:
    """Copy the previous artifact's sound scenes whose sources have not changed."""
    previous = job.workdir.status(TARGET)
    manifest, folder = previous.manifest, previous.folder
    if job.forced or manifest is None or folder is None:
        return {}
    now = settings_of("preprocess", job.settings)
    if any(manifest.settings[key] != now[key] for key in now.keys() - {"splits"}):
        return {}

    def sound(path: Path) -> bool:
        recorded = manifest.files[path.relative_to(folder).as_posix()]
        return path.is_file() and checksum(path) == recorded[1]

    if not sound(folder / scene_index.FILE_NAME):
        return {}
    records = {}
    for name, counts in json.loads((folder / scene_index.FILE_NAME).read_bytes())["counts"].items():
        if manifest.sources.get(name, "") == stamps.get(name) and sound(scene_path(folder, name)):
            scene_path(job.out, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(scene_path(folder, name), scene_path(job.out, name))
            records[name] = {"scene": name, "stamp": stamps[name], "counts": counts}
    return records
