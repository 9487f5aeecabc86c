"""Changing the points that training may not know, to see whether any weight follows."""

import shutil
from pathlib import Path

import numpy as np

from tests.helpers import TINY, color_of, e3dpc, read_ply, weights, write_room, xyz_of

SOFA, WINDOW, UNLISTED = 9, 10, 77


def moved(xyz, color, ids, hidden):
    xyz[hidden] = xyz[hidden] * 3 - 40
    return xyz, color, ids


def recoloured(xyz, color, ids, hidden):
    color[hidden] = 255 - color[hidden]
    return xyz, color, ids


def relabelled(xyz, color, ids, hidden):
    ids[hidden] = np.random.default_rng(0).choice([SOFA, WINDOW, UNLISTED], hidden.sum())
    return xyz, color, ids


def deleted(xyz, color, ids, hidden):
    return xyz[~hidden], color[~hidden], ids[~hidden]


def all_three(xyz, color, ids, hidden):
    return relabelled(*recoloured(*moved(xyz, color, ids, hidden), hidden), hidden)


def unchanged(xyz, color, ids, hidden):
    return xyz, color, ids


def weights_after(change, dataset, *flags, split="train"):
    data = shutil.copytree(dataset.parent, Path(change.__name__))
    for path in data.glob(f"{split}/*.ply"):
        vertices = read_ply(path)
        ids = vertices["class"].astype(int)
        write_room(path, *change(xyz_of(vertices), color_of(vertices), ids, ids >= SOFA))
    e3dpc("run", "--dataset", data / "demo.yaml", "--workdir", data / "run", *TINY, *flags)
    found = weights(data / "run")
    assert len(found) == 4 + ("--vision" in flags)
    return found
