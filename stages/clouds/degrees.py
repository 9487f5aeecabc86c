"""Noticing longitudes and latitudes in a file that names no CRS."""

import numpy as np

from stages.clouds.cloud import Cloud
from stages.runtime.errors import InputError

REMEDY = "Reproject it to a CRS in metres or feet, for example with PDAL's reprojection filter."
LEAST_POINTS, SAMPLED_POINTS = 100, 5000
TALLER_THAN_WIDE = 100
MOST_DEGREES = 2
"""No scan is wider, so a wider needle has its heights in a smaller unit."""


def refuse_degrees(cloud: Cloud) -> None:
    """Refuse a cloud of no stated unit that is a needle, as degrees with heights in metres are."""
    sample = cloud.take(slice(None, None, len(cloud) // SAMPLED_POINTS + 1))
    xyz = sample.xyz[sample.finite()].astype(np.float64)
    if "horizontal" not in cloud.frame.assumed or len(xyz) < LEAST_POINTS:
        return
    # A few wild points, such as -9999 for a missing height, make no needle.
    low, high = np.quantile(xyz, [0.02, 0.98], axis=0)
    width, height = (high - low)[:2].max(), (high - low)[2]
    on_the_globe = (np.maximum(-low, high)[:2] <= (360, 180)).all()
    if on_the_globe and 0 < TALLER_THAN_WIDE * width < height and width < MOST_DEGREES:
        raise InputError(f"{cloud.name} seems to have its coordinates in degrees. {REMEDY}")
