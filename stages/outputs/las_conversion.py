"""A cloud of another format as LAS points."""

from pathlib import Path

import laspy
import numpy as np

from stages.clouds.fields import CHANNEL_FIELDS, Fields, find_field, plain, require_field
from stages.clouds.las import extra_values
from stages.clouds.las_crs import units_as_wkt
from stages.clouds.las_extra_bytes import ExtraField, standard_names
from stages.clouds.las_records import WKT, Record
from stages.clouds.source import CloudFile
from stages.geometry.channels import SAMPLED_ROWS, color_limits
from stages.outputs.labelling import earlier_fields
from stages.outputs.las_input import APPENDIX, LasInput
from stages.outputs.storable import storable
from stages.runtime.errors import InputError

FINEST_SCALE_EXPONENT = -6
COARSEST_SCALE = 0.01
SCAN_ANGLE_STEP = 0.006
MAX_SCAN_ANGLE = 180
MAX_RETURNS = 15


def as_las(source: CloudFile, added: set[str]) -> LasInput:
    """Return a cloud in point format 6 or 7, with names that make way for the `added` fields.

    A field goes into the standard one of its name if it fits, and else into an extra one.
    """
    fields = source.fields()
    axes = [fields.pop(require_field(source.path, fields, axis)) for axis in "xyz"]
    standard = _take_color(fields, source.color_limits)
    header = laspy.LasHeader(version="1.4", point_format=7 if standard else 6)

    # LAS has no NaN. Such a point is put at the offset, and withheld.
    finite = _finite(axes)
    header.offsets, header.scales = grid(source.path, axes)
    for name, values, offset, scale in zip("XYZ", axes, header.offsets, header.scales, strict=True):
        standard[name] = np.where(finite, (values.astype(float) - offset) / scale, 0).round()
    standard |= _take_returns(fields, source.count) | _take_scan_angle(fields)
    for dimension in header.point_format.standard_dimensions:
        own = _numeric(fields, dimension.name)
        if own and dimension.name not in standard and _fits(fields[own], dimension):
            standard[dimension.name] = fields.pop(own)
    standard["withheld"] = np.where(finite, standard.get("withheld", 0), 1)

    # PDAL would take an extra field called GpsTime, say, for the standard one.
    reserved = standard_names(header.point_format.id) | added
    spellings = {plain(name) for name in (*reserved, "scan_angle_rank")}
    reserved |= {name for name in fields if name.isalpha() and name.lower() in spellings}
    stored = storable(fields, reserved.union(earlier_fields(fields)))
    extras = [ExtraField.new(name, values.dtype) for name, values in stored.fields.items()]
    header.point_format = with_extra_bytes(header.point_format.id, extras)
    points = laspy.PackedPointRecord.zeros(source.count, header.point_format)
    for name, values in standard.items():
        points[name] = values.astype(points.point_format[name].dtype or np.uint8, copy=False)
    for name, values in stored.fields.items():
        extra_values(points, extras)[name] = values
    records = [Record(APPENDIX, b"Text values", stored.appendix, True)] if stored.appendix else []
    across, up = source.stated_metres or (None, None)
    if {across or 1, up or 1} != {1}:  # Or the output would be taken for metres.
        wkt = units_as_wkt(across or 1, up).encode() + b"\0"
        records.append(Record(WKT, b"Units", wkt, False))
    return LasInput(header, records, extras, stored.notes, [points])


def with_extra_bytes(number: int, extras: list[ExtraField]) -> laspy.PointFormat:
    """Return a point format with room for these fields, which laspy sees as plain bytes."""
    point_format = laspy.PointFormat(number)
    size = sum(extra.dtype.itemsize for extra in extras)
    for start in range(0, size, 255):  # The most plain bytes that one field may have.
        width = min(255, size - start)
        point_format.add_extra_dimension(
            laspy.ExtraBytesParams(f"_{start}", np.dtype(f"{width}u1" if width > 1 else "u1"))
        )
    return point_format


