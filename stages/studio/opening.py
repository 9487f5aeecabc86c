"""From the command's arguments to a studio that is ready to be served."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stages.artifacts.models import model_to_teach
from stages.clouds.formats import LAS_SUFFIXES, open_cloud
from stages.model.taught_model import TaughtModel
from stages.outputs.paths import find_inputs
from stages.predict import PredictOptions
from stages.runtime.device import pick_device
from stages.runtime.errors import InputError
from stages.storage.files import digest
from stages.studio.bases import Bases
from stages.studio.notebook import Notebook
from stages.studio.results import MODEL_FILE, Results
from stages.studio.scene import Scene, read_scenes
from stages.studio.session import Session

CLICKS_FILE = "clicks.csv"
MAX_POINTS, MAX_FILES = 100_000_000, 1000
TOO_MANY = (
    f"The studio opens up to {MAX_FILES:,} files and {MAX_POINTS:,} points. "
    "Teach on some of them, and give the saved model to `e3dpc predict`."
)


@contextmanager
def open_studio(
    patterns: list[str],
    model_path: Path | None,
    out: Path | None,
    points: Path | None,
    options: PredictOptions,
    device: str,
) -> Iterator[Session]:
    """Read the files and any earlier clicks. The session has yet to prepare the scenes."""
    out = out or Path(f"{_plain_stem(patterns[0])}-studio")
    inputs, errors = find_inputs(patterns, out)
    if errors:
        raise errors[0]
    _check_places(out, model_path, points := points or out / CLICKS_FILE, inputs)
    start = TaughtModel.of(model_to_teach(model_path, options.read, pick_device(device)))
    origin = digest([os.path.relpath(points, out), start.checkpoint().fingerprint()])
    scenes = _scenes(inputs, start, options)
    suited = start.suited_to(max((scene.part.cloud for scene in scenes), key=len))
    if suited.voxel_size != start.voxel_size and any(scene.part.scope.anchor for scene in scenes):
        # The parts of a large survey need the very margins that `predict` will give them.
        scenes.clear()
        scenes = _scenes(inputs, suited, options)
    bases = Bases(suited, inputs, out, options, device)
    notebook = Notebook(points, out, scenes)
    with notebook.locked():
        yield Session(
            bases, scenes, notebook, Results(inputs, out, PredictOptions(options.read), origin)
        )


def _scenes(inputs: list[Path], model: TaughtModel, options: PredictOptions) -> list[Scene]:
    scenes, points = [], 0
    for scene in read_scenes(inputs, model.card.reading(options.read), model.voxel_size):
        scenes.append(scene)
        if (points := points + sum(map(len, scene.cells))) > MAX_POINTS:
            raise InputError(TOO_MANY)
    return scenes


def _plain_stem(pattern: str) -> str:
    path = Path(pattern).resolve()
    return next((p.stem for p in (path, *path.parents) if p.exists()), "") or "scan"


def _check_places(out: Path, model_path: Path | None, points: Path, inputs: list[Path]) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file. Give a folder.")
    if points.is_dir() or points.resolve() in map(Path.resolve, inputs):
        raise InputError(
            f"--points {points} is a folder or a scan. Name a CSV file for the clicks."
        )
    if model_path and model_path.resolve() == (out / MODEL_FILE).resolve():
        raise InputError(
            f"--model {model_path} is what this studio saves, and has its clicks already. "
            "Give the model that it started from, or another --out."
        )
    stated = (open_cloud(path).count for path in inputs if path.suffix.lower() in LAS_SUFFIXES)
    if len(inputs) > MAX_FILES or sum(stated) > MAX_POINTS:
        raise InputError(TOO_MANY)
