"""From a file's named per-point fields to a cloud. Programs spell the same field many ways."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from stages.clouds.cloud import NO_ID, Cloud
from stages.clouds.frame import Frame
from stages.clouds.stated_units import UNIT_WORDS
from stages.runtime.errors import InputError, unknown

Fields = dict[str, np.ndarray]

SPELLINGS = {
    "x": ("x", "easting"),
    "y": ("y", "northing"),
    "z": ("z", "elevation", "height"),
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
    """Return the name under which a file has a field, if it does.

    `field_7` is the seventh, whatever its name. A coordinate's name may end in a unit, and a
    channel's in a remark in brackets.
    """
    names = list(names)
    if wanted in names:
        return wanted
    plain_names = {plain(name): name for name in reversed(names)}
    endings = ("", *UNIT_WORDS) if wanted in ("x", "y", "z") else ("",)
    for form in SPELLINGS.get(wanted, (plain(wanted),)):
        for ending in endings:
            if form + ending in plain_names:
                return plain_names[form + ending]
    if any(wanted in parts for parts in CHANNEL_FIELDS.values()):
        for name in names:
            if plain(re.split(r"[\[(]", name)[0]) in SPELLINGS[wanted]:
                return name
    position = re.fullmatch(r"field([1-9]\d*)", plain(wanted))
    return names[int(position[1]) - 1] if position and int(position[1]) <= len(names) else None


def unit_in_name(name: str, axis: str) -> float | None:
    """Return the length in metres of the unit in a coordinate's name, such as `Z [ft]`."""
    endings = (plain(name)[len(form) :] for form in SPELLINGS[axis] if plain(name).startswith(form))
    return next((UNIT_WORDS[ending] for ending in endings if ending in UNIT_WORDS), None)


def axis_units(names: Iterable[str]) -> list[float | None]:
    """Return the lengths of the units that the names of x, y and z state."""
    names = list(names)
    return [unit_in_name(find_field(names, axis) or "", axis) for axis in "xyz"]


def is_whole(values: np.ndarray) -> bool:
    """Return whether all values are whole numbers, of whatever type."""
    if values.dtype.kind != "f":
        return values.dtype.kind in "iu"
    return bool((np.rint(values) == values).all())


def as_declared(name: str, values: np.ndarray, declared: np.dtype) -> np.ndarray:
    """Return values that were parsed from text in the type that the file's header gives them."""
    if values.dtype == declared:
        return values
    with np.errstate(invalid="ignore"):
        typed = values.astype(declared)
    if len(wrong := values[typed != values]):
        raise ValueError(f"its header declares '{name}' as {declared}, but it holds {wrong[0]:g}")
    return typed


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
    ids = label_ids(path, fields, label_field) if label_field else None
    return Cloud(xyz, channels, ids, frame, str(path))


def _numbers(path: Path, fields: Mapping[str, np.ndarray], wanted: str) -> np.ndarray:
    name = require_field(path, fields, wanted)
    values = fields[name]
    if values.dtype.kind not in "iuf" or values.ndim != 1:
        raise InputError(f"{path}: the field '{name}' must hold one number for each point.")
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def label_ids(path: Path, fields: Mapping[str, np.ndarray], label_field: str) -> np.ndarray:
    values = _numbers(path, fields, label_field).astype(np.float64)
    values[np.isnan(values)] = NO_ID
    odd = (values != values.round()) | (np.abs(values) >= 2**31)
    if odd.any():
        raise InputError(
            f"{path}: '{label_field}' holds {values[odd][0]}, which is not a label id. "
            "Is it the field with the labels? In a dataset file, label_field names that."
        )
    return values.astype(np.int32)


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
