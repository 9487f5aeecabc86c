"""Comparing a cloud with what the model was trained on, before any work is done."""

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.degrees import refuse_degrees
from stages.clouds.source import CHUNK
from stages.encoders.backbone import Backbone
from stages.geometry.channels import channel_ranges
from stages.geometry.grid import nearest
from stages.runtime.errors import InputError
from stages.runtime.progress import log

LEAST_POINTS = 100
"""Fewer points say nothing of their unit."""
SAMPLED_POINTS = 1000
SPARSE_VOXELS = 8
SMALL_VOXELS = 4
MAP_COORDINATES = (1e5, 5e7)
CHANNEL_WORDS = {"color": "colour", "intensity": "intensity", "returns": "return numbers"}


def check_cloud(cloud: Cloud, backbone: Backbone) -> None:
    """Refuse a cloud that the model would label wrongly, and warn of one that it labels worse."""
    refuse_degrees(cloud)
    _check_scale(cloud, backbone.spec.voxel_size)
    _check_channels(cloud, backbone)


def _check_channels(cloud: Cloud, backbone: Backbone) -> None:
    name, present = cloud.name, channel_ranges(cloud)
    if missing := [CHANNEL_WORDS[c] for c in backbone.spec.channels if c not in present]:
        problem = f"{name} has no {' or '.join(missing)}, which the model was trained with"
        if not backbone.encoder.tolerates_missing_channels:
            raise InputError(
                f"{problem}. Use a pyramid encoder with channel_dropout, or train without."
            )
        log.warning("%s. It will be labelled without, and less accurately.", problem)


def _check_scale(cloud: Cloud, voxel_size: float) -> None:
    """Refuse what is plainly in another unit, unless the file or the user has stated the unit."""
    name, start = cloud.name, cloud.take(slice(CHUNK))
    xyz = start.xyz[start.finite()].astype(np.float64)
    if len(xyz) < LEAST_POINTS:
        return
    sample = xyz[:: len(xyz) // SAMPLED_POINTS + 1]
    spacing = np.median(np.linalg.norm(xyz[nearest(xyz, sample, 2)[:, 1]] - sample, axis=1))
    extent = max(np.ptp(axis) for axis in xyz.T)
    if spacing > SPARSE_VOXELS * voxel_size:
        problem = f"lie {spacing:.3g} m apart, but the model's voxels are {voxel_size:g} m"
        # Maps are in metres or feet, so a sparse cloud on one is only sparse.
        on_a_map = max(20 * extent, MAP_COORDINATES[0]) < np.abs(xyz[0]).max() < MAP_COORDINATES[1]
        if "horizontal" in cloud.frame.assumed and not on_a_map:
            raise InputError(
                f"{name}: read as metres, its points {problem}. Its unit is probably another: "
                "give --units (mm, cm, ft...), or --units m to label it as it is."
            )
        log.warning("The points of %s %s. Expect poor labels.", name, problem)
    elif 0 < extent < SMALL_VOXELS * voxel_size and len(cloud) <= CHUNK:
        log.warning(
            "%s is only %.3g m across, but the model's voxels are %g m. Is it the right model?",
            name,
            extent,
            voxel_size,
        )
