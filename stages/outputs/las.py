"""Writing labelled LAS and LAZ, a chunk at a time, under the input's own header."""

import copy
from collections.abc import Iterable
from pathlib import Path

import laspy
import numpy as np
from laspy.header import Version
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

from stages.clouds.fields import Fields, names_making_way
from stages.clouds.las import point_chunks, read_header
from stages.clouds.source import CloudFile
from stages.outputs.labelling import Additions
from stages.outputs.las_conversion import as_las
from stages.outputs.paths import LAS_SUFFIXES

USER_ID = "e3dpc"
RECORD_BYTES = 2**16 - 1
# From a point format to the least one that also has...
WITH_COLOR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
WITH_WIDE_CLASSES = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}
NARROW_CLASSES, WIDE_CLASSES = 32, 256
SCAN_ANGLE_STEP = 0.006


def write_las(source: CloudFile, additions: Additions, path: Path, compress: bool) -> None:
    chunks: Iterable[laspy.PackedPointRecord]
    notes: list[str]
    if source.path.suffix.lower() in LAS_SUFFIXES:
        original, chunks, notes = read_header(source.path), point_chunks(source.path), []
    else:
        original, points, notes = as_las(source)
        chunks = [points]
    old = original.point_format
    # Standard fields that are about to be overwritten stay, as extra ones.
    replaced = ["classification"] * bool(additions.classified) + [
        "red",
        "green",
        "blue",
    ] * additions.color
    kept = {f"{name}_input": name for name in replaced if name in old.standard_dimension_names}
    sample = additions.labelling.fields(slice(0)) | {name: np.empty(0, np.uint16) for name in kept}
    renamed = names_making_way(old.extra_dimension_names, sample)
    header = _header(
        original, _point_format(old, additions, renamed, sample), additions.notes + notes
    )

    with (
        path.open("wb") as file,
        laspy.LasWriter(file, header, compress, closefd=False, encoding_errors="replace") as writer,
    ):
        start = 0
        for before in chunks:
            rows = slice(start, start := start + len(before))
            after = _copied(before, header.point_format, renamed)
            for name, values in (
                additions.labelling.fields(rows) | {k: before[v] for k, v in kept.items()}
            ).items():
                after[name] = values
            _overwrite(after, additions, rows)
            writer.write_points(after)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)


def _point_format(
    old: laspy.PointFormat, additions: Additions, renamed: dict[str, str], added: Fields
) -> laspy.PointFormat:
    number = WITH_COLOR.get(old.id, old.id) if additions.color else old.id
    if any(additions.labelling.card.ids[label] >= NARROW_CLASSES for label in additions.classified):
        number = WITH_WIDE_CLASSES.get(number, number)
    new = laspy.PointFormat(number)
    new.dimensions.extend(
        extra._replace(name=renamed[extra.name]) for extra in old.extra_dimensions
    )
    for name, values in added.items():
        new.add_extra_dimension(laspy.ExtraBytesParams(name, values.dtype))
    return new


def _header(
    original: laspy.LasHeader, point_format: laspy.PointFormat, notes: list[str]
) -> laspy.LasHeader:
    def carried(records: Iterable[laspy.VLR] | None) -> VLRList:
        return VLRList(
            record for record in records or () if record.user_id not in ("copc", USER_ID)
        )

    header = copy.deepcopy(original)
    header.vlrs, header.evlrs = carried(header.vlrs), carried(header.evlrs)
    widened = point_format.id >= 6 > original.point_format.id
    # PDAL, and so QGIS, show extra fields only from version 1.4 on.
    header.set_version_and_point_format(max(header.version, Version(1, 4)), point_format)
    for record in header.vlrs.get("GeoKeyDirectoryVlr"):
        # laspy takes padding for a key, and PDAL then refuses the CRS.
        record.geo_keys = [key for key in record.geo_keys if key.id]
        record.geo_keys_header.number_of_keys = len(record.geo_keys)
    # These formats state their CRS as WKT. The GeoTIFF keys stay for what WKT would lose.
    if widened and (crs := original.parse_crs()) and not crs.is_geographic:
        if not header.vlrs.get("WktCoordinateSystemVlr"):
            header.vlrs.append(WktCoordinateSystemVlr(crs.to_wkt("WKT1_GDAL")))
        header.global_encoding.wkt = True
    text = "\n".join(notes).encode()
    for start in range(0, len(text), RECORD_BYTES):
        header.vlrs.append(laspy.VLR(USER_ID, 1, "Class names", text[start : start + RECORD_BYTES]))
    return header


def _copied(
    before: laspy.PackedPointRecord, point_format: laspy.PointFormat, renamed: dict[str, str]
) -> laspy.PackedPointRecord:
    after = laspy.PackedPointRecord.zeros(len(before), point_format)
    for name in before.point_format.standard_dimension_names:
        if name in point_format.standard_dimension_names:
            after[name] = np.asarray(before[name])
        elif name == "scan_angle_rank":
            after["scan_angle"] = np.round(before[name] / SCAN_ANGLE_STEP)
    for name, new_name in renamed.items():
        after.array[new_name] = before.array[name]
    return after


def _overwrite(points: laspy.PackedPointRecord, additions: Additions, rows: slice) -> None:
    if additions.color:
        for name, values in additions.colors(rows).items():
            points[name] = values.astype(np.uint16) * 257
    if additions.classified:
        labels = additions.labelling.labels(rows)
        ids = np.array(additions.labelling.card.ids)[labels]
        chosen = np.isin(labels, additions.classified)
        points["classification"] = np.where(chosen, ids, points["classification"]).astype(np.uint8)
