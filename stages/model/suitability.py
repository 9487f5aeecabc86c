"""The checks of a cloud against a model that need no network: its channels, spacing and digits."""

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.degrees import refuse_degrees
from stages.clouds.frame import MAP_COORDINATES, METRES, Frame, unit_name
from stages.clouds.source import CHUNK
from stages.encoders.backbone import Backbone
from stages.geometry.channels import channel_ranges
from stages.geometry.neighbours import nearest
from stages.geometry.voxels import InputSpec
from stages.runtime.errors import InputError
from stages.runtime.progress import log

LEAST_POINTS = 100
"""Fewer points say nothing of their unit."""
SAMPLED_POINTS = 1000
FIRST_POINTS = 20_000
SPARSE_VOXELS = 8
SMALL_VOXELS = 4
UNEVEN_GRID, LEAST_GRID_LINES = 3, 4
CHANNEL_WORDS = {"color": "colour", "intensity": "intensity", "returns": "return numbers"}


def check_cloud(cloud: Cloud, backbone: Backbone) -> None:
    """Refuse a cloud that the model would label wrongly, and warn of one that it labels worse."""
    check_coordinates(cloud, backbone.spec.voxel_size)
    if backbone.encoder.tolerates_missing_channels:
        warn_of_missing_channels(cloud, backbone.spec)
    elif problem := _missing_channels(cloud, backbone.spec):
        raise InputError(
            f"{problem}. Use a pyramid encoder with channel_dropout, or train without."
        )


def check_coordinates(cloud: Cloud, voxel_size: float) -> None:
    """Refuse coordinates that voxels of this size cannot serve."""
    refuse_degrees(cloud)
    # More points only lie closer, so the first few settle it for nearly every file.
    xyz = _first_positions(cloud, FIRST_POINTS)
    if (spacing := _spacing(xyz)) > SPARSE_VOXELS * voxel_size:
        xyz = _first_positions(cloud, CHUNK)
        spacing = _spacing(xyz)
    if len(xyz) >= LEAST_POINTS:
        spread = np.vstack([xyz[:LEAST_POINTS], _random_positions(cloud)])
        _check_precision(cloud, spread, voxel_size)
        _check_scale(cloud, xyz, spacing, voxel_size, np.ptp(spread, axis=0).max())


def _first_positions(cloud: Cloud, count: int) -> np.ndarray:
    start = cloud.take(slice(count))
    return start.xyz[start.finite()].astype(np.float64)


def _random_positions(cloud: Cloud) -> np.ndarray:
    """Return points from all over the cloud. A stride would thin a raster along one axis only."""
    rows = np.random.default_rng(0).choice(len(cloud), min(len(cloud), FIRST_POINTS), False)
    return _first_positions(cloud.take(np.sort(rows)), FIRST_POINTS)


def _spacing(xyz: np.ndarray) -> float:
    """Return the usual distance from a point to the nearest that is not a copy of it.

    It is infinite if there are too few points to tell.
    """
    if len(xyz) < LEAST_POINTS:
        return np.inf
    distinct = xyz[np.unique(xyz @ [1, np.e, np.pi], return_index=True)[1]]
    sample = distinct[:: len(distinct) // SAMPLED_POINTS + 1]
    gaps = distinct[nearest(distinct, sample, 2)[:, 1]] - sample
    return float(np.median(np.linalg.norm(gaps, axis=1)))


def warn_of_missing_channels(cloud: Cloud, spec: InputSpec) -> None:
    if problem := _missing_channels(cloud, spec):
        log.warning("%s. It will be labelled without, and less accurately.", problem)


def _missing_channels(cloud: Cloud, spec: InputSpec) -> str | None:
    present = channel_ranges(cloud)
    missing = " or ".join(CHANNEL_WORDS[name] for name in spec.channels if name not in present)
    return f"{cloud.name} has no {missing}, which the model was trained with" if missing else None


def _check_precision(cloud: Cloud, xyz: np.ndarray, voxel_size: float) -> None:
    """Refuse map coordinates that have been through float32, if that is coarser than a voxel."""
    matrix = cloud.frame.matrix
    steps = _float32_steps(xyz @ np.linalg.inv(matrix))
    for step, metres in zip(steps, abs(matrix).sum(1), strict=True):
        if step * metres > voxel_size:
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


def _float32_steps(xyz: np.ndarray) -> np.ndarray:
    """Return the (3,) steps of the grid that float32 has left on a file's coordinates, or 0."""
    own = np.spacing(np.median(abs(xyz), axis=0).astype(np.float32)).astype(np.float64)
    misses = np.quantile(abs(xyz / own - np.round(xyz / own)), 0.9, axis=0)
    steps = np.where((misses < 0.05) & (np.ptp(xyz, axis=0) > 0), own, 0)
    # A shift to the origin keeps the grid. Rasters and voxels have one too, but theirs is square,
    # while a northing loses more digits than an easting.
    seen = np.array([_grid_step(xyz[:, 0]), _grid_step(xyz[:, 1])])
    if seen.min() > 0:
        power = 2 ** np.log2(seen.max()).round()
        if abs(seen.max() / power - 1) < 0.03 and power > UNEVEN_GRID * seen.min():
            steps[seen.argmax()] = power
    return steps


def _grid_step(values: np.ndarray) -> float:
    """Return the step of the grid that (N,) values lie on, or 0."""
    gaps = np.diff(np.unique(values))
    if len(gaps) < LEAST_GRID_LINES:
        return 0.0
    step = float(gaps.min())
    return step if np.quantile(abs(gaps / step - np.round(gaps / step)), 0.9) < 0.05 else 0.0


def _check_scale(
    cloud: Cloud, xyz: np.ndarray, spacing: float, voxel_size: float, extent: float
) -> None:
    """Refuse what is plainly in another unit, unless the file or the user has stated the unit."""
    if spacing > SPARSE_VOXELS * voxel_size:
        problem = f"lie {spacing:.3g} m apart, but the model's voxels are {voxel_size:g} m"
        # Maps are in metres or feet, so a sparse cloud on one is only sparse. Millimetres are
        # large numbers too, but those near their origin, or beyond any map, are not on one.
        width = np.ptp(xyz, axis=0).max()
        on_a_map = max(20 * width, MAP_COORDINATES[0]) < np.abs(xyz[0]).max() < MAP_COORDINATES[1]
        if "horizontal" in cloud.frame.assumed and not on_a_map:
            raise InputError(
                f"{cloud.name}: read in {unit_name(cloud.frame.metres)}, its points {problem}. Its "
                "unit is probably another: give --units (mm, cm, ft...). "
                + how_to_insist(cloud.frame)
            )
        log.warning("The points of %s %s. Expect poor labels.", cloud.name, problem)
    elif 0 < extent < SMALL_VOXELS * voxel_size:
        if "horizontal" in cloud.frame.assumed and spacing * METRES["km"] < 2 * voxel_size:
            raise InputError(
                f"{cloud.name} is only {extent:.3g} m across, but the model's voxels are "
                f"{voxel_size:g} m. Give --units km, if it is so. {how_to_insist(cloud.frame)}"
            )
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
