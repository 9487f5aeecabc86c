"""The scores of `predict --classes`, with no model, on the labelled scenes of a dataset.

The classes are those of the dataset's table. The workdir needs only `preprocess`.

Usage: python benchmarks/sight.py WORKDIR SPLIT...
"""

import sys
import time

import numpy as np
from measure import print_table

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene
from stages.artifacts.workdir import Workdir
from stages.config.sections import DEFAULT_VISION_MODEL
from stages.metrics.iou import confusion_iou
from stages.model.sight_model import SightModel
from stages.runtime.device import pick_device
from stages.vision.siglip import VisionModel
from stages.vision.viewer import Viewer


def main(path: str, *splits: str) -> None:
    workdir = Workdir(path)
    classes, index = workdir.settings.classes, SceneIndex.of(workdir)
    model, count = (
        SightModel.of(classes, Viewer(VisionModel(DEFAULT_VISION_MODEL, pick_device("auto")))),
        len(classes) + 1,
    )
    confusion, seconds = np.zeros(count * count, int), []
    for name in [name for split in splits for name in index.scenes(split)]:
        cloud, started = read_scene(workdir, name), time.perf_counter()
        labels = model.predict(cloud).points["label"] % count  # "None" counts as wrong.
        seconds.append(time.perf_counter() - started)
        truth = cloud.labels(classes).astype(int)
        confusion += np.bincount((truth * count + labels)[truth >= 0], minlength=count * count)
    matrix = confusion.reshape(count, count)
    present = np.flatnonzero(matrix.sum(axis=1))
    iou = 100 * np.array(confusion_iou(matrix), float)[present]
    each = ", ".join(f"{classes[k].name} {v:.0f}" for k, v in zip(present, iou, strict=True))
    row = [str(len(seconds)), f"{iou.mean():.1f}", each, f"{np.median(seconds):.1f} s"]
    print_table(["Scenes", "mIoU", "IoU", "Median time"], [row])


if __name__ == "__main__":
    main(*sys.argv[1:])
