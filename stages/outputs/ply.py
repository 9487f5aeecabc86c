"""Writing labelled PLY, always binary."""

import json
import re
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

from stages.clouds.fields import Fields, with_added
from stages.clouds.ply import load_ply, vertex_fields
from stages.clouds.source import CloudFile
from stages.outputs.labelling import Additions


def write_ply(source: CloudFile, additions: Additions, path: Path) -> None:
    """Write a labelled PLY file.

    A PLY input keeps its faces, its other elements and its comments.
    """
    is_ply = source.path.suffix.lower() == ".ply"
    original = load_ply(source.path) if is_ply else PlyData()
    fields, notes = (vertex_fields(original), []) if is_ply else storable(source.fields())
    # Viewers look for the coordinates under these names, in lower case.
    fields = {
        name.lower() if name in ("X", "Y", "Z") and name.lower() not in fields else name: values
        for name, values in fields.items()
    }
    added = additions.labelling.fields() | (additions.colors() if additions.color else {})
    fields = with_added(fields, added)

    vertices = np.empty(
        source.count, [(name, v.dtype.newbyteorder("<")) for name, v in fields.items()]
    )
    for name, values in fields.items():
        vertices[name] = values
    lists = [p for p in original["vertex"].properties if hasattr(p, "len_dtype")] if is_ply else []
    element = PlyElement.describe(
        vertices,
        "vertex",
        len_types={p.name: p.len_dtype for p in lists},
        val_types={p.name: p.val_dtype for p in lists},
        comments=original["vertex"].comments if is_ply else [],
    )
    elements = [element if e.name == "vertex" else e for e in original.elements] or [element]
    comments = [
        line for line in original.comments if not line.startswith(("e3dpc class", "e3dpc source"))
    ]
    comments += additions.notes + notes
    PlyData(elements, byte_order="<", comments=comments, obj_info=original.obj_info).write(path)


def storable(fields: Fields) -> tuple[Fields, list[str]]:
    """Return fields under names and types that PLY and LAS both have, and header lines that give
    the text behind any field that had to become numbers.
    """
    stored: Fields = {}
    notes = []
    for given, values in fields.items():
        name = re.sub(r"[^!-~]+", "_", given)[:24]
        while name in stored:
            name += "_"
        if name != given:
            notes.append(f"e3dpc field {name} {json.dumps(given)}")
        if values.dtype.kind == "b" or (values.dtype.kind in "iu" and values.dtype.itemsize == 8):
            fitting = (t for t in "BHid" if (values.astype(t).astype(values.dtype) == values).all())
            if (narrow := next(fitting, None)) is None:  # Nanosecond times, say.
                stored[f"{name}_high"] = (values >> 32).astype(np.float64)
                name += "_low"
            values = values.astype(narrow or np.uint32)
        if values.dtype.kind == "f":
            values = values.astype(
                np.float64 if values.dtype.itemsize > 4 else np.float32, copy=False
            )
        elif values.dtype.kind not in "iu":
            texts, codes = np.unique([str(value) for value in values.tolist()], return_inverse=True)
            notes += [
                f"e3dpc value {name} {code} {json.dumps(text)}"
                for code, text in enumerate(texts.tolist())
            ]
            values = codes.astype(np.int32)
        columns = values.reshape(len(values), -1).T
        stored |= {name + (f"_{n}" if len(columns) > 1 else ""): c for n, c in enumerate(columns)}
    return stored, notes
