"""Inputs made byte by byte, and labels that need no model."""

import struct
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.vlrlist import VLRList

from stages.clouds.formats import open_cloud
from stages.clouds.source import CloudFile
from stages.model.card import ModelCard
from stages.model.prediction import NO_PREDICTION
from stages.outputs.labelling import Additions, Labelling
from stages.outputs.las import write_las
from stages.outputs.paths import source_mark
from stages.outputs.ply import write_ply
from stages.outputs.writable import require_writable

COUNT = 40
CARD = ModelCard(
    dataset="made up",
    setting="names",
    seed=0,
    names=("ground", "hedge"),
    ids=(2, 64),
    seen_count=1,
    taken_ids=(2, 64),
)
GROUND, HEDGE = (0,), (1,)
"""Values of `classified`. The hedge's id needs a point format of 6 or more."""


def label_ids(count=COUNT):
    return np.array([-1, 2, 64])[np.arange(count) % 3]


def labelled(source, target, objects=None, **options):
    """Write a path or a CloudFile with `label_ids`, and return the output's path."""
    file = source if isinstance(source, CloudFile) else open_cloud(Path(source))
    target = Path(target)
    require_writable(file, target)
    predictions = np.full(file.count, NO_PREDICTION)
    predictions["label"], predictions["confidence"] = np.arange(file.count) % 3 - 1, 0.5
    labelling = Labelling(CARD, predictions, objects=objects)
    additions = Additions(labelling, source_mark(file.path), **options)
    if target.suffix == ".ply":
        write_ply(file, additions, target)
    else:
        write_las(file, additions, target, target.suffix == ".laz")
    return target


def table(count=COUNT, **fields):
    """Return a cloud as the reader of a format other than LAS and PLY would."""
    xyz = np.random.default_rng(0).random((3, count))
    return CloudFile.of_fields(Path("a.csv"), dict(zip("xyz", xyz, strict=True)) | fields)


def las_file(name="a.las", point_format=1, version="1.2", vlrs=(), evlrs=(), extra=0, encoding=0):
    """Write random points with `extra` more bytes each, and only the records that are given."""
    header = laspy.LasHeader(version=version, point_format=point_format)
    header.scales, header.offsets = [0.001, 0.01, 0.1], [4e5, 5e6, -7]
    header.global_encoding.value = encoding
    header.add_extra_dims([laspy.ExtraBytesParams(f"byte{n}", "u1") for n in range(extra)])
    header.vlrs.clear()
    header.vlrs.extend(vlrs)
    size, rng = header.point_format.size, np.random.default_rng(0)
    # Without a byte's second bit, no float is NaN.
    data = rng.integers(0, 256, COUNT * size, np.uint8) & ~np.uint8(2)
    points = laspy.PackedPointRecord(data.view(header.point_format.dtype()), header.point_format)
    points["return_number"] = np.arange(COUNT) % 7 + 1
    points["classification"] = np.arange(COUNT) % 20
    if point_format >= 9:
        points["scanner_channel"] = np.full(COUNT, 2)
    with laspy.open(name, "w", header=header) as writer:
        writer.write_points(points)
        if evlrs:
            writer.write_evlrs(VLRList(evlrs))
    return Path(name)


def descriptor(name, data_type, options=0, no_data=0, limit=0, scale=0, offset=0, about=b""):
    layout = "<2xBB32s4xq16xq16xq16xd16xd16x32s"
    values = (no_data, limit, limit, scale, offset, about)
    return struct.pack(layout, data_type, options, name, *values)


def extra_bytes(*descriptors):
    return laspy.VLR("LASF_Spec", 4, "", b"".join(descriptors))


def wkt_record(text):
    return laspy.VLR("LASF_Projection", 2112, "", text.encode() + b"\0")


def geo_keys(keys):
    """Return the two records of GeoTIFF keys. Floats go into the second."""
    entries, doubles = [1, 1, 0, len(keys)], []
    for key, value in sorted(keys.items()):
        is_double = isinstance(value, float)
        entries += [key, 34736, 1, len(doubles)] if is_double else [key, 0, 1, value]
        doubles += [value] * is_double
    return [
        laspy.VLR("LASF_Projection", 34735, "", np.array(entries, "<u2").tobytes()),
        laspy.VLR("LASF_Projection", 34736, "", np.array(doubles or [0], "<f8").tobytes()),
    ]
