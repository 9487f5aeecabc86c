"""Labelling a generated 5 × 4 m room of 1 M points: the default model, sight, and `--preset paper`.

The default model is trained briefly on generated rooms, at the voxel size that dense scans get,
unless one is given. The paper's takes one step, since its time does not depend on its weights.
Labelling is the best of a few turns, with the models loaded, the points in memory, and no stored
looks. The vision model is downloaded.

Usage: python benchmarks/room.py [DEFAULT_MODEL]
"""

import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from measure import e3dpc, print_table, room
from plyfile import PlyData, PlyElement

from stages.artifacts.models import model_with_classes
from stages.config.layers import read_table
from stages.datasets.demo import write_demo
from stages.geometry.input_spec import FINEST_SCENE_VOXEL
from stages.runtime.allocator import keep_freed_memory
from stages.runtime.device import pick_device

POINTS = 1_000_000
TURNS = 3
DEFAULT = ["--preset", "quick", "--set", f"encoder.voxel_size={FINEST_SCENE_VOXEL}"]
ONE_STEP = [
    "encoder={steps: 1, crops_per_step: 1, points_per_step: 8192, bank_crops: 4}",
    *(f"{section}.steps=1" for section in ("decoder", "classifier", "calibration")),
    "synthesis.per_class=100",
]
STAGES = ("train-encoder", "train-decoder", "synthesize", "train-classifier", "calibrate")


def train(workdir: Path, dataset: Path, *flags: object) -> Path:
    e3dpc("preprocess", "--dataset", dataset, "--workdir", workdir, *flags)
    for stage in STAGES:
        e3dpc(stage, "--workdir", workdir)
    e3dpc("export", "--workdir", workdir, "--out", workdir / "model.e3dpc")
    return workdir / "model.e3dpc"


def paper_flags(folder: Path) -> list[object]:
    """With random word vectors, which cost the same time as real ones."""
    rng, flags = np.random.default_rng(0), ["--preset", "paper"]
    names = [entry.name for entry in read_table("demo").classes]
    for path in (folder / "first.txt", folder / "second.txt"):
        path.write_text("".join(f"{n} {' '.join(map(str, rng.normal(size=300)))}\n" for n in names))
        flags += ["--word-vectors", str(path)]
    return [*flags, *(word for assignment in ONE_STEP for word in ("--set", assignment))]


def main(folder: Path, default_model: str | None = None) -> None:
    keep_freed_memory()
    dataset = write_demo(folder / "rooms", {"train": 6, "val": 1}, density=1000)
    paths = {
        "default": Path(default_model or train(folder / "default", dataset, *DEFAULT)),
        "paper": train(folder / "paper", dataset, *paper_flags(folder)),
    }
    cloud = room(seed=100, density=12_000, size=(5, 4))
    cloud = cloud.take(np.sort(np.random.default_rng(0).choice(len(cloud), POINTS, replace=False)))
    columns = [*cloud.xyz.T.astype("f4"), *cloud.channels["color"].T]
    vertices = np.rec.fromarrays(columns, names="x,y,z,red,green,blue")
    PlyData([PlyElement.describe(vertices, "vertex")]).write(folder / "room.ply")

    choices = {
        "default": (paths["default"], None),
        "`--classes`, no model": (None, "demo"),
        "default and `--classes`": (paths["default"], "printer"),
        "paper": (paths["paper"], None),
    }
    device = pick_device("auto")
    models = {name: model_with_classes(*choice, device) for name, choice in choices.items()}
    times: dict[str, list[float]] = {name: [] for name in models}
    for name in list(models) * TURNS:
        times[name] += timeit.repeat(partial(models[name].predict, cloud), number=1, repeat=2)
    whole = {}
    for number, (name, (path, classes)) in enumerate(choices.items()):
        flags = [*(["--model", path] if path else []), *(["--classes", classes] if classes else [])]
        whole[name] = e3dpc("predict", folder / "room.ply", "--out", folder / str(number), *flags)
    rows = [
        [
            name,
            f"{min(times[name]) / min(times['default']):.1f}× ({min(times[name]):.2f} s)",
            f"{run.seconds / whole['default'].seconds:.1f}× ({run.seconds:.1f} s)",
            f"{run.gibibytes:.2f} GiB",
        ]
        for name, run in whole.items()
    ]
    print_table(["Model", "Labelling", "`e3dpc predict`", "Its peak memory"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
