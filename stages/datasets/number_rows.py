"""The small files of bare numbers that shape datasets are made of."""

import warnings
from pathlib import Path

import numpy as np

from stages.runtime.errors import reading

MAX_BYTES = 2**28


def read_rows(path: Path, widths: range, kind: str) -> np.ndarray:
    """Return a file's (N, width) numbers, which must all be finite."""
    with reading(path, kind), warnings.catch_warnings(action="ignore"):
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("it is past the limit of 256 MiB for one shape")
        rows = np.loadtxt(path, ndmin=2, encoding="utf-8-sig")
        if not rows.size:
            raise ValueError("it is empty")
        if rows.shape[1] not in widths:
            raise ValueError(f"its lines have {rows.shape[1]} numbers")
        if not np.isfinite(rows).all():
            raise ValueError(f"row {np.isfinite(rows).all(axis=1).argmin() + 1} is not finite")
    return rows


def read_points(path: Path) -> np.ndarray:
    return read_rows(path, range(3, 100), "one point a line")
