"""The checks of a cloud against a model that need no network: its channels, spacing and digits."""

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.degrees import refuse_degrees
from stages.clouds.frame import Frame, unit_name
from stages.clouds.source import CHUNK
from stages.encoders.backbone import Backbone
from stages.geometry.channels import channel_ranges
from stages.geometry.grid import nearest
from stages.runtime.errors import InputError
from stages.runtime.progress import log

LEAST_POINTS = 100
"""Fewer points say nothing of their unit."""
SAMPLED_POINTS = 1000
FIRST_POINTS = 20_000
SPARSE_VOXELS = 8
SMALL_VOXELS = 4
MAP_COORDINATES = (1e5, 5e7)
CHANNEL_WORDS = {"color": "colour", "intensity": "intensity", "returns": "return numbers"}


def check_cloud(cloud: Cloud, backbone: Backbone) -> None:
    """Refuse a cloud that the model would label wrongly, and warn of one that it labels worse."""
    check_coordinates(cloud, backbone.spec.voxel_size)
    _check_channels(cloud, backbone)


def check_coordinates(cloud: Cloud, voxel_size: float) -> None:
    """Refuse coordinates that voxels of this size cannot serve."""
    refuse_degrees(cloud)
    # More points only lie closer, so the first few settle it for nearly every file.
    xyz = _first_positions(cloud, FIRST_POINTS)
    if len(xyz) < LEAST_POINTS or _spacing(xyz) > SPARSE_VOXELS * voxel_size:
        xyz = _first_positions(cloud, CHUNK)
    if len(xyz) >= LEAST_POINTS:
        _check_precision(cloud, xyz, voxel_size)
        _check_scale(cloud, xyz, voxel_size)


def _first_positions(cloud: Cloud, count: int) -> np.ndarray:
    start = cloud.take(slice(count))
    return start.xyz[start.finite()].astype(np.float64)


def _spacing(xyz: np.ndarray) -> float:
    """Return the usual distance from a point to the nearest that is not a copy of it."""
    distinct = xyz[np.unique(xyz @ [1, np.e, np.pi], return_index=True)[1]]
    sample = distinct[:: len(distinct) // SAMPLED_POINTS + 1]
    gaps = distinct[nearest(distinct, sample, 2)[:, 1]] - sample
    return float(np.median(np.linalg.norm(gaps, axis=1)))


def _check_channels(cloud: Cloud, backbone: Backbone) -> None:
    name, present = cloud.name, channel_ranges(cloud)
    if missing := [CHANNEL_WORDS[c] for c in backbone.spec.channels if c not in present]:
        problem = f"{name} has no {' or '.join(missing)}, which the model was trained with"
        if not backbone.encoder.tolerates_missing_channels:
            raise InputError(
                f"{problem}. Use a pyramid encoder with channel_dropout, or train without."
            )
        log.warning("%s. It will be labelled without, and less accurately.", problem)


def _check_precision(cloud: Cloud, xyz: np.ndarray, voxel_size: float) -> None:
    """Refuse map coordinates that have been through float32, if that is coarser than a voxel."""
    matrix = cloud.frame.matrix
    for values, metres in zip((xyz @ np.linalg.inv(matrix)).T, abs(matrix).sum(1), strict=True):
        step = float(np.spacing(np.float32(np.median(abs(values)))))
        misses = abs(values / step - np.round(values / step))
        if step * metres > voxel_size and np.quantile(misses, 0.9) < 0.05 and np.ptp(values):
            problem = (
                f"{cloud.name}: its coordinates have been rounded to float32, and lie on a grid of "
                f"{step * metres:.3g} m, but the model's voxels are {voxel_size:g} m."
            )
            if not cloud.frame.insisted:
                raise InputError(
                    f"{problem} Export it again from the original, as LAS, as doubles, or shifted "
                    f"near the origin. {how_to_insist(cloud.frame)}"
                )
            log.warning("%s Expect poor labels.", problem)
            return


def _check_scale(cloud: Cloud, xyz: np.ndarray, voxel_size: float) -> None:
    """Refuse what is plainly in another unit, unless the file or the user has stated the unit."""
    spacing, extent = _spacing(xyz), max(np.ptp(axis) for axis in xyz.T)
    if spacing > SPARSE_VOXELS * voxel_size:
        problem = f"lie {spacing:.3g} m apart, but the model's voxels are {voxel_size:g} m"
        # Maps are in metres or feet, so a sparse cloud on one is only sparse.
        on_a_map = max(20 * extent, MAP_COORDINATES[0]) < np.abs(xyz[0]).max() < MAP_COORDINATES[1]
        if "horizontal" in cloud.frame.assumed and not on_a_map:
            raise InputError(
                f"{cloud.name}: read in {unit_name(cloud.frame.metres)}, its points {problem}. Its "
                "unit is probably another: give --units (mm, cm, ft...). "
                + how_to_insist(cloud.frame)
            )
        log.warning("The points of %s %s. Expect poor labels.", cloud.name, problem)
    elif 0 < extent < SMALL_VOXELS * voxel_size and len(cloud) <= FIRST_POINTS:
        log.warning(
            "%s is only %.3g m across, but the model's voxels are %g m. Is it the right model?",
            cloud.name,
            extent,
            voxel_size,
        )


def how_to_insist(frame: Frame) -> str:
    units = unit_name(frame.metres)
    # A file's own unit need not have a name, and holds against any single one.
    units = "m" if " " in units else units
    return f"To label it as it is, give --units {units} --up {frame.up}."
