"""Noticing longitudes and latitudes in a file that names no CRS."""

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK
from stages.runtime.errors import InputError

REMEDY = "Reproject it to a CRS in metres or feet, for example with PDAL's reprojection filter."
LEAST_POINTS = 100
TALLER_THAN_WIDE = 100


def refuse_degrees(cloud: Cloud) -> None:
    """Refuse a cloud of no stated unit that is a needle, as degrees with heights in metres are."""
    xyz = cloud.xyz[:CHUNK]
    if "horizontal" not in cloud.frame.assumed or len(xyz) < LEAST_POINTS:
        return
    low, high = (
        np.array([end.reduce(axis) for axis in xyz.T], float) for end in (np.fmin, np.fmax)
    )
    width, height = (high - low)[:2].max(), (high - low)[2]
    on_the_globe = (np.maximum(-low, high)[:2] <= (360, 180)).all()
    if on_the_globe and 0 < TALLER_THAN_WIDE * width < height:
        raise InputError(f"{cloud.name} seems to have its coordinates in degrees. {REMEDY}")
