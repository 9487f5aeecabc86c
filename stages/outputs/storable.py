"""Any fields under names and types that both PLY and LAS have, with nothing lost."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from stages.clouds.fields import Fields, names_making_way

NAME_LENGTH = 24
"""LAS allows 32, which leaves room for an ending."""
HEADER_TEXT_BYTES = 2**18
LINE_BYTES = 1000
"""CloudCompare cannot open a PLY file with a comment of more than 1,024."""


@dataclass(frozen=True)
class Stored:
    fields: Fields
    notes: list[str] = field(default_factory=list)
    """Lines for the header that give original names, and the text behind numbers."""
    appendix: bytes = b""
    """The lines of text values, when they are too many or too long for a header."""


def storable(fields: Fields, added: Iterable[str] = ()) -> Stored:
    """Return the fields as single columns of numbers, under names that make way for `added`."""
    names = _ascii_names(fields)
    renamed = names_making_way(names.values(), added)
    taken = {*renamed.values(), *added}
    stored: Fields = {}
    notes, value_notes = [], []
    for given, values in fields.items():
        name = renamed[names[given]]
        if names[given] != given:
            notes.append(field_note(name, given))
        if values.dtype.kind not in "biuf":
            values, texts = _numbered(values)
            value_notes += [f"e3dpc value {name} {n} {json.dumps(t)}" for n, t in enumerate(texts)]
        for ending, part in _narrowed(values).items():
            columns = part.reshape(len(part), -1).T
            for number, column in enumerate(columns):
                suffix = ending + (f"_{number}" if len(columns) > 1 else "")
                stored[_claim(name + suffix, taken) if suffix else name] = column
    lengths = list(map(len, value_notes))
    if sum(lengths) > HEADER_TEXT_BYTES or max(lengths, default=0) > LINE_BYTES:
        return Stored(stored, notes, "\n".join(value_notes).encode())
    return Stored(stored, notes + value_notes)


def field_note(name: str, given: str) -> str:
    """Return the header line that gives a field's original name."""
    return f"e3dpc field {name} {json.dumps(given)}"[:LINE_BYTES]


def _ascii_names(given: Iterable[str]) -> dict[str, str]:
    """Return distinct names for the output, where one that needs no change has first claim."""
    names = {name: _ascii_name(name) for name in given}
    taken = {name for name, reduced in names.items() if name == reduced}
    return {name: name if name == new else _claim(new, taken) for name, new in names.items()}


def _ascii_name(given: str) -> str:
    """Return a name of letters, digits and `_` that starts with a letter. PDAL opens no other."""
    name = re.sub(r"\W+", "_", given, flags=re.ASCII)
    return (name if name[:1].isalpha() else f"field_{name.lstrip('_')}")[:NAME_LENGTH]


def _claim(name: str, taken: set[str]) -> str:
    """Return the name, numbered if it is taken, and take it."""
    free, number = name, 1
    while free in taken:
        free = f"{name}_{(number := number + 1)}"
    taken.add(free)
    return free


def _numbered(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each value's position among the distinct texts, and those texts in order."""
    # Not np.unique, which would give every row the width of the longest text.
    texts = [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
        for value in values.ravel().tolist()
    ]
    codes = {text: code for code, text in enumerate(sorted(set(texts)))}
    return np.array([codes[text] for text in texts], np.int32).reshape(values.shape), list(codes)


def _narrowed(values: np.ndarray) -> Fields:
    """Return numbers in PLY's types, by the ending that each part adds to the field's name."""
    if values.dtype.kind == "f":
        return {"": values.astype("f8" if values.dtype.itemsize > 4 else "f4", copy=False)}
    if values.dtype.kind != "b" and values.dtype.itemsize < 8:
        return {"": values}
    low, high = int(values.min()), int(values.max())
    for code in ("u1", "u2", "i4"):
        if np.iinfo(code).min <= low and high <= np.iinfo(code).max:
            return {"": values.astype(code)}
    if max(-low, high) <= 2**53:
        return {"": values.astype(np.float64)}
    # Nanosecond times, say.
    return {"_high": (values >> 32).astype(np.float64), "_low": values.astype(np.uint32)}
