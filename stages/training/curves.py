"""A network's losses: a short curve in its artifact, and a live log for TensorBoard."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stages.artifacts.files import write_bytes
from stages.artifacts.graph import FOLDERS
from stages.artifacts.job import Job
from stages.artifacts.workdir import Workdir

CURVE_FILE = "training.jsonl"
LOG_FOLDER = "tensorboard"
LOG_NAME = "events.out.tfevents"

Curve = list[dict[str, float]]


def write_curve(folder: Path, curve: Curve) -> None:
    write_bytes(folder / CURVE_FILE, "".join(f"{json.dumps(p)}\n" for p in curve).encode())


def read_curves(workdir: Workdir, stages: list[str]) -> dict[str, Curve]:
    """Of those stages that trained a network, by their artifact's name."""
    paths = {FOLDERS[stage]: workdir.require(stage) / CURVE_FILE for stage in stages}
    return {
        name: [json.loads(line) for line in path.read_text().splitlines()]
        for name, path in paths.items()
        if path.exists()
    }


@contextmanager
def live_log(job: Job | None, start: int) -> Iterator[Callable[[int, dict[str, float]], None]]:
    """Yield `record(step, values)`. It lies outside the artifact, whose bytes hold no times."""
    if job is None:
        yield lambda step, values: None
        return
    # Not SummaryWriter, whose thread would answer a full disk with a traceback.
    from tensorboard.compat.proto.event_pb2 import Event, SessionLog
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.record_writer import RecordWriter

    folder = job.workdir.path / LOG_FOLDER / job.target.folder
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in () if start else folder.glob(f"{LOG_NAME}.*"):
        earlier.unlink()
    with (folder / f"{LOG_NAME}.{time.time():.6f}").open("wb") as file:

        def write(**fields: Any) -> None:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
            file.flush()

        def record(step: int, values: dict[str, float]) -> None:
            scalars = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
            write(step=step, summary=Summary(value=scalars))

        write(file_version="brain.Event:2")
        # This tells TensorBoard to forget the steps that a killed run made after its last save.
        write(step=start + 1, session_log=SessionLog(status=SessionLog.START))
        yield record
