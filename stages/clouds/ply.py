"""PLY, ASCII or binary. A mesh counts as its vertices."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement, PlyProperty

from stages.clouds.fields import Fields, as_declared, axis_units, find_field, require_field
from stages.clouds.source import CloudFile, check_claim
from stages.clouds.stated_units import stated_metres
from stages.runtime.errors import reading

MAX_HEADER_BYTES = 2**20
INTEGER_PROPERTY = re.compile(
    rb"^(\s*property\s+)(u?(?:char|short|int(?:8|16|32)?))(?=\s)", re.MULTILINE
)


def open_ply(path: Path) -> CloudFile:
    ply = load_ply(path)
    fields = vertex_fields(ply)
    comments = [*ply.comments, *ply.obj_info, *ply["vertex"].comments]
    return CloudFile.of_fields(path, fields, stated_metres([axis_units(fields)], comments))


def read_triangle_mesh(path: Path, names: Sequence[str]) -> list[np.ndarray]:
    """Return some vertex fields of a mesh. Known to be triangles, the faces need no parsing."""
    with reading(path, "PLY"):
        fields = vertex_fields(load_ply(path, {"face": {"vertex_indices": 3}}))
    return [fields[require_field(path, fields, name)] for name in names]


def load_ply(path: Path, list_lengths: dict[str, dict[str, int]] | None = None) -> PlyData:
    """Read a PLY file. The element that holds the points is called `vertex`, whatever it was."""
    header = ply_header(path)
    for count in re.findall(rb"element\s+\S+\s+(\d+)", header):
        check_claim(int(count), path.stat().st_size)
    # Programs write accented paths into comments; plyfile refuses them.
    readable = header.decode("utf-8-sig", "replace").encode("ascii", "backslashreplace")
    is_text = re.search(rb"^format\s+ascii", readable, re.MULTILINE)
    # It also refuses an integer that is written as 140.000, so text is parsed as floats.
    parsed = INTEGER_PROPERTY.sub(rb"\1double", readable) if is_text else readable
    source = path if parsed == header else io.BytesIO(parsed + path.read_bytes()[len(header) :])
    ply = PlyData.read(source, known_list_len=list_lengths or {})
    if parsed != readable:
        _restore_integers(ply, readable)
    if "vertex" not in ply:
        _rename_points(ply)
    return ply


def ply_header(path: Path) -> bytes:
    """Return the start of a file, up to `end_header`."""
    with path.open("rb") as file:
        return file.read(MAX_HEADER_BYTES).partition(b"end_header")[0]


def vertex_fields(ply: PlyData) -> Fields:
    vertices = np.asarray(ply["vertex"].data)
    return {name: vertices[name] for name in vertices.dtype.names or ()}


def _restore_integers(ply: PlyData, header: bytes) -> None:
    """Give each property the type that `header` declares."""
    declared = iter(re.findall(r"^\s*property\s+(\S+)", header.decode(), re.MULTILINE))
    for element in ply.elements:
        properties = [
            parsed if kind == "list" else PlyProperty(parsed.name, kind)
            for parsed, kind in zip(element.properties, declared, strict=False)
        ]
        data = np.empty(element.count, [(own.name, own.dtype()) for own in properties])
        for own in properties:
            data[own.name] = as_declared(own.name, element.data[own.name], data.dtype[own.name])
        element.data, element.properties = data, properties


def _rename_points(ply: PlyData) -> None:
    """Give the name `vertex` to the one element that has coordinates."""
    found = [
        element
        for element in ply.elements
        if all(find_field((own.name for own in element.properties), axis) for axis in "xyz")
    ]
    if not found:
        raise ValueError("it has no vertices, nor any other element with x, y and z")
    if len(found) > 1:
        names = " and ".join(f"'{element.name}'" for element in found)
        raise ValueError(f"{names} each have x, y and z. Call the points 'vertex' in its header")
    vertex = PlyElement("vertex", found[0].properties, found[0].count, found[0].comments)
    vertex.data = found[0].data
    ply.elements = [vertex if element is found[0] else element for element in ply.elements]
