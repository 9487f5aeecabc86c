"""Whether clicks on wrongly labelled points take, and what they do to the rest of the scene.

The model is taught ten random wrong points of one scene at a time, with their true classes.

Usage: python benchmarks/corrections.py WORKDIR...
"""

import logging
import sys

import numpy as np
from measure import print_table
from robustness import miou
from scipy.spatial import KDTree

import e3dpc
from stages.artifacts.models import open_model
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene
from stages.artifacts.workdir import Workdir
from stages.runtime.device import pick_device

CLICKS, NEAR_VOXELS, MOST_SCENES = 10, 5, 9


def measure(path: str) -> list[str]:
    workdir, model = Workdir(path), e3dpc.load(path)
    voxel_size = open_model(workdir.path, pick_device("cpu")).backbone.spec.voxel_size
    label_of = np.vectorize({id_: label for label, id_ in enumerate(model.classes)}.get)
    names, figures = SceneIndex.of(workdir).scenes("val"), []
    for name in names[:: (len(names) - 1) // MOST_SCENES + 1]:
        cloud = read_scene(workdir, name)
        xyz, truth = cloud.xyz, cloud.labels(workdir.settings.classes).astype(int)
        before = label_of(model.predict(xyz, **cloud.channels).label)
        rows = np.random.default_rng(0).choice(
            np.flatnonzero((before != truth) & (truth >= 0)), CLICKS, replace=False
        )
        clicks = {n: rows[truth[rows] == label] for label, n in enumerate(model.classes.values())}
        taught = model.teach(xyz, clicks, **cloud.channels)
        after = label_of(taught.predict(xyz, **cloud.channels).label)
        near = np.concatenate(KDTree(xyz).query_ball_point(xyz[rows], NEAR_VOXELS * voxel_size))
        near = near[truth[near] >= 0]
        pairs = [(after, rows), (before, near), (after, near)]
        shares = [100 * (labels[some] == truth[some]).mean() for labels, some in pairs]
        figures.append([*shares, miou(truth, after) - miou(truth, before)])
    taken, near_before, near_after, change = np.mean(figures, axis=0)
    counted = f"{taken:.0f}% of {CLICKS * len(figures)}"
    return [path, counted, f"{near_before:.0f}% → {near_after:.0f}%", f"{change:+.1f}"]


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    header = ["Model", "Clicks that take", "Right within 5 voxels", "Change in the scene's mIoU"]
    print_table(header, [measure(path) for path in sys.argv[1:]])
