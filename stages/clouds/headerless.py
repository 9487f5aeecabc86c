"""Formats with little or no header: text clouds, NumPy arrays and rows of float32."""

from pathlib import Path

import numpy as np

from stages.clouds.columns import Columns, UnnamedColumnsError, conventional_names, example_names
from stages.clouds.fields import Fields, axis_units, find_field, unit_in_name
from stages.clouds.row_width import holds_doubles, row_width
from stages.clouds.source import CloudFile, check_claim
from stages.clouds.stated_units import stated_metres
from stages.runtime.errors import InputError

MAX_TEXT_BYTES = 2**36
"""Over twice the largest scan of Semantic3D."""
KITTI = ("x", "y", "z", "intensity")
NUSCENES = (*KITTI, "ring")


def open_text(path: Path, columns: Columns) -> CloudFile:
    from stages.clouds.text_table import read_text_table  # pandas is slow to import.

    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is past the limit of 64 GiB for text. Convert it to LAZ.")
    table = read_text_table(path, columns)
    fields, count = table.fields, len(table.fields[table.layout.names[0]])
    claims = [int(line) for line in table.layout.preamble if line.strip().isdecimal()]
    if claims and path.suffix.lower() == ".pts" and claims[-1] > count:
        raise ValueError(
            f"its first line claims {claims[-1]:,} points but it has {count:,}, so it is truncated"
        )
    if not table.layout.is_named:
        values = list(fields.values())
        fields = dict(zip(conventional_names(path, values), values, strict=True))
    return CloudFile.of_fields(path, _with_bare_axes(fields), table.layout.stated_metres)


def open_npy(path: Path, columns: Columns) -> CloudFile:
    array = np.asarray(np.load(path, mmap_mode="r"))
    if array.dtype.names and array.ndim == 1:
        return _named_file(path, {name: array[name] for name in array.dtype.names})
    if array.ndim != 2 or not 3 <= array.shape[1] <= 100:
        raise ValueError(f"its shape is {array.shape}, not one row of x, y, z... for each point")
    values = list(array.T)
    names = columns.fitted(path, len(values)) if columns.names else conventional_names(path, values)
    return _named_file(path, dict(zip(names, values, strict=True)))


def open_bin(path: Path, columns: Columns) -> CloudFile:
    size = path.stat().st_size
    check_claim(size // (4 * max(len(columns.names), len(NUSCENES))), size)
    values = np.fromfile(path, "<f4")
    if holds_doubles(values):
        raise InputError(
            f"{path} seems to hold float64, but a .bin file is read as float32. "
            "Save it as .npy, which states its type and its shape."
        )
    usual = NUSCENES if path.name.lower().endswith(".pcd.bin") else KITTI
    widths = columns.widths if columns.names else (len(usual),)
    expected = next((width for width in widths if size % (4 * width) == 0), widths[0])
    width = row_width(values, expected, is_stated=bool(columns.names))
    if size % (4 * width):
        raise UnnamedColumnsError(
            path,
            f"its {size:,} bytes are no whole number of rows of {width} float32 values, so it is "
            "truncated or has other columns",
            NUSCENES,
        )
    if not columns.names and width not in (len(usual), len(KITTI)):
        raise UnnamedColumnsError(
            path,
            f"it seems to have {width} columns of float32, not {len(usual)} ({' '.join(usual)})",
            example_names("xyz", width),
        )
    names = columns.fitted(path, width) if columns.names else usual[:width]
    return _named_file(path, dict(zip(names, values.reshape(-1, width).T, strict=True)))


def _named_file(path: Path, fields: Fields) -> CloudFile:
    return CloudFile.of_fields(path, _with_bare_axes(fields), stated_metres([axis_units(fields)]))


def _with_bare_axes(fields: Fields) -> Fields:
    """Return fields in which `X [ft]` is `x`, the name that viewers look for in an output."""
    axes = {find_field(fields, axis): axis for axis in "xyz"}
    return {
        axes[name] if name in axes and unit_in_name(name, axes[name]) else name: values
        for name, values in fields.items()
    }
