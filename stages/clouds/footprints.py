"""Where and when a file was scanned, as far as its header says."""

import struct
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path

import laspy
import numpy as np
from pyproj import CRS

from stages.clouds.formats import LAS_SUFFIXES, open_cloud
from stages.clouds.frame import MAP_COORDINATES
from stages.clouds.las import read_header
from stages.clouds.las_crs import read_crs
from stages.clouds.las_records import read_records
from stages.clouds.read_options import ReadOptions
from stages.runtime.errors import InputError, reading

SAMPLED_POINTS = 1_000_000


@dataclass(frozen=True)
class Footprint:
    path: Path
    count: int
    bounds: np.ndarray
    """(2, 3) the least and the greatest x, y and z, in metres."""
    kind: tuple[object, ...]
    """Files can be joined only if this is equal: their CRS, their units and their channels."""
    scanned: float | None
    """The first point's time in seconds, if that says which day it was."""
    written: date | None


def read_footprint(path: Path, options: ReadOptions) -> Footprint | None:
    """Return the footprint of a georeferenced LAS file. Any other file has none, and one that
    cannot be read is left for its reader to refuse."""
    if path.suffix.lower() not in LAS_SUFFIXES:
        return None
    try:
        with reading(path, "LAS"):
            header = read_header(path)
            crs = read_crs(read_records(path), header.global_encoding.wkt)
            scanned = _first_time(path, header)
    except InputError:
        return None
    frame = options.frame(None, crs.metres())
    bounds = frame.apply(np.array([header.mins, header.maxs]))
    is_mapped = crs.horizontal and crs.horizontal.is_projected
    # One far axis is enough, since a northing is small near the equator.
    is_mapped = is_mapped or abs(bounds[:, :2]).min(axis=0).max() > MAP_COORDINATES[0]
    if not (is_mapped and frame.up == "+z" and header.point_count and np.isfinite(bounds).all()):
        return None
    has_color = "red" in header.point_format.standard_dimension_names
    kind = (*(crs_code(part.to_wkt()) for part in crs.parts), frame.metres, has_color)
    return Footprint(path, header.point_count, bounds, kind, scanned, header.creation_date)


def with_true_bounds(tile: Footprint, options: ReadOptions) -> Footprint:
    """Return a footprint whose box is that of the file's points, without noise and far strays."""
    try:
        chunks = open_cloud(tile.path).clouds(options)
        xyz = np.concatenate(
            [c.xyz[c.finite()][:: tile.count // SAMPLED_POINTS + 1] for c in chunks]
        )
    except InputError:
        return tile
    if not len(xyz):
        return tile
    low, high = np.quantile(xyz, [0.001, 0.999], axis=0)
    xyz = xyz[(abs(xyz - (low + high) / 2) <= 0.55 * (high - low))[:, :2].all(axis=1)]
    return replace(tile, bounds=np.array([xyz.min(axis=0), xyz.max(axis=0)])) if len(xyz) else tile


@cache
def crs_code(wkt: str) -> object:
    """Return what the ways of writing one system have in common."""
    return CRS.from_wkt(wkt).to_epsg() or wkt


def _first_time(path: Path, header: laspy.LasHeader) -> float | None:
    fields = header.point_format.dtype().fields
    if "gps_time" not in fields or not header.global_encoding.gps_time_type:
        return None
    with path.open("rb") as file:
        # LAZ has the place of its chunk table, and then the first point uncompressed.
        file.seek(
            header.offset_to_point_data + 8 * header.are_points_compressed + fields["gps_time"][1]
        )
        (seconds,) = struct.unpack("<d", file.read(8).ljust(8, b"\0"))
    return seconds if seconds and np.isfinite(seconds) else None
