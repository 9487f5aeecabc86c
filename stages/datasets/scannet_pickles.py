"""PointNet++'s ScanNet: per file, a pickled list of xyz arrays, then one of label arrays."""

import pickle
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from stages.clouds.cloud import Cloud
from stages.datasets.listing import Listing, SceneSource
from stages.runtime.errors import InputError, reading
from stages.storage.files import stamp

# Its "test" file holds the official validation scans.
FILES = {"train": "scannet_train.pickle", "val": "scannet_test.pickle"}
NAMES_FROM_1 = (
    "wall,floor,chair,table,desk,bed,bookshelf,sofa,sink,bathtub,toilet,curtain,counter,door,"
    "window,shower curtain,refrigerator,picture,cabinet,otherfurniture"
)
ALLOWED = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.numeric", "_frombuffer"),
    ("_codecs", "encode"),  # How Python 3 writes bytes in Python 2's protocols.
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if (module, name) not in ALLOWED:
            raise pickle.UnpicklingError(f"it holds {module}.{name}, and only arrays are allowed")
        return super().find_class(module, name)


def present(root: Path) -> bool:
    return any((root / name).is_file() for name in FILES.values())


def list_scenes(root: Path, ids: dict[str, int]) -> Listing:
    nyu40 = np.array([0, *(ids[name] for name in NAMES_FROM_1.split(","))])
    scenes, splits = {}, {}
    for split, file_name in FILES.items():
        path = root / file_name
        if path.is_file():
            splits[split] = [f"{split}/{number:04}" for number in range(_count(path, stamp(path)))]
            for number, name in enumerate(splits[split]):
                scenes[name] = SceneSource((path,), partial(_read, path, number, nyu40))
    # Each worker would have to hold the whole file.
    return Listing(scenes, splits, parallel=False)


@lru_cache
def _count(path: Path, version: tuple[int, int]) -> int:
    return len(_load(path, version))


@lru_cache(maxsize=1)
def _load(path: Path, version: tuple[int, int]) -> list[tuple[Any, Any]]:
    with reading(path, "PointNet++'s pickles", "Download it again."), path.open("rb") as file:
        points, labels = (_ArrayUnpickler(file, encoding="latin1").load() for _ in range(2))
        return list(zip(points, labels, strict=True))


def _read(path: Path, number: int, nyu40: np.ndarray, notes: list[str]) -> Cloud:
    xyz, labels = map(np.asarray, _load(path, stamp(path))[number])
    if xyz.shape != (labels.size, 3) or not np.isin(labels, range(len(nyu40))).all():
        raise InputError(f"{path}: scan {number} is not N×3 points with N labels from 0 to 20.")
    return Cloud(xyz, {}, nyu40[labels.ravel().astype(int)])
