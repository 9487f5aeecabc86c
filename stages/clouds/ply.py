"""PLY, ASCII or binary. A mesh counts as its vertices."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from plyfile import PlyData

from stages.clouds.fields import Fields, require_field
from stages.clouds.source import CloudFile, check_claim
from stages.runtime.errors import reading

MAX_HEADER_BYTES = 2**20


def open_ply(path: Path) -> CloudFile:
    return CloudFile.of_fields(path, vertex_fields(load_ply(path)))


def read_triangle_mesh(path: Path, names: Sequence[str]) -> list[np.ndarray]:
    """Return some vertex fields of a mesh. Known to be triangles, the faces need no parsing."""
    with reading(path, "PLY"):
        fields = vertex_fields(load_ply(path, {"face": {"vertex_indices": 3}}))
    return [fields[require_field(path, fields, name)] for name in names]


def load_ply(path: Path, list_lengths: dict[str, dict[str, int]] | None = None) -> PlyData:
    with path.open("rb") as file:
        header = file.read(MAX_HEADER_BYTES).partition(b"end_header")[0]
    for count in re.findall(rb"element\s+\S+\s+(\d+)", header):
        check_claim(int(count), path.stat().st_size)
    source: Path | io.BytesIO = path
    if not header.isascii():  # Programs write accented paths into comments; plyfile refuses them.
        escaped = header.decode("utf-8-sig", "replace").encode("ascii", "backslashreplace")
        source = io.BytesIO(escaped + path.read_bytes()[len(header) :])
    ply = PlyData.read(source, known_list_len=list_lengths or {})
    if "vertex" not in ply:
        raise ValueError("it has no vertices")
    return ply


def vertex_fields(ply: PlyData) -> Fields:
    vertices = np.asarray(ply["vertex"].data)
    return {name: vertices[name] for name in vertices.dtype.names or ()}
