"""E57: all scans, one after another, with their poses applied. Its lengths are always metres."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pye57
from pye57 import libe57
from pye57.utils import convert_spherical_to_cartesian, get_node

from stages.clouds.fields import CHANNEL_FIELDS, Fields
from stages.clouds.source import CloudFile, check_claim

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
RENAMED = {f"color{part.title()}": part for part in CHANNEL_FIELDS["color"]} | {
    f"nor:normal{axis.upper()}": f"n{axis}" for axis in "xyz"
}
INVALID_FLAGS = {"color": "isColorInvalid", "intensity": "isIntensityInvalid"}

Limits = tuple[float, float]


def open_e57(path: Path) -> CloudFile:
    with pye57.E57(str(path)) as file:
        headers = [file.get_header(number) for number in range(file.scan_count)]
        check_claim(sum(header.point_count for header in headers), path.stat().st_size * 8)
        limits = [_limits(header) for header in headers if header.point_count]
        scans = [
            _read_scan(file, header) | {"scan": np.full(header.point_count, number, np.int32)}
            for number, header in enumerate(headers)
            if header.point_count
        ]
    if not scans:
        raise ValueError("it has no points")
    color_limits = _to_one_scale(scans, limits, "color")
    _to_one_scale(scans, limits, "intensity")
    for channel, flag in INVALID_FLAGS.items():
        lacking = [scan for scan in scans if CHANNEL_FIELDS[channel][0] not in scan]
        for scan in lacking if len(lacking) < len(scans) else ():
            scan[flag] = np.ones(len(scan["x"]), np.uint8)
    fields = {}
    for name in dict.fromkeys(name for scan in scans for name in scan):
        blank = next(scan[name].dtype for scan in scans if name in scan)
        parts = [scan.get(name, np.zeros(len(scan["x"]), blank)) for scan in scans]
        fields[name] = np.concatenate(parts)
    return replace(
        CloudFile.of_fields(path, fields, (1.0, 1.0)),
        color_limits=color_limits,
        invalid_flags={channel: flag for channel, flag in INVALID_FLAGS.items() if flag in fields},
    )


def _number(header: pye57.ScanHeader, path: str, default: float) -> float:
    """Return the number at a path such as `pose/rotation/w`. Children come in any order."""
    if not header.node.isDefined(path):
        return default
    node = get_node(header.node, path)
    return float(node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value())


def _limits(header: pye57.ScanHeader) -> dict[str, Limits]:
    """Return the stated range of the intensity and of each part of the colour."""
    paths = {part: f"colorLimits/color{part.title()}" for part in CHANNEL_FIELDS["color"]}
    stated = {
        name: (_number(header, f"{path}Minimum", 0), _number(header, f"{path}Maximum", np.nan))
        for name, path in (paths | {"intensity": "intensityLimits/intensity"}).items()
    }
    return {name: (low, high) for name, (low, high) in stated.items() if 0 < high - low < 2**33}


def _to_one_scale(
    scans: list[Fields], limits: list[dict[str, Limits]], channel: str
) -> Limits | None:
    """Bring a channel of every scan to the widest of their limits, and return those."""
    parts = [
        (scan, name, own.get(name))
        for scan, own in zip(scans, limits, strict=True)
        for name in CHANNEL_FIELDS[channel]
        if name in scan
    ]
    stated = [own for _, _, own in parts if own]
    if not stated:
        return None
    low, high = max(stated, key=lambda own: own[1] - own[0])
    for scan, name, own in parts:
        if own and own != (low, high):
            values = (scan[name] - own[0]) * ((high - low) / (own[1] - own[0])) + low
            stays_whole = scan[name].dtype.kind in "iu" and high - low >= 255
            scan[name] = _as_integers(values.round()) if stays_whole else values
    return low, high


def _as_integers(values: np.ndarray) -> np.ndarray:
    bounds = (np.min_scalar_type(int(bound)) for bound in (values.min(), values.max()))
    return values.astype(np.result_type(*bounds))


def _read_scan(file: pye57.E57, header: pye57.ScanHeader) -> Fields:
    # pye57's own readers drop invalid points and unfamiliar fields, and clip colour to 8 bits.
    prototype = libe57.StructureNode(header.points.prototype())
    types = {name: prototype.get(name).type() for name in header.point_fields}
    numeric = (libe57.E57_INTEGER, libe57.E57_SCALED_INTEGER, libe57.E57_FLOAT)
    raw = {name: np.empty(header.point_count) for name in types if types[name] in numeric}
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in raw.items():
        buffers.append(
            libe57.SourceDestBuffer(file.image_file, name, values, len(values), True, True)
        )
    reader = header.points.reader(buffers)
    check_claim(header.point_count, reader.read())
    reader.close()

    if CARTESIAN[0] in raw:
        xyz = np.column_stack([raw.pop(name) for name in CARTESIAN])
        invalid = raw.get("cartesianInvalidState")
    else:
        xyz = convert_spherical_to_cartesian(np.column_stack([raw[name] for name in SPHERICAL]))
        invalid = raw.get("sphericalInvalidState")
    if header.has_pose():
        rotation = [_number(header, f"pose/rotation/{part}", 0) for part in "wxyz"]
        shift = np.array([_number(header, f"pose/translation/{axis}", 0) for axis in "xyz"])
        xyz = file.to_global(xyz, rotation if any(rotation) else [1, 0, 0, 0], shift)
    if invalid is not None:
        xyz[invalid != 0] = np.nan
    fields = dict(zip("xyz", xyz.T, strict=True))
    for name, values in raw.items():
        # An extension's fields have a prefix such as `las:`, and no output format allows a colon.
        own_name = RENAMED.get(name, name.replace(":", "_"))
        fields[own_name] = _as_integers(values) if types[name] == libe57.E57_INTEGER else values
    return fields
