"""Colour, intensity and returns on one scale, whatever range a file uses."""

import numpy as np

from stages.clouds.cloud import Cloud
from stages.geometry.grid import group_means

Ranges = dict[str, tuple[float, float]]


def channel_ranges(cloud: Cloud) -> Ranges:
    """Return the zero and the unit of each channel that says something.

    A constant one is left out.
    """
    ranges = {}
    for name, values in cloud.channels.items():
        low = float(np.fmin.reduce(values, axis=None))
        high = float(np.fmax.reduce(values, axis=None))
        if not high > low:
            continue
        if name == "color":
            ranges[name] = (0.0, 1.0 if high <= 1 else 255.0 if high <= 255 else 65535.0)
        elif name == "intensity":
            # Sensors share no scale, so intensity counts relative to the cloud's mean.
            zero = min(low, 0.0)
            ranges[name] = (zero, float(np.nanmean(values, dtype=np.float64)) - zero)
        else:
            ranges[name] = (0.0, 1.0)
    return ranges


def voxel_means(
    name: str, values: np.ndarray, voxel_of_row: np.ndarray, zero: float, unit: float
) -> np.ndarray:
    """Return each voxel's mean of (N, width) raw values, normalised."""
    if name == "color" and values.dtype.kind in "iu":  # Linear and finite: the mean may go first.
        return normalise(name, group_means(values, voxel_of_row), zero, unit)
    return group_means(normalise(name, values, zero, unit), voxel_of_row)


def normalise(name: str, values: np.ndarray, zero: float, unit: float) -> np.ndarray:
    """Return (N, width) raw values as values of order one around zero."""
    scaled = np.nan_to_num((values.astype(np.float32) - zero) / unit, posinf=0, neginf=0)
    if name == "color":
        return 4 * scaled - 2
    if name == "intensity":
        return 3 * np.log1p(scaled) - 2
    number, count = scaled.T
    return np.stack([number > 1, number < count], axis=1) * np.float32(2)
