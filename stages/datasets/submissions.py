"""The archives that the benchmarks' servers take."""

from collections.abc import Callable
from pathlib import PurePosixPath
from zipfile import ZipFile

import numpy as np


def _scannet(archive: ZipFile, scene: str, ids: np.ndarray) -> None:
    archive.writestr(f"{scene}.txt", "".join(f"{id_}\n" for id_ in ids.clip(0).tolist()))


def _semantickitti(archive: ZipFile, scene: str, ids: np.ndarray) -> None:
    sequence, frame = scene.split("/")
    path = PurePosixPath("sequences", sequence, "predictions", f"{frame}.label")
    # The official validator demands an entry for every folder.
    for folder in reversed(path.parents[:-1]):
        if f"{folder}/" not in archive.NameToInfo:
            archive.mkdir(str(folder), 0o755)
    archive.writestr(str(path), kitti_labels(ids))


def kitti_labels(ids: np.ndarray) -> bytes:
    """Return the bytes of a `.label` file, in which 0 means unlabelled."""
    return ids.clip(0).astype("<u4").tobytes()


SUBMISSIONS: dict[str, Callable[[ZipFile, str, np.ndarray], None]] = {
    "scannet": _scannet,
    "semantickitti": _semantickitti,
}
