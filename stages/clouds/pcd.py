"""The Point Cloud Library's PCD."""

import re
from pathlib import Path

import numpy as np
from pypcd4 import PointCloud

from stages.clouds.source import CloudFile, check_claim

PADDING_PREFIX = "#$%&~~"
"""pypcd4's name for a field called `_`."""
LZF_POINTS_PER_BYTE = 10


def open_pcd(path: Path) -> CloudFile:
    with path.open("rb") as file:
        claim = re.search(rb"^POINTS\s+(\d+)", file.read(2**16), re.MULTILINE)
    if claim is None:
        raise ValueError("its header has no POINTS line")
    check_claim(int(claim[1]), path.stat().st_size * LZF_POINTS_PER_BYTE)
    points = np.atleast_1d(PointCloud.from_path(path).pc_data)
    check_claim(int(claim[1]), len(points))
    names = [name for name in points.dtype.names or () if not name.startswith(PADDING_PREFIX)]
    fields = {name: points[name] for name in names}
    for name in {"rgb", "rgba"} & fields.keys():
        # Four bytes, whatever type the header gives them.
        packed = np.ascontiguousarray(fields[name]).view(np.uint32)
        for part, shift in (("red", 16), ("green", 8), ("blue", 0)):
            fields.setdefault(part, (packed >> shift).astype(np.uint8))
    return CloudFile.of_fields(path, fields)
