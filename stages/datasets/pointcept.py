"""Pointcept's preprocessed folders: one .npy file per attribute per scene."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from stages.clouds.cloud import NO_ID, Cloud
from stages.datasets.listing import SceneSource
from stages.runtime.errors import InputError, reading


def is_scene(folder: Path) -> bool:
    return (folder / "coord.npy").is_file()


def scene(folder: Path, label_file: str | None, ids: Sequence[int]) -> SceneSource:
    """Return the source of one scene.

    `ids` gives the dataset's own id for each of Pointcept's labels.
    """
    names = ["coord.npy", "color.npy", *filter(None, [label_file])]
    files = tuple(folder / name for name in names if (folder / name).exists())
    return SceneSource(files, partial(_read, folder, label_file, ids))


def _read(folder: Path, label_file: str | None, ids: Sequence[int], notes: list[str]) -> Cloud:
    xyz = _load(folder / "coord.npy", 3)
    channels = {}
    if (folder / "color.npy").exists():
        channels["color"] = _load(folder / "color.npy", 3, len(xyz))
    if label_file is None:
        return Cloud(xyz, channels)
    labels = _load(folder / label_file, 1, len(xyz))[:, 0].astype(int)
    if ((labels < -1) | (labels >= len(ids))).any():
        raise InputError(f"{folder / label_file} has labels outside -1 to {len(ids) - 1}.")
    return Cloud(xyz, channels, np.array([*ids, NO_ID])[labels])


def _load(path: Path, width: int, rows: int | None = None) -> np.ndarray:
    with reading(path, "a NumPy array"):
        values = np.array(np.load(path, mmap_mode="r"))
        if values.size != (len(values) if rows is None else rows) * width:
            raise ValueError(f"its shape is {values.shape}, not ({rows or 'N'}, {width})")
    return values.reshape(-1, width)
