"""Reading and writing preprocessed scenes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stages.artifacts.arrays import SUFFIX, pack_arrays, read_arrays
from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import NO_ID, Cloud
from stages.config.dataset_file import ClassEntry


def scene_path(folder: Path, name: str) -> Path:
    return folder / f"{name}{SUFFIX}"


def pack_scene(cloud: Cloud) -> bytes:
    ids = np.full(len(cloud), NO_ID) if cloud.ids is None else cloud.ids
    return pack_arrays({"xyz": cloud.xyz, "ids": ids.astype(np.int32), **cloud.channels})


def read_scene(workdir: Workdir, name: str) -> Cloud:
    path = scene_path(workdir.require("preprocess"), name)
    return read_scene_file(path, workdir.remedy("preprocess"))


def read_scene_file(path: Path, remedy: str) -> Cloud:
    arrays = read_arrays(path, remedy)
    return Cloud(xyz=arrays.pop("xyz"), ids=arrays.pop("ids"), channels=arrays)


def labels_of(cloud: Cloud, classes: Sequence[ClassEntry]) -> np.ndarray:
    """(N,) each point's position in `classes`, or -1."""
    labels = np.full(len(cloud), -1, np.int16)
    if cloud.ids is not None:
        for label, entry in enumerate(classes):
            labels[np.isin(cloud.ids, entry.ids)] = label
    return labels
