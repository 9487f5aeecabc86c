"""Colour, intensity and returns on one scale, whatever range a file uses."""

import numpy as np

from stages.clouds.cloud import Cloud
from stages.geometry.grid import group_means

Ranges = dict[str, tuple[float, float]]

FULL_COLORS = (1.0, 255.0, 1023.0, 4095.0, 65535.0)
"""Floats, and 8, 10, 12 and 16 bits."""
PERCENT, FOURTEEN_BITS = 100.0, 16383.0
"""A dark scan of the next usual scale fits these too, so they need more evidence."""
CODE_GAP, LEAST_SHADES = 8, 16
OVERSHOOT = 1.2
BRIGHTEST = 100
"""The most that an intensity counts for, as a multiple of the mean."""
SAMPLED_ROWS = 50_000


def channel_ranges(cloud: Cloud) -> Ranges:
    """Return the zero and the unit of each channel that says something.

    A constant one is left out. No few values, however wild, change a range, and points without
    a position do not count.
    """
    ranges = {}
    for name, values in cloud.channels.items():
        rows = slice(None, None, len(cloud) // SAMPLED_ROWS + 1)
        sample = values[rows][cloud.take(rows).finite()]
        sample = sample[np.isfinite(sample)]
        if not sample.size or sample.min() == sample.max():
            continue
        if name == "color":
            ranges[name] = _color_range(sample)
        elif name == "intensity":
            if not np.isin(sample, (0, 1)).all():  # Or it is some program's flag.
                ranges[name] = _intensity_range(values[cloud.finite()], sample)
        else:
            ranges[name] = (0.0, 1.0)
    return ranges


def full_color(values: np.ndarray) -> float:
    """Return the value that stands for full colour: the least usual one that nearly all fit."""
    lit = values[np.isfinite(values) & (values > 0)]
    shades = np.unique(lit)
    if len(shades) > LEAST_SHADES and shades[-1] / CODE_GAP > shades[-2]:
        lit = lit[lit < shades[-1]]  # One value far above all others is a code for a missing one.
    bright, top = np.quantile(lit, [0.98, 0.999], method="nearest") if lit.size else (255, 255)
    if bright > 255 and not ((lit % 257).any() and (lit % 256).any()):
        return FULL_COLORS[-1]  # 8 bits widened to 16, however dark.
    full = next((full for full in FULL_COLORS if bright <= OVERSHOOT * full), FULL_COLORS[-1])
    if full == 255 and PERCENT / 2 < top <= PERCENT:
        is_clipped = np.count_nonzero(lit == PERCENT) > 2 * np.count_nonzero(lit == PERCENT - 1)
        if (is_clipped and top == PERCENT) or np.mean(lit % 1 > 0) > 0.5:
            return PERCENT
    return FOURTEEN_BITS if full > FOURTEEN_BITS >= top else full


def color_limits(values: np.ndarray) -> tuple[float, float]:
    """Return the values that stand for black and for full colour."""
    # Colour centred on zero has many negative shades. A code for a missing value is only one.
    dark = values[(values < 1 - OVERSHOOT) & (values >= -OVERSHOOT)]
    if len(np.unique(dark)) > LEAST_SHADES and len(dark) > 0.02 * values.size:
        return -1.0, 1.0
    return 0.0, full_color(values)


def _color_range(sample: np.ndarray) -> tuple[float, float]:
    black, full = color_limits(sample)
    return black, full - black


def _intensity_range(values: np.ndarray, sample: np.ndarray) -> tuple[float, float]:
    """Sensors share no scale, so intensity counts relative to the cloud's mean."""
    low, high = np.quantile(sample, [0.02, 0.98])
    if low == high:
        low, high = float(sample.min()), float(sample.max())
    # Far outside the bulk lie retro-reflectors, and codes for a missing value.
    usual = values[(values >= low - (high - low)) & (values <= high + 10 * (high - low))]
    zero = min(float(usual.min()), 0.0)
    return zero, float(usual.mean(dtype=np.float64)) - zero


def voxel_means(
    name: str, values: np.ndarray, voxel_of_row: np.ndarray, zero: float, unit: float
) -> np.ndarray:
    """Return each voxel's mean of (N, width) raw values, normalised, and a last column of 1.

    A missing value is left out, as is a colour far beyond white, and a voxel that has no other is 0
    throughout.
    """
    limit = CODE_GAP * unit if name == "color" else np.inf
    # Linear, and with nothing missing: the mean may go first.
    if name == "color" and values.dtype.kind in "iu" and int(values.max(initial=0)) <= limit:
        means = normalise(name, group_means(values, voxel_of_row), zero, unit)
        return np.column_stack([means, np.ones(len(means))])
    is_valid = (np.isfinite(values) & (values <= np.float64(limit))).all(axis=1, keepdims=True)
    scaled = np.hstack([normalise(name, values, zero, unit) * is_valid, is_valid])
    sums = group_means(scaled, voxel_of_row)
    return sums / np.maximum(sums[:, -1:], 1e-12)


def normalise(name: str, values: np.ndarray, zero: float, unit: float) -> np.ndarray:
    """Return (N, width) raw values as values of order one around zero."""
    scaled = np.nan_to_num((values.astype(np.float32) - zero) / unit, posinf=0, neginf=0)
    if name == "color":
        return 4 * scaled.clip(0, 1) - 2
    if name == "intensity":
        return 3 * np.log1p(scaled.clip(0, BRIGHTEST)) - 2
    number, count = scaled.T
    return np.stack([number > 1, number < count], axis=1) * np.float32(2)
