"""From the command's arguments to a studio that is ready to be served."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from stages.artifacts.models import default_viewer, model_to_teach
from stages.clouds.formats import LAS_SUFFIXES, open_cloud
from stages.config.class_list import read_classes
from stages.model.taught_model import TaughtModel
from stages.outputs.paths import find_inputs
from stages.predict import LOOKS_FOLDER, PredictOptions
from stages.runtime.errors import InputError
from stages.studio.notebook import Notebook
from stages.studio.results import LABELLED_FOLDER, MODEL_FILE, Results
from stages.studio.scene import read_scenes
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
    device: torch.device,
) -> Iterator[Session]:
    """Read the files and any earlier clicks. The session has yet to prepare the scenes."""
    out = out or Path(f"{_plain_stem(patterns[0])}-studio")
    inputs, errors = find_inputs(patterns, out)
    if errors:
        raise errors[0]
    _check_places(out, model_path, points := points or out / CLICKS_FILE, inputs)
    start = TaughtModel.of(model_to_teach(model_path, options.read, device))
    stores = (str(out / LABELLED_FOLDER / LOOKS_FOLDER),)
    viewer, reading = default_viewer(device), start.card.reading(options.read)
    scenes = []
    for scene in read_scenes(inputs, reading, start.voxel_size):
        scenes.append(scene)
        if sum(len(cell) for own in scenes for cell in own.cells) > MAX_POINTS:
            raise InputError(TOO_MANY)
    start = start.suited_to(scenes[0].part.cloud)

    def model_with(guessed: tuple[str, ...]) -> TaughtModel:
        model = start.with_classes(read_classes(guessed), viewer) if guessed else start
        looks = options.model.vision_model if model.card.has_vision else None
        return model.with_options(replace(options.model, vision_model=looks, stores=stores))

    notebook = Notebook(points, out, scenes)
    with notebook.locked():
        results = Results(
            inputs, out, replace(options, model=replace(options.model, vision_model=None))
        )
        yield Session(model_with, scenes, notebook, results)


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
