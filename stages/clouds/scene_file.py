"""A preprocessed scene as one zipped zarr file."""

from pathlib import Path

import numpy as np

from stages.clouds.cloud import NO_ID, Cloud
from stages.storage.arrays import pack_arrays, read_arrays


def pack_scene(cloud: Cloud) -> bytes:
    ids = np.full(len(cloud), NO_ID) if cloud.ids is None else cloud.ids
    return pack_arrays({"xyz": cloud.xyz, "ids": ids.astype(np.int32), **cloud.channels})


def read_scene_file(path: Path, remedy: str) -> Cloud:
    arrays = read_arrays(path, remedy)
    return Cloud(xyz=arrays.pop("xyz"), ids=arrays.pop("ids"), channels=arrays, name=str(path))
