"""What moving a scene, or damaging it as real scans are, does to a model's score.

Each scene is labelled as it is and under each change, and scored on its own points. A change that
only shifts the voxel grid shows how far a score moves by chance.

Usage: python benchmarks/robustness.py WORKDIR [SPLIT]
"""

import logging
import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from measure import print_table

import e3dpc
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene
from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import Cloud
from stages.metrics.iou import confusion_iou, mean_present

FOOT = 0.3048
MAP = np.array([770_000, 6_277_000, 300])
ROOM_HEIGHT = 6
"""Scenes that are lower than this many metres also get the damages of rooms."""

Case = tuple[str, dict[str, object]]
"""A name, and the arguments of `predict`. The scene's own points come first."""


def cases(cloud: Cloud, other: Cloud) -> Iterator[Case]:
    rng, xyz = np.random.default_rng(0), cloud.xyz.astype(np.float64)
    low, high = xyz.min(axis=0), xyz.max(axis=0)
    east, _, up = np.eye(3)
    is_room = high[2] - low[2] < ROOM_HEIGHT

    def case(points: np.ndarray = xyz, **more: object) -> dict[str, object]:
        return {"xyz": points, **cloud.channels, **more}

    def plus(added: np.ndarray, like: Cloud = cloud) -> dict[str, object]:
        rows = np.arange(len(added)) % len(like)
        channels = {k: np.vstack([v, like.channels[k][rows]]) for k, v in cloud.channels.items()}
        return case(np.vstack([xyz, added]), **channels)

    def scattered(count: int, bottom: float, top: float) -> np.ndarray:
        return rng.uniform([*low[:2], bottom], [*high[:2], top], (count, 3))

    yield "as it is", case()
    yield "moved far away", case(xyz + MAP)
    yield "in tiles of 5,000 voxels", case(tile_voxels=5000)
    yield (
        "turned by 1°",
        case(
            xyz
            + np.outer(xyz[:, 1] - low[1], [0.0175, 0, 0])
            - np.outer(xyz[:, 0] - low[0], [0, 0.0175, 0])
        ),
    )
    yield "on a 15% slope", case(xyz + np.outer(xyz[:, 0] - low[0], [0, 0, 0.15]))
    reach = 2 if is_room else 30
    yield "100 points under it", plus(scattered(100, low[2] - reach, low[2]))
    yield "100 points over it", plus(scattered(100, high[2], high[2] + reach))
    if is_room:
        mirrored = xyz[(xyz[:, 2] < low[2] + 1.2) & (xyz[:, 2] > low[2] + 0.1)][::3]
        yield "mirrored in its floor", plus(mirrored * [1, 1, -1] + [0, 0, 2 * low[2]])
        street = scattered(5000, low[2] - 6, low[2] - 6) + (high[0] - low[0] + 1) * east
        yield "a street through a window", plus(street)
        storey = other.xyz - other.xyz.min(axis=0) + low
        yield "under another room", plus(storey + (high[2] - low[2] + 0.2) * up, other)
        yield "over another room", plus(storey - (np.ptp(storey[:, 2]) + 0.2) * up, other)
    else:
        yield "on a 60% slope", case(xyz + np.outer(xyz[:, 0] - low[0], [0, 0, 0.6]))
    for name, values in cloud.channels.items():
        odd = values.astype(np.float64)
        odd[0] = 1000 * odd.max()
        if name != "returns":
            yield f"one wild {name}", case(**{name: odd})
    lying = xyz[:, [0, 2, 1]] * [1, 1, -1]
    yield "y up", case(lying)
    yield "y up, stated", case(lying, up="+y")
    yield "in feet", case(xyz / FOOT)
    yield "in feet, stated", case(xyz / FOOT, units="ft")
    yield "z alone in feet", case(xyz / [1, 1, FOOT])
    yield "map coordinates in float32", case((xyz - low + MAP).astype(np.float32))


def miou(truth: np.ndarray, labels: np.ndarray) -> float:
    count = max(truth.max(), labels.max()) + 1
    pairs = (truth * count + labels)[truth >= 0]
    confusion = np.bincount(pairs, minlength=count * count).reshape(count, count)
    return 100 * (mean_present(confusion_iou(confusion)) or 0)


def main(path: str, split: str = "val") -> None:
    logging.disable(logging.WARNING)
    workdir, model = Workdir(path), e3dpc.load(path)
    clouds = [read_scene(workdir, name) for name in SceneIndex.of(workdir).scenes(split)]
    label_of = {id_: label for label, id_ in enumerate(model.classes)}
    changes: dict[str, list[float]] = defaultdict(list)
    for cloud, other in zip(clouds, [*clouds[1:], clouds[0]], strict=True):
        truth, scores = cloud.labels(workdir.settings.classes).astype(int), {}
        for name, arguments in cases(cloud, other):
            try:
                ids = model.predict(**arguments).label[: len(cloud)]
                scores[name] = miou(truth, np.vectorize(label_of.get)(ids))
            except e3dpc.InputError:
                scores[name] = np.nan
            changes[name].append(scores[name] - scores["as it is"])
    rows = []
    for name, values in changes.items():
        labelled = [value for value in values if not np.isnan(value)]
        figures = [f"{f(labelled):+.1f}" if labelled else "" for f in (np.mean, np.min)]
        rows.append([name, f"{len(values) - len(labelled)} of {len(values)}", *figures])
    print_table(["Scene", "Refused", "Mean change in mIoU", "Worst"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