def grid(path: Path, axes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets and the finest scales at which 32-bit integers hold the coordinates."""
    finite = _finite(axes)
    if not finite.all():
        axes = [values[finite] if finite.any() else np.zeros(1) for values in axes]
    offsets = np.floor([float(values.min()) for values in axes])
    extents = np.array([float(values.max()) for values in axes]) - offsets
    exponents = np.ceil(np.log10(np.maximum(extents, 1) / (2**31 - 1)))
    scales = 10 ** np.maximum(exponents, FINEST_SCALE_EXPONENT)
    if scales.max() > COARSEST_SCALE:
        # The unit may be small, so a coarse scale harms only a cloud whose bulk is small too.
        bulk = max(np.ptp(np.quantile(values, [0.25, 0.75], method="nearest")) for values in axes)
        if scales.max() > 1e-7 * bulk:
            raise InputError(
                f"{path} spans {extents.max():.3g} units, so LAS would round its coordinates to "
                f"steps of {scales.max():g}. Remove its far points, or leave out --laz."
            )
    return offsets, scales


def _finite(axes: list[np.ndarray]) -> np.ndarray:
    x, y, z = map(np.isfinite, axes)
    return x & y & z


def _numeric(fields: Fields, wanted: str) -> str | None:
    """Return the field of this name, if it has one number for each point."""
    names = (name for name, v in fields.items() if v.dtype.kind in "biuf" and v.ndim == 1)
    return find_field(names, wanted)


def _fits(values: np.ndarray, dimension: laspy.DimensionInfo) -> bool:
    if dimension.name == "gps_time":
        return bool((np.abs(values.astype(float)) < 2**53).all())
    is_whole = values.dtype.kind != "f" or (values == values.round()).all()
    return bool(is_whole and dimension.min <= values.min() and values.max() <= dimension.max)


def _take_color(fields: Fields, limits: tuple[float, float] | None) -> Fields:
    """Remove the colour from `fields`, and return it in 16 bits."""
    names = [name for part in CHANNEL_FIELDS["color"] if (name := _numeric(fields, part))]
    if len(names) < 3:
        return {}
    color = np.stack([fields.pop(name) for name in names]).astype(np.float32)
    low, high = limits or color_limits(color[:, :: color.shape[1] // SAMPLED_ROWS + 1])
    wide = np.nan_to_num((color - low) * (65535 / (high - low))).round().clip(0, 65535)
    return dict(zip(CHANNEL_FIELDS["color"], wide, strict=True))


def _take_returns(fields: Fields, count: int) -> Fields:
    """Return valid return numbers, from 1 up to the number of returns, and 1 of 1 by default.

    A field is removed from `fields` unless a value had to change.
    """
    valid = {}
    least = np.ones(count, np.uint8)
    for part in CHANNEL_FIELDS["returns"]:
        if name := _numeric(fields, part):
            given = np.nan_to_num(fields[name].astype(float))
            least = given.clip(least, MAX_RETURNS).astype(np.uint8)
            if (least == fields[name]).all():
                del fields[name]
        valid[part] = least
    return valid


def _take_scan_angle(fields: Fields) -> Fields:
    """Return the scan angle in LAS steps. One given in degrees also stays in `fields`."""
    name = _numeric(fields, "scan_angle") or _numeric(fields, "scan_angle_rank")
    angles = fields[name].astype(float) if name else np.zeros(1)
    widest = np.abs(angles).max()
    if name and widest <= MAX_SCAN_ANGLE:
        return {"scan_angle": (angles / SCAN_ANGLE_STEP).round()}
    if name and widest <= round(MAX_SCAN_ANGLE / SCAN_ANGLE_STEP) and not (angles % 1).any():
        return {"scan_angle": fields.pop(name)}
    return {"scan_angle": np.zeros(1)}
