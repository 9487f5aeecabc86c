"""Telling rooms, streets and aerial tiles apart, which need different voxels and cameras."""

from dataclasses import replace

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK
from stages.config.library import Place
from stages.geometry.grid import group_by_cell, group_max
from stages.geometry.input_spec import FROM_ABOVE, WIDEST_ROOM, infer_input_spec
from stages.geometry.voxels import InputSpec

VOXEL_SIZES = {"indoor": 0.06, "street": 0.15, "aerial": 0.4}
ROOM_HEIGHT = (1.9, 8.0)
"""Metres. A cloud that is wider than a room is indoors only if most of it has such a ceiling."""


def recognise(cloud: Cloud) -> tuple[Place, InputSpec]:
    """Return the kind of place that a cloud's first points show, and how to voxelise it."""
    sample = cloud.take(slice(CHUNK))
    sample = sample.take(sample.finite())
    spec, xyz = infer_input_spec([sample]), sample.xyz
    width = np.subtract(*np.quantile(xyz[:, :2], [0.99, 0.01], axis=0)).max()
    place: Place = "aerial"
    is_dense, has_returns = spec.voxel_size < FROM_ABOVE, "returns" in spec.channels
    if width < WIDEST_ROOM:
        place = "indoor" if is_dense or not has_returns else "aerial"
    elif is_dense and _roofed_share(xyz) > 0.5:
        place = "indoor"
    elif is_dense and not has_returns:
        place = "street"
    return place, replace(spec, voxel_size=voxel_size(place, spec.voxel_size))


def voxel_size(place: Place, inferred: float) -> float:
    """Return the size of voxels to look at. A sparse cloud needs larger ones than is usual."""
    return max(VOXEL_SIZES[place], inferred / 2)


def _roofed_share(xyz: np.ndarray) -> float:
    """Return the share of square metres that have the usual height, if that is a room's."""
    columns = group_by_cell(xyz[:, :2], 1)
    heights = group_max(xyz[:, 2], columns) + group_max(-xyz[:, 2], columns)
    usual = np.median(heights)
    return float((abs(heights - usual) < 0.3).mean() * (ROOM_HEIGHT[0] < usual < ROOM_HEIGHT[1]))
