"""A network's losses: a short curve in its artifact, and a live log for TensorBoard."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stages.artifacts.files import write_bytes
from stages.artifacts.graph import FOLDERS
from stages.artifacts.job import Job
from stages.artifacts.workdir import Workdir

CURVE_FILE = "training.jsonl"
LOG_FOLDER = "tensorboard"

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
    from torch.utils.tensorboard import SummaryWriter  # Slow to import, and `predict` needs none.

    folder = job.workdir.path / LOG_FOLDER / job.target.folder
    for earlier in () if start else folder.glob("events.out.tfevents.*"):
        earlier.unlink()
    with SummaryWriter(folder, purge_step=start + 1 if start else None, flush_secs=10) as writer:

        def record(step: int, values: dict[str, float]) -> None:
            for name, value in values.items():
                writer.add_scalar(name, value, step)

        yield record
