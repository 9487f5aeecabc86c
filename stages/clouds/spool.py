"""A cloud of any size in bounded memory: its arrays are mapped from temporary files."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK


def scratch_array(shape: tuple[int, ...], dtype: np.dtype, folder: Path | None) -> np.ndarray:
    if shape[0] <= CHUNK:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile(dir=folder) as file:
        # Written out, not left sparse: a full disk must be an error here, not a crash later.
        for start in range(0, shape[0], CHUNK):
            file.write(np.zeros((min(CHUNK, shape[0] - start), *shape[1:]), dtype).data)
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))


def spooled(parts: Iterable[Cloud], count: int, folder: Path | None) -> Cloud:
    """Return chunks of at most `count` points in all as one cloud. Its temporary files have no
    names, and vanish with the arrays."""
    if count <= CHUNK:
        listed = list(parts)
        return listed[0] if len(listed) == 1 else Cloud.joined(listed)
    with ExitStack() as stack:
        stores: dict[str, IO[bytes]] = {}
        for part in parts:
            arrays = {"xyz": part.xyz, **part.channels}
            for name, values in arrays.items():
                if name not in stores:
                    stores[name] = stack.enter_context(tempfile.TemporaryFile(dir=folder))
                stores[name].write(values.data)
                stores[name].flush()
        mapped = {
            name: np.asarray(np.memmap(stores[name], values.dtype, "r")).reshape(
                -1, values.shape[1]
            )
            for name, values in arrays.items()
        }
    return replace(part, xyz=mapped.pop("xyz"), channels=mapped)
