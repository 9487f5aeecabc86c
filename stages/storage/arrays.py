"""Named arrays as one zipped zarr (format 3) group. Cluster quotas count files too."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stages.runtime.errors import reading
from stages.storage.files import write_bytes

SUFFIX = ".zarr.zip"
CHUNK_BYTES = 2**23


def pack_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Return arrays as the bytes of one file.

    Equal arrays give equal bytes, which fingerprints rely on.
    """
    import zarr  # Labelling with an exported model does without it, and starts sooner.
    from zarr.codecs import BloscCodec

    entries: dict[str, Any] = {}
    group = zarr.create_group(zarr.storage.MemoryStore(entries), zarr_format=3)
    for name, values in arrays.items():
        rows = min(len(values), CHUNK_BYTES // max(values[:1].nbytes, 1))
        chunks = tuple(max(size, 1) for size in (rows, *values.shape[1:]))
        codec = BloscCodec(cname="lz4", shuffle="shuffle")
        # Otherwise zarr compares every chunk with its fill value, which costs more than packing it.
        config: Any = {"write_empty_chunks": True, "order": "C"}
        group.create_array(name, data=values, chunks=chunks, compressors=codec, config=config)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for key in sorted(entries):
            archive.writestr(zipfile.ZipInfo(key), entries[key].to_bytes())
    return packed.getvalue()


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    write_bytes(path, pack_arrays(arrays))


def read_arrays(path: Path, remedy: str) -> dict[str, np.ndarray]:
    import zarr

    with reading(path, "zarr", remedy):
        store = zarr.storage.ZipStore(path, mode="r")
        arrays = dict(zarr.open_group(store, mode="r", zarr_format=3).arrays())
        with store:
            return {name: np.asarray(arrays[name][...]) for name in sorted(arrays)}
