"""What `teach --train` adds to ten random clicks a class on a workdir's `val` scenes.

It runs the real commands, and scores both models with `evaluate --model` on those same scenes.

Usage: python benchmarks/longer_training.py WORKDIR [DRAWS]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import e3dpc, print_table
from plyfile import PlyData, PlyElement

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene
from stages.artifacts.workdir import Workdir
from stages.clouds.fields import CHANNEL_FIELDS
from stages.model.clicks_file import clicks_csv

CLICKS = 10


def main(folder: Path, path: str, draws: str = "3") -> None:
    workdir = Workdir(path)
    clouds = [read_scene(workdir, name) for name in SceneIndex.of(workdir).scenes("val")]
    for number, cloud in enumerate(clouds):
        names = [*"xyz", *(field for name in cloud.channels for field in CHANNEL_FIELDS[name])]
        columns = [
            column for values in (cloud.xyz, *cloud.channels.values()) for column in values.T
        ]
        vertices = PlyElement.describe(np.rec.fromarrays(columns, names=names), "vertex")
        PlyData([vertices]).write(folder / f"{number}.ply")
    classes, xyz = workdir.settings.classes, np.vstack([cloud.xyz for cloud in clouds])
    labels = np.concatenate([cloud.labels(classes) for cloud in clouds])
    scenes = np.repeat(range(len(clouds)), list(map(len, clouds)))
    results = {"Clicks alone": [], "With `--train`": []}
    for draw in range(int(draws)):
        rng, points, model = np.random.default_rng(draw), folder / "clicks.csv", folder / "m.e3dpc"
        rows = [
            row
            for label in np.unique(labels[labels >= 0])
            for row in rng.choice(np.flatnonzero(labels == label), CLICKS)
        ]
        points.write_bytes(
            clicks_csv((f"{scenes[n]}.ply", xyz[n], classes[labels[n]].name) for n in rows)
        )
        for scores, flags in zip(results.values(), ([], ["--train"]), strict=True):
            e3dpc("teach", "--points", points, "--out", model, "--force", *flags)
            scored = e3dpc("evaluate", "--workdir", path, "--model", model, "--json")
            scores.append(100 * json.loads(scored.out)["miou"])
    cells = [f"{np.mean(own):.1f} ± {np.std(own, ddof=1):.1f}" for own in results.values()]
    print_table(list(results), [cells])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
