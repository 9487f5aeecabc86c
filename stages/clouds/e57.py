"""E57: all scans, one after another, with their poses applied. Its lengths are always metres."""

from pathlib import Path

import numpy as np
import pye57
from pye57 import libe57
from pye57.utils import convert_spherical_to_cartesian

from stages.clouds.fields import Fields
from stages.clouds.source import CloudFile, check_claim

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
RENAMED = {"colorRed": "red", "colorGreen": "green", "colorBlue": "blue"}


def open_e57(path: Path) -> CloudFile:
    with pye57.E57(str(path)) as file:
        headers = [file.get_header(number) for number in range(file.scan_count)]
        check_claim(sum(header.point_count for header in headers), path.stat().st_size * 8)
        scans = [
            _read_scan(file, header) | {"scan": np.full(header.point_count, number, np.int32)}
            for number, header in enumerate(headers)
            if header.point_count
        ]
    if not scans:
        raise ValueError("it has no points")
    fields = {}
    for name in dict.fromkeys(name for scan in scans for name in scan):
        blank = next(scan[name].dtype for scan in scans if name in scan)
        parts = [scan.get(name, np.zeros(len(scan["x"]), blank)) for scan in scans]
        fields[name] = np.concatenate(parts)
    return CloudFile.of_fields(path, fields, (1.0, 1.0))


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
        xyz = file.to_global(xyz, header.rotation, header.translation)
    if invalid is not None:
        xyz[invalid != 0] = np.nan
    fields = dict(zip("xyz", xyz.T, strict=True))
    for name, values in raw.items():
        if types[name] == libe57.E57_INTEGER:
            bounds = (np.min_scalar_type(int(bound)) for bound in (values.min(), values.max()))
            values = values.astype(np.result_type(*bounds))
        fields[RENAMED.get(name, name)] = values
    return fields
