"""LAS, LAZ and COPC, read a chunk at a time."""

import struct
from collections.abc import Iterator
from pathlib import Path

import laspy
import numpy as np
import pyproj

from stages.clouds import degrees
from stages.clouds.fields import Fields
from stages.clouds.frame import METRES
from stages.clouds.source import CHUNK, CloudFile, check_claim
from stages.runtime.errors import InputError, reading

# GeoTIFF keys, and the EPSG codes of their values.
MODEL_TYPE, LINEAR_UNITS, VERTICAL_CRS, VERTICAL_UNITS = 1024, 3076, 4096, 4099
GEOGRAPHIC = 2
UNIT_CODES = {9001: METRES["m"], 9002: METRES["ft"], 9003: METRES["us-ft"]}
LAZ_POINTS_PER_BYTE = 100
"""Far more than LAZ reaches even on identical points."""
VLR_HEADER_BYTES = 54


def open_las(path: Path) -> CloudFile:
    header = read_header(path)

    def chunks() -> Iterator[Fields]:
        for points in point_chunks(path):
            scaled = {axis: np.asarray(points[axis]) for axis in "xyz"}
            names = [name for name in points.point_format.dimension_names if name not in set("XYZ")]
            yield scaled | {name: np.asarray(points[name]) for name in names}

    return CloudFile(
        path, header.point_count, chunks, _stated_metres(path, header), has_las_classes=True
    )


def read_header(path: Path) -> laspy.LasHeader:
    size = path.stat().st_size
    with path.open("rb") as file:
        # laspy would loop over as many records as a damaged header names.
        start = file.read(104)
        if start[:4] == b"LASF" and struct.unpack("<I", start[100:])[0] * VLR_HEADER_BYTES > size:
            raise ValueError("its header is damaged")
    with laspy.open(path, read_evlrs=False) as reader:
        header = reader.header
        room = size - header.offset_to_point_data
        per_byte = (
            LAZ_POINTS_PER_BYTE if header.are_points_compressed else 1 / header.point_format.size
        )
        check_claim(header.point_count, round(room * per_byte, 3))
        if header.start_of_first_evlr + header.number_of_evlrs * VLR_HEADER_BYTES > size:
            raise ValueError("its last records are missing, so it is truncated")
        reader.read_evlrs()
        return header


def point_chunks(path: Path) -> Iterator[laspy.ScaleAwarePointRecord]:
    remedy = "It is truncated or damaged: copy it again."
    with reading(path, "LAS", remedy), laspy.open(path) as reader:
        yield from reader.chunk_iterator(CHUNK)


def _stated_metres(path: Path, header: laspy.LasHeader) -> tuple[float, float | None] | None:
    keys = {
        key.id: key.value_offset
        for record in header.vlrs.get("GeoKeyDirectoryVlr")
        for key in record.geo_keys
    }
    try:
        crs = header.parse_crs()
    except pyproj.exceptions.CRSError as error:
        raise ValueError("its coordinate system is not valid WKT or a known EPSG code") from error
    across, up = (
        UNIT_CODES.get(keys.get(LINEAR_UNITS, 0)),
        UNIT_CODES.get(keys.get(VERTICAL_UNITS, 0)),
    )
    # A custom projection names only the geographic system that it starts from.
    in_degrees = crs.is_geographic and not across if crs else False
    if in_degrees or keys.get(MODEL_TYPE) == GEOGRAPHIC:
        raise InputError(f"{path} has its coordinates in degrees. {degrees.REMEDY}")
    if crs and crs.is_geocentric:
        raise InputError(f"{path} is earth-centred, so z is not up. Reproject it to a map CRS.")
    if crs and not crs.is_geographic:
        factors = [axis.unit_conversion_factor for axis in crs.axis_info]
        across, up = across or factors[0], up or next(iter(factors[2:]), None)
    if not up and 1024 <= keys.get(VERTICAL_CRS, 0) < 32767:
        vertical = pyproj.database.get_codes("EPSG", "VERTICAL_CRS")
        if str(keys[VERTICAL_CRS]) in vertical:
            up = pyproj.CRS.from_epsg(keys[VERTICAL_CRS]).axis_info[0].unit_conversion_factor
    return (across, up) if across else None
