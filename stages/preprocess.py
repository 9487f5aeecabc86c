"""Stage 1: a raw dataset to scenes, or to packs of shapes. Every point is kept."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from stages.artifacts.job import Job, build
from stages.artifacts.scenes import scene_path
from stages.artifacts.sources import listing_stamps, search_globs
from stages.artifacts.splits import INDEX_FILE
from stages.artifacts.stage import STAGES, Target
from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import NO_ID, Cloud
from stages.clouds.scene_file import pack_scene
from stages.datasets.catalog import list_dataset
from stages.datasets.demo import write_demo
from stages.datasets.listing import Listing, SceneSource
from stages.runtime.cpus import granted_cpus
from stages.runtime.errors import InputError, is_out_of_memory
from stages.runtime.progress import log, progress
from stages.runtime.shard import Shard
from stages.shapes.packs import pack_shapes, shape_counts
from stages.storage.files import checksum, stamp, write_bytes, write_json
from stages.storage.journal import Journal

TARGET = Target("preprocess")
BYTES_PER_WORKER = 2**25
"""Less raw data than this is read sooner than a worker starts."""
SCENES_PER_ROUND = 16
ERRORS_SHOWN = 20
DEMO_FOLDER = "demo-data"

Counts = dict[str, Any]
"""A scene's points by id, or a pack's by category and shape."""
Outcome = tuple[bytes, Counts, list[str]] | InputError
"""The file to write, its counts, and notes on what was repaired."""


def preprocess(workdir: Workdir, force: bool = False, shard: Shard | None = None) -> Path:
    if force or workdir.status(TARGET).state != "done":
        _raw(workdir)  # A wrong --source must fail before it leaves a workdir behind.
    return build(workdir, TARGET, _convert, force, shard)


def _raw(workdir: Workdir) -> Listing:
    settings = workdir.settings
    if settings.dataset == "demo" and not settings.source:
        folder = write_demo(workdir.path / DEMO_FOLDER).parent
        settings = settings.model_copy(update={"source": str(folder.resolve())})
    if problems := {text for found in search_globs(settings).values() for text in found.problems}:
        raise InputError("\n".join(sorted(problems)[:ERRORS_SHOWN]))
    return list_dataset(settings)


def _convert(job: Job) -> None:
    listing = _raw(job.workdir)
    for note in listing.notes:
        log.warning("%s", note)
    stamps = listing_stamps(listing)
    sources = dict(job.share.of(listing.scenes.items()))
    journal = Journal(job.scratch, str(job.share))
    counts = {
        record["scene"]: record["counts"]
        for record in journal.records()
        if record["stamp"] == stamps.get(record["scene"])
        and (path := scene_path(job.out, record["scene"])).exists()
        and record["written"] == list(stamp(path))
    }
    pending = {name: source for name, source in sources.items() if name not in counts}
    converted = chain(
        _carried_over(job, pending, stamps, listing), _converted(pending, listing.parallel)
    )
    errors = []
    with progress("preprocess", len(sources), len(sources) - len(pending)) as advance:
        for name, outcome in converted:
            advance()
            if isinstance(outcome, InputError):
                errors += str(outcome).splitlines()
                continue
            packed, counts[name], notes = outcome
            for note in notes:
                log.warning("%s", note)
            write_bytes(scene_path(job.out, name), packed)
            facts = {"stamp": stamps[name], "written": stamp(scene_path(job.out, name))}
            journal.append({"scene": name, "counts": counts[name], **facts})
    if errors:
        kind = "shapes" if job.settings.table.has_shapes else f"of {len(sources)} scenes"
        summary = (
            f"{len(errors)} {kind} could not be read. The others are kept: mend or remove these, "
            "and run the same command again."
        )
        raise InputError("\n".join([*sorted(errors)[:ERRORS_SHOWN], summary]))
    if job.shard is None:
        _write_index(job, listing, {name: counts[name] for name in listing.scenes})


def _write_index(job: Job, listing: Listing, counts: dict[str, Counts]) -> None:
    kept = {scene_path(job.out, name) for name in counts}
    for path in {path for path in job.out.rglob("*") if path.is_file()} - kept:
        path.unlink()
    index: dict[str, Any] = {"splits": listing.splits, "counts": counts}
    if job.settings.table.has_shapes:
        from stages.artifacts.shape_index import ShapeIndex  # It imports SciPy, which is slow.

        remedy = job.workdir.remedy("preprocess")
        shapes = ShapeIndex(
            job.out, remedy, counts, listing.splits, {}, listing.absent
        ).without_repeats()
        index |= {"splits": shapes.splits, "removed": shapes.removed, "absent": shapes.absent}
    write_json(job.out / INDEX_FILE, index)


def _converted(pending: dict[str, SceneSource], parallel: bool) -> Iterator[tuple[str, Outcome]]:
    raw_bytes = sum(path.stat().st_size for scene in pending.values() for path in scene.files)
    workers = min(granted_cpus(), 1 + raw_bytes // BYTES_PER_WORKER) if parallel else 1
    tasks = (delayed(_read)(name, scene) for name, scene in pending.items())
    with Parallel(workers, return_as="generator_unordered", batch_size=1) as parallel_map:
        # In rounds, or the workers' results would pile up in memory before a slow disk.
        while some := list(islice(tasks, workers * SCENES_PER_ROUND)):
            yield from parallel_map(some)


def _read(name: str, source: SceneSource) -> tuple[str, Outcome]:
    """Read a scene in a worker. It writes nothing, so outliving its parent does no harm."""
    try:
        return name, _packed(name, source)
    except InputError as error:
        return name, error
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        return name, InputError(f"Scene {name} does not fit in memory.")


def _packed(name: str, source: SceneSource) -> Outcome:
    notes: list[str] = []
    content = source.read(notes)
    if not isinstance(content, Cloud):
        return pack_shapes(content), shape_counts(content), notes
    finite = content.finite()
    if not finite.any():
        where = source.files[0] if source.files else name
        raise InputError(f"Scene {name} ({where}) is empty: no point has coordinates.")
    # A point without a position can be neither learnt from nor scored.
    ids = np.where(finite, NO_ID if content.ids is None else content.ids.astype(np.int64), NO_ID)
    values, sizes = np.unique(ids, return_counts=True)
    counts = dict(zip(map(str, values), sizes.tolist(), strict=True))
    return pack_scene(replace(content, ids=ids)), counts, notes


def _carried_over(
    job: Job, pending: dict[str, SceneSource], stamps: dict[str, str], listing: Listing
) -> Iterator[tuple[str, Outcome]]:
    """Yield the previous artifact's sound scenes whose sources have not changed.

    They leave `pending`.
    """
    previous = job.workdir.status(TARGET)
    manifest, folder = previous.manifest, previous.folder
    if job.forced or manifest is None or folder is None:
        return
    if STAGES["preprocess"].changes(manifest.settings, job.settings).keys() - {"splits"}:
        return

    def sound(path: Path) -> bool:
        recorded = manifest.files[path.relative_to(folder).as_posix()]
        return path.is_file() and checksum(path) == recorded[1]

    if not sound(folder / INDEX_FILE):
        return
    index = json.loads((folder / INDEX_FILE).read_bytes())
    # A scene of `test` may lack labels. In any other split it is read again, and must have them.
    moved = set(index["splits"].get("test", ())) & {
        name for split, names in listing.splits.items() if split != "test" for name in names
    }
    for name, counts in index["counts"].items():
        if name in moved:
            continue
        path = scene_path(folder, name)
        if name in pending and manifest.sources.get(name) == stamps[name] and sound(path):
            del pending[name]
            yield name, (path.read_bytes(), counts, [])
