"""Writing labelled PLY, always binary."""

import re
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from stages.clouds.fields import Fields, names_making_way, require_field
from stages.clouds.ply import load_ply, vertex_fields
from stages.clouds.source import CloudFile
from stages.clouds.stated_units import unit_word
from stages.outputs.labelling import Additions, earlier_fields
from stages.outputs.notes import inherited_notes
from stages.outputs.storable import Stored, field_note, storable

APPENDIX_ELEMENT = "e3dpc_text"
BLOCK_ROWS = 2**13
SCALAR_FIELD = re.compile("scal|intensity|gr[ae]y", re.IGNORECASE)
"""The properties that CloudCompare loads by default. It drops `scalar_` from their names."""


def write_ply(source: CloudFile, additions: Additions, path: Path) -> None:
    """Write a labelled PLY file.

    A PLY input keeps its faces, its other elements and its comments.
    """
    is_ply = source.path.suffix.lower() == ".ply"
    original = load_ply(source.path) if is_ply else PlyData()
    fields = vertex_fields(original) if is_ply else source.fields()
    # Viewers look for the coordinates under these names. CloudCompare takes the first property
    # that ends in x, and the first with "red" anywhere in its name, so both go to the front.
    axes = {axis: require_field(source.path, fields, axis) for axis in "xyz"}
    first = storable({axis: fields.pop(name) for axis, name in axes.items()}).fields
    first |= additions.colors() if additions.color else {}
    last = additions.labelling.fields()
    copies = {f"scalar_{name}": values for name, values in last.items()}
    added = [*first, *last, *copies, *earlier_fields(fields)]

    def arranged(own: Fields) -> Fields:
        return _with_copies(first | own | last, copies, additions.color)

    if is_ply:
        names = _own_names(original["vertex"], added, set(axes.values()))
        stored = Stored(
            {names[name]: values for name, values in fields.items()},
            [field_note(new, name) for name, new in names.items() if ":" in name],
        )
        vertices = _element(original["vertex"], arranged(stored.fields), names)
        elements = [vertices if e.name == "vertex" else _writable(e) for e in original.elements]
    else:
        stored = storable(fields, added)
        elements = [PlyElement.describe(_rows(arranged(stored.fields)), "vertex")]
    if stored.appendix:
        text = np.frombuffer(stored.appendix, [("byte", "u1")])
        elements.append(PlyElement.describe(text, APPENDIX_ELEMENT))
    comments = [
        *additions.notes,
        *(field_note(axis, name) for axis, name in axes.items() if name.lower() != axis),
        *stored.notes,
        *_unit_comments(source, original.comments),
        *inherited_notes(original.comments),
    ]
    PlyData(elements, byte_order="<", comments=comments, obj_info=original.obj_info).write(path)


def _unit_comments(source: CloudFile, inherited: list[str]) -> list[str]:
    """Return comments that keep the units which a header such as `X [ft]` has stated."""
    lengths = zip(("horizontal", "vertical"), source.stated_metres or (None, None), strict=True)
    lines = [f"{kind} units {unit_word(metres)}" for kind, metres in lengths if metres]
    return [line for line in lines if line not in inherited]


def _with_copies(fields: Fields, copies: Fields, has_class_colors: bool) -> Fields:
    """Return the fields with the copies placed so that CloudCompare opens on the classes.

    It shows the first scalar field that it loads, and colours only if there is none.
    """
    columns = list(fields.items())
    for position, name in enumerate(fields):
        if SCALAR_FIELD.search(name):
            return dict(columns[:position]) | copies | dict(columns[position:])
    return fields if has_class_colors else fields | copies


def _own_names(element: PlyElement, added: list[str], left_out: set[str]) -> dict[str, str]:
    """Return each property's name in the output. plyfile cannot write one with a colon."""
    names = {p.name: p.name for p in element.properties if p.name not in left_out}
    for name in [name for name in names if ":" in name]:
        new = name.replace(":", "_")
        while new in names.values():
            new += "_"
        names[name] = new
    renamed = names_making_way(names.values(), added)
    return {name: renamed[new] for name, new in names.items()}


def _writable(element: PlyElement) -> PlyElement:
    names = _own_names(element, [], set())
    if all(name == new for name, new in names.items()):
        return element
    return _element(element, {new: element[name] for name, new in names.items()}, names)


def _element(original: PlyElement, fields: Fields, names: dict[str, str]) -> PlyElement:
    """Return an element of these fields, with the comments and the list types of `original`."""
    lists = [p for p in original.properties if hasattr(p, "len_dtype")]
    return PlyElement.describe(
        _rows(fields),
        original.name,
        len_types={names[p.name]: p.len_dtype for p in lists},
        val_types={names[p.name]: p.val_dtype for p in lists},
        comments=original.comments,
    )


def _rows(fields: Fields) -> np.ndarray:
    """Return the fields as one structured array."""
    count = len(next(iter(fields.values())))
    rows = np.empty(count, [(name, v.dtype.newbyteorder("<")) for name, v in fields.items()])
    # A block stays in the cache while all its columns are filled.
    for start in range(0, count, BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        for name, values in fields.items():
            rows[name][block] = values[block]
    return rows
