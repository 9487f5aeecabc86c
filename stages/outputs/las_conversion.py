"""A cloud of another format as LAS points."""

import laspy
import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.fields import CHANNEL_FIELDS, find_field, names_making_way, require_field
from stages.clouds.source import CloudFile
from stages.geometry.channels import channel_ranges
from stages.outputs.ply import storable

FINEST_SCALE_EXPONENT = -6


def as_las(source: CloudFile) -> tuple[laspy.LasHeader, laspy.PackedPointRecord, list[str]]:
    """Return a header, the points, and notes on their fields.

    A field goes into the standard one of its name if it fits, and else into an extra one.
    """
    fields = source.fields()
    xyz = np.column_stack(
        [fields.pop(require_field(source.path, fields, axis)) for axis in "xyz"]
    ).astype(float)
    fields, notes = storable(fields)
    has_color = all(find_field(fields, name) for name in CHANNEL_FIELDS["color"])
    if has_color:
        parts = [require_field(source.path, fields, name) for name in CHANNEL_FIELDS["color"]]
        color = np.column_stack([fields.pop(name) for name in parts])
        _, unit = channel_ranges(Cloud(xyz, {"color": color})).get("color", (0, 255))
        wide = np.nan_to_num(color * (65535 / unit)).round().clip(0, 65535)
        fields |= dict(zip(CHANNEL_FIELDS["color"], wide.T, strict=True))
    header = laspy.LasHeader(version="1.4", point_format=7 if has_color else 6)
    header.global_encoding.wkt = True

    # LAS has no NaN. Such a point is put at the offset, and withheld.
    finite = np.isfinite(xyz).all(axis=1)
    header.offsets = np.floor(xyz[finite].min(axis=0)) if finite.any() else np.zeros(3)
    local = np.where(finite[:, None], xyz - header.offsets, 0)
    exponent = np.ceil(np.log10(max(local.max(), 1) / (2**31 - 1)))
    header.scales = np.full(3, 10 ** max(exponent, FINEST_SCALE_EXPONENT))
    standard = dict(zip("XYZ", (local / header.scales).round().T, strict=True))

    for dimension in header.point_format.standard_dimensions:
        if dimension.name not in standard and (name := find_field(fields, dimension.name)):
            values = fields[name]
            in_range = (values >= dimension.min) & (values <= dimension.max)
            if in_range.all() and (dimension.name == "gps_time" or not (values % 1).any()):
                standard[dimension.name] = fields.pop(name)
    standard["withheld"] = np.where(finite, standard.get("withheld", 0), 1)
    renamed = names_making_way(fields, header.point_format.standard_dimension_names)
    header.add_extra_dims(
        [laspy.ExtraBytesParams(renamed[n], v.dtype.newbyteorder("<")) for n, v in fields.items()]
    )

    points = laspy.PackedPointRecord.zeros(len(xyz), header.point_format)
    for name, values in standard.items():
        points[name] = values if name == "gps_time" else values.astype(np.int64)
    for name, values in fields.items():
        points[renamed[name]] = values
    return header, points, notes
