"""The Point Cloud Library's PCD."""

import io
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from stages.clouds.fields import as_declared, axis_units
from stages.clouds.source import CloudFile, check_claim
from stages.clouds.stated_units import stated_metres

PADDING_PREFIX = "padding_of_e3dpc_"
"""Padding is called `_`, however often it occurs, but a record needs distinct names."""
LZF_POINTS_PER_BYTE = 10
MAX_HEADER_LINES = 1000
MAX_VALUES_PER_POINT = 100_000


def open_pcd(path: Path) -> CloudFile:
    with path.open("rb") as file:
        header, comments = _read_header(file)
        check_claim(int(header["POINTS"][0]), path.stat().st_size * LZF_POINTS_PER_BYTE)
        metadata = _metadata(header)
        points = _read_points(file, metadata, path.stat().st_size - file.tell())
    check_claim(metadata.points, len(points))
    names = [name for name in points.dtype.names or () if not name.startswith(PADDING_PREFIX)]
    types = metadata.build_dtype()
    fields = {name: as_declared(name, points[name], types[name]) for name in names}
    for name in {"rgb", "rgba"} & fields.keys():
        # Four bytes, whatever type the header gives them.
        packed = np.ascontiguousarray(fields[name]).view(np.uint32)
        for part, shift in (("red", 16), ("green", 8), ("blue", 0)):
            fields.setdefault(part, (packed >> shift).astype(np.uint8))
    return CloudFile.of_fields(path, fields, stated_metres([axis_units(fields)], comments))


def _read_header(file: BinaryIO) -> tuple[dict[str, list[str]], list[str]]:
    """Return the words after each key, and the comments."""
    header, comments = {}, []
    for raw in islice(iter(lambda: file.readline(2**16), b""), MAX_HEADER_LINES):
        line = raw.decode("utf-8-sig", "replace").strip()
        if line.startswith("#"):
            comments.append(line)
        elif len(words := line.split()) > 1:
            header[words[0].upper()] = words[1:]
        if "DATA" in header:
            break
    if "POINTS" not in header:
        raise ValueError("its header has no POINTS line")
    return header, comments


def _metadata(header: dict[str, list[str]]) -> MetaData:
    for key in ("FIELDS", "SIZE", "TYPE", "DATA"):
        if key not in header:
            raise ValueError(f"its header has no {key} line")
    names = header["FIELDS"]
    lists = [header["SIZE"], header["TYPE"], header.get("COUNT", ["1"] * len(names))]
    if any(len(words) != len(names) for words in lists):
        raise ValueError(
            f"its header lacks one SIZE, TYPE and COUNT for each of {len(names)} fields"
        )
    stored = [
        (f"{PADDING_PREFIX}{place}" if name == "_" else name, int(size), kind.upper(), int(count))
        for place, (name, size, kind, count) in enumerate(zip(names, *lists, strict=True))
        if int(count)  # A field of COUNT 0 takes no room in a row.
    ]
    fields, sizes, kinds, counts = zip(*stored, strict=True)
    if sum(counts) > MAX_VALUES_PER_POINT:
        raise ValueError(f"it is past the limit of {MAX_VALUES_PER_POINT:,} values a point")
    points, data = int(header["POINTS"][0]), Encoding(header["DATA"][0].lower())
    return MetaData(
        fields=fields, size=sizes, type=kinds, count=counts, points=points, width=points, data=data
    )


def _read_points(file: BinaryIO, metadata: MetaData, room: int) -> np.ndarray:
    types = metadata.build_dtype()
    if not metadata.points:
        return np.empty(0, types)
    if metadata.data == Encoding.BINARY:
        check_claim(metadata.points, room / types.itemsize)
        return np.fromfile(file, types, metadata.points)
    if metadata.data == Encoding.ASCII:
        # pypcd4 allows only single spaces, and no integer that is written as 140.000.
        written = [
            (name, "f8" if types[name].kind in "iu" and types[name].itemsize < 8 else types[name])
            for name in types.names or ()
        ]
        try:
            return np.loadtxt(file, written, ndmin=1)
        except ValueError as error:
            raise ValueError(
                f"a row is not the {len(written)} numbers that its header lists "
                f"({str(error).partition(';')[0]})"
            ) from error
    # pypcd4 reads only names of letters and digits, so it is given the fields by number.
    by_number = metadata.derive(fields=tuple(f"f{n}" for n in range(len(metadata.fields))))
    compressed = io.BytesIO(by_number.compose_header().encode() + file.read())
    return PointCloud.from_fileobj(io.BufferedReader(compressed)).pc_data.view(types)
