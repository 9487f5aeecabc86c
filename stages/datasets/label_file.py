"""Labels in a text file beside their cloud, one id a line, as Semantic3D has them."""

import warnings
from pathlib import Path

import numpy as np

from stages.clouds.fields import is_whole
from stages.runtime.errors import reading

MAX_BYTES_PER_LABEL = 100


def label_file(cloud: Path) -> Path:
    """Return where a cloud's labels would be."""
    return cloud.with_suffix(".labels")


def read_label_file(path: Path, cloud: Path, count: int) -> np.ndarray:
    """Return the (N,) ids of the `count` points of `cloud`."""
    remedy = f"It needs one line for each point of {cloud.name}."
    # NumPy warns of an empty file, which is refused below.
    with reading(path, "labels", remedy), warnings.catch_warnings(action="ignore"):
        if path.stat().st_size > MAX_BYTES_PER_LABEL * (count + 100):
            raise ValueError(f"it is far too large for {count:,} labels")
        ids = np.loadtxt(path, ndmin=2, encoding="utf-8-sig")
        if ids.shape != (count, 1):
            raise ValueError(
                f"it has {ids.size:,} labels on {len(ids):,} lines for {count:,} points"
            )
        if not is_whole(ids) or max(-ids.min(), ids.max()) >= 2**31:
            raise ValueError("it holds a number that is no label id")
    return ids[:, 0].astype(np.int32)
