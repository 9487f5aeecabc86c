"""From a file's named per-point fields to a cloud. Programs spell the same field many ways."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from stages.clouds.cloud import NO_ID, Cloud
from stages.clouds.frame import Frame
from stages.runtime.errors import InputError, unknown

Fields = dict[str, np.ndarray]

SPELLINGS = {
    "x": ("x", "xm", "easting"),
    "y": ("y", "ym", "northing"),
    "z": ("z", "zm", "elevation", "height"),
    "red": ("red", "r", "diffusered", "colorred", "rf"),
    "green": ("green", "g", "diffusegreen", "colorgreen", "gf"),
    "blue": ("blue", "b", "diffuseblue", "colorblue", "bf"),
    "intensity": ("intensity", "i", "remission", "reflectance"),
    "return_number": ("returnnumber",),
    "number_of_returns": ("numberofreturns",),
}
CHANNEL_FIELDS = {
    "color": ("red", "green", "blue"),
    "intensity": ("intensity",),
    "returns": ("return_number", "number_of_returns"),
}


def plain(name: str) -> str:
    """Return a field's name without case or punctuation, nor CloudCompare's `scalar_`."""
    return re.sub(r"[\W_]", "", name.casefold().removeprefix("scalar_"))


def find_field(names: Iterable[str], wanted: str) -> str | None:
    names = list(names)
    if wanted in names:
        return wanted
    spellings = SPELLINGS.get(wanted, (plain(wanted),))
    return next((name for form in spellings for name in names if plain(name) == form), None)


def require_field(path: Path, names: Iterable[str], wanted: str) -> str:
    names = list(names)
    if (name := find_field(names, wanted)) is None:
        raise InputError(f"{path}: {unknown('field', wanted, names)}")
    return name


def to_cloud(
    path: Path, fields: Mapping[str, np.ndarray], frame: Frame, label_field: str | None
) -> Cloud:
    """Return the coordinates, channels and label ids among a file's fields."""
    xyz = frame.apply(np.column_stack([_numbers(path, fields, axis) for axis in "xyz"]))
    # Whatever its name, the field with the labels is never an input.
    inputs = fields.keys() - {find_field(fields, label_field) if label_field else None}
    channels = {
        channel: np.column_stack([_numbers(path, fields, part) for part in parts])
        for channel, parts in CHANNEL_FIELDS.items()
        if all(find_field(fields, part) in inputs for part in parts)
    }
    ids = _ids(path, fields, label_field) if label_field else None
    return Cloud(xyz, channels, ids, frame, str(path))


def _numbers(path: Path, fields: Mapping[str, np.ndarray], wanted: str) -> np.ndarray:
    name = require_field(path, fields, wanted)
    values = fields[name]
    if values.dtype.kind not in "iuf" or values.ndim != 1:
        raise InputError(f"{path}: the field '{name}' must hold one number for each point.")
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _ids(path: Path, fields: Mapping[str, np.ndarray], label_field: str) -> np.ndarray:
    values = _numbers(path, fields, label_field).astype(np.float64)
    values[np.isnan(values)] = NO_ID
    odd = (values != values.round()) | (np.abs(values) >= 2**31)
    if odd.any():
        raise InputError(
            f"{path}: '{label_field}' holds {values[odd][0]}, which is not a label id. "
            "Check label_field in the dataset file."
        )
    return values.astype(np.int32)


def with_added(fields: Fields, added: Fields) -> Fields:
    renamed = names_making_way(fields, added)
    return {renamed[name]: values for name, values in fields.items()} | added


def names_making_way(names: Iterable[str], added: Iterable[str]) -> dict[str, str]:
    """Return each field's name in the output.

    A field called like an added one, in any letter case, becomes `<name>_input`.
    """
    renamed = {name: name for name in names}
    reserved = {name.lower() for name in added}
    taken = reserved | {name.lower() for name in renamed}
    for name in renamed:
        if name.lower() in reserved:
            while renamed[name].lower() in taken:
                renamed[name] += "_input"
            taken.add(renamed[name].lower())
    return renamed
