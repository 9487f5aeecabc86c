"""A GPU against the same machine's CPUs: training, its scores, and the labels of one model.

Both devices run every stage with the same seed. Then each labels the held-out scenes, and a
generated room of a million points, with the model that the CPUs trained.

Usage: python benchmarks/devices.py WORKDIR_WITH_SCENES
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
from stages.metrics.wording import percent
from stages.runtime.device import pick_device

DEVICES = ("cpu", "cuda")


def main(folder: Path, scenes: str) -> None:
    workdir, large = Workdir(scenes), room(seed=100, density=10_000, size=(5, 4))
    index = SceneIndex.of(workdir)
    clouds = [read_scene(workdir, name) for name in index.scenes(index.usual_split)]
    columns, labels = [], []
    for device in DEVICES:
        flags = ["--workdir", folder / device, "--from", scenes, "--device", device]
        e3dpc("train-encoder", *flags, "--force")
        scores = json.loads(e3dpc("run", *flags, "--json").out)
        folders = (folder / device / Target(stage).folder for stage in SCENE_STAGES[1:-1])
        encoder, *later = (Manifest.read(own).seconds for own in folders)
        model = open_model(folder / DEVICES[0], pick_device(device))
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
