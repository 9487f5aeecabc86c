"""How far a model's labels change when a scene is moved, shuffled, tiled, sloped or in feet.

Usage: python benchmarks/invariance.py WORKDIR [SPLIT]
"""

import sys
from dataclasses import replace

import numpy as np

from stages.artifacts.models import workdir_model
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene
from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import Cloud
from stages.metrics.tally import Tally
from stages.model.protocol import Model, ModelOptions
from stages.runtime.device import pick_device

FOOT = 0.3048


def variants(model: Model, cloud: Cloud) -> dict[str, np.ndarray]:
    xyz = cloud.xyz.astype(np.float64)
    order = np.random.default_rng(0).permutation(len(cloud))
    tiled = model.with_options(ModelOptions(tile_voxels=5000))
    slope = np.outer(xyz[:, 0] - xyz[:, 0].min(), [0, 0, 0.15])
    return {
        "as it is": model.predict(cloud).points,
        "moved": model.predict(
            replace(cloud, xyz=xyz + np.array([770_000, 6_277_000, 300]))
        ).points,
        "shuffled": model.predict(cloud.take(order)).points[np.argsort(order)],
        "in tiles of 5,000 voxels": tiled.predict(cloud).points,
        "in hundredths of a foot": model.predict(
            replace(cloud, xyz=(xyz / FOOT).round(2) * FOOT)
        ).points,
        "on a 15% slope": model.predict(replace(cloud, xyz=xyz + slope)).points,
    }


def main(path: str, split: str = "val") -> None:
    workdir = Workdir(path)
    model = workdir_model(workdir, pick_device("auto"))
    tallies: dict[str, Tally] = {}
    agreement: dict[str, list[float]] = {}
    for name in SceneIndex.of(workdir).scenes(split):
        cloud = read_scene(workdir, name)
        results = variants(model, cloud)
        for variant, predictions in results.items():
            tally = tallies.setdefault(variant, Tally(model.card.names, model.card.seen_count))
            tally.add(cloud.labels(workdir.settings.classes), predictions)
            same = predictions["label"] == results["as it is"]["label"]
            agreement.setdefault(variant, []).append(100 * same.mean())
    print("| Scene | Labels unchanged, worst scene | mIoU |\n|---|---|---|")
    for variant, tally in tallies.items():
        print(
            f"| {variant} | {min(agreement[variant]):.2f}% | {100 * tally.metrics()['miou']:.1f} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
