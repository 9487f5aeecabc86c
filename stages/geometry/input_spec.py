"""Deriving the voxel size and the input channels from training clouds."""

from collections.abc import Iterable

import numpy as np

from stages.clouds.cloud import CHANNEL_WIDTHS, Cloud
from stages.geometry.channels import channel_ranges
from stages.geometry.grid import group_by_cell
from stages.geometry.tiles import Tiling
from stages.geometry.voxels import InputSpec

ROUND_SIZES = [
    round(step * 10.0**power, 6)
    for power in range(-4, 2)
    for step in (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
]
POINTS_PER_VOXEL = 2.5
SAMPLE_VOXELS = 500_000
FINEST_SCENE_VOXEL = 0.06
"""However dense a scan, finer voxels would cost a network its view of whole objects."""
FROM_ABOVE, WIDEST_ROOM = 0.25, 15.0
"""Metres. Scans with coarser voxels were made from above, unless they are as small as a room."""


def is_aerial(voxel_size: float, width: float) -> bool:
    """Return whether a scan with such voxels and so many metres across was made from above."""
    return voxel_size >= FROM_ABOVE and width > WIDEST_ROOM


def infer_input_spec(clouds: Iterable[Cloud]) -> InputSpec:
    """Return the median of the clouds' voxel sizes, and the channels that most of them have."""
    sizes = []
    channels: list[str] = []
    for cloud in clouds:
        sizes.append(_voxel_size(cloud))
        channels.extend(channel_ranges(cloud))
    usual = tuple(name for name in CHANNEL_WIDTHS if 2 * channels.count(name) >= len(sizes))
    return InputSpec(sorted(sizes)[len(sizes) // 2], usual)


def _voxel_size(cloud: Cloud) -> float:
    """Return the least round size at which voxels hold a few points each."""
    extent = float(np.ptp(cloud.xyz, axis=0).max())
    finest = min(FINEST_SCENE_VOXEL, extent / 50)
    tiling = Tiling(cloud, FINEST_SCENE_VOXEL, SAMPLE_VOXELS)
    tiles = (tiling.tile(box, halo=0).xyz for box in tiling.boxes[:: len(tiling.boxes) // 8 + 1])
    sample = max(tiles, key=len) * FINEST_SCENE_VOXEL
    for size in ROUND_SIZES:
        if size >= finest:
            occupied = group_by_cell(sample, size).max() + 1
            if len(sample) >= POINTS_PER_VOXEL * occupied:
                break
    return size
