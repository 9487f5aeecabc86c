"""A GPU against the same machine's CPUs: training, its scores, and the labels of one model.

Both devices run every stage with the same seed. Then each labels the held-out scenes, and a
generated room of a million points, with the model that the CPUs trained.

Usage: python benchmarks/devices.py WORKDIR_WITH_ROOMS
"""

import json
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from measure import e3dpc, print_table, room

from stages.artifacts.manifest import Manifest
from stages.artifacts.models import open_model
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene
from stages.artifacts.stage import SCENE_STAGES, Target
from stages.artifacts.workdir import Workdir
from stages.config.layers import Request
from stages.metrics.wording import percent
from stages.runtime.device import pick_device

DEVICES = ("cpu", "cuda")


def with_only_scenes(workdir: Workdir, path: Path) -> Path:
    """Make a workdir with another's settings and scenes. Under `--from`, it would also borrow the
    stages that are to be timed."""
    bare = workdir.variant(path, Request())
    bare.lenders = []
    bare.remember()
    (path / Target("preprocess").folder).symlink_to(workdir.require("preprocess").resolve())
    return path


def main(folder: Path, scenes: str) -> None:
    devices = {name: pick_device(name) for name in DEVICES}  # Without a GPU, nothing should train.
    workdir, large = Workdir(scenes), room(seed=100, density=10_000, size=(5, 4))
    index = SceneIndex.of(workdir)
    clouds = [read_scene(workdir, scene) for scene in index.scenes(index.usual_split)]
    columns, labels = [], []
    for name, device in devices.items():
        flags = ["--workdir", with_only_scenes(workdir, folder / name), "--device", name]
        scores = json.loads(e3dpc("run", *flags, "--json").out)
        folders = (folder / name / Target(stage).folder for stage in SCENE_STAGES[1:-1])
        encoder, *later = (Manifest.read(own).seconds for own in folders)
        model = open_model(folder / DEVICES[0], device)
        labels.append(np.concatenate([model.predict(cloud).points["label"] for cloud in clouds]))
        seconds = min(timeit.repeat(partial(model.predict, large), number=1, repeat=5))
        columns.append(
            {
                "`train-encoder`": f"{encoder:.1f} s",
                "The four stages after it": f"{sum(later):.1f} s",
                "Seen mIoU / HmIoU": f"{percent(scores['seen_miou'])} / {percent(scores['hmiou'])}",
                f"Labelling {len(large):,} points in memory": f"{seconds:.2f} s",
                "Labels that equal the CPUs'": f"{100 * (labels[-1] == labels[0]).mean():.3f}%",
            }
        )
    print_table(["", *DEVICES], ([row, *(own[row] for own in columns)] for row in columns[0]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
