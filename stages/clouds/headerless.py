"""Formats with little or no header: text clouds, NumPy arrays and KITTI scans."""

from pathlib import Path

import numpy as np

from stages.clouds.fields import Fields
from stages.clouds.source import CloudFile
from stages.runtime.progress import log

MAX_TEXT_BYTES = 2**33
COLOR = ("red", "green", "blue")


def open_text(path: Path) -> CloudFile:
    from stages.clouds.text_table import read_text_table  # pandas is slow to import.

    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError("it is past the limit of 8 GiB for text. Convert it to LAZ")
    table = read_text_table(path)
    counts = [int(line) for line in table.preamble if line.strip().isdigit()]
    if counts and path.suffix.lower() == ".pts" and counts[-1] > len(table.rows):
        raise ValueError(
            f"its first line claims {counts[-1]:,} points but it has {len(table.rows):,}, "
            "so it is truncated"
        )
    fields = {name: _narrowed(column.to_numpy()) for name, column in table.rows.items()}
    fields |= {axis: fields[axis].astype(float) for axis in "xyz" if axis in fields}
    if not table.has_header:
        fields = _named_by_convention(path, list(fields.values()))
    return CloudFile.of_fields(path, fields)


def open_npy(path: Path) -> CloudFile:
    array = np.asarray(np.load(path, mmap_mode="r"))
    if array.dtype.names and array.ndim == 1:
        return CloudFile.of_fields(path, {name: array[name] for name in array.dtype.names})
    if array.ndim != 2 or not 3 <= array.shape[1] <= 100:
        raise ValueError(f"its shape is {array.shape}, not one row of x, y, z... for each point")
    return CloudFile.of_fields(path, _named_by_convention(path, list(array.T)))


def open_kitti(path: Path) -> CloudFile:
    if path.stat().st_size % 16:
        raise ValueError("its size is not a multiple of 16 bytes, so it is truncated or not a scan")
    columns = np.fromfile(path, "<f4").reshape(-1, 4).T
    fields = dict(zip(("x", "y", "z", "intensity"), columns, strict=True))
    return CloudFile.of_fields(path, fields, (1.0, 1.0))


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Return whole numbers as integers, however they were written."""
    return values.astype(np.int64) if _whole(values, -(2**53), 2**53) else values


def _whole(values: np.ndarray, low: int, high: int) -> bool:
    numeric = values.dtype.kind in "iuf"
    return numeric and bool(((values >= low) & (values <= high) & (values % 1 == 0)).all())


def _named_by_convention(path: Path, columns: list[np.ndarray]) -> Fields:
    """Name the columns x, y and z, and then any intensity and colour.

    Other columns keep a number.
    """
    names = ["x", "y", "z", *(f"field_{place + 1}" for place in range(3, len(columns)))]
    starts = [s for s in range(3, len(columns) - 2) if _is_color(columns[s : s + 3])]
    if len(columns) == 7 and 4 in starts and (path.suffix.lower() == ".pts" or starts == [4]):
        names[3:] = ["intensity", *COLOR]
    elif len(columns) == 4:
        names[3] = "intensity"
    elif starts:
        # Colour comes first unless the values show that the last triple is the likelier one.
        start = max(starts[:2], key=lambda s: _likeness(columns[s : s + 3]))
        names[start : start + 3] = COLOR
        if len(starts) > 1:
            log.warning(
                "%s has no header; columns %d-%d were taken for red, green and blue. "
                "If that is wrong, add a header line.",
                path,
                start + 1,
                start + 3,
            )
    return dict(zip(names, columns, strict=True))


def _is_color(columns: list[np.ndarray]) -> bool:
    if all(_whole(column, 0, 65535) for column in columns):
        return True
    if any(column.dtype.kind not in "iuf" for column in columns):
        return False
    triples = np.column_stack(columns)
    is_normal = np.allclose(np.linalg.norm(triples, axis=1), 1, atol=0.02)
    return bool(((triples >= 0) & (triples <= 1)).all()) and not is_normal


def _likeness(columns: list[np.ndarray]) -> float:
    """Return how alike three columns are, as the parts of a colour tend to be."""
    return -float(np.column_stack(columns).std(axis=1).mean())
