"""Finding noise under the ground and far above it. Lengths are in voxels."""

import numpy as np

from stages.geometry.grid import nearest
from stages.geometry.occupancy import CELL, Occupancy

NEAR_COLUMNS = 9
LEAST_DEPTH, DEPTH_SLOPE = 2, 0.3
"""Noise lies this far under the nearby columns, and further for each voxel that it is aside."""
SOLID_ROUGHNESS = 1.5
"""The underside of a canopy is rougher, and what lies beneath that is the real ground."""
SPECK_CELLS = 32
LEAST_HEIGHT = 64
"""Wires and crowns float too, but lower than this, and need their ground."""


def find_strays(cells: Occupancy) -> np.ndarray:
    """Return a (C,) mask of the fragments that lie under a solid surface, or high in the air."""
    in_body, strays = cells.bodies(), np.zeros(len(cells.xyz), bool)
    if not len(rows := np.flatnonzero(~in_body)):
        return strays
    body = np.flatnonzero(in_body)
    bottoms, tops = (cells.xyz[cells.least(body, sign * cells.xyz[body, 2])] for sign in (1, -1))
    xy, z = cells.xyz[rows, :2], cells.xyz[rows, 2]
    near = nearest(bottoms[:, :2], xy, NEAR_COLUMNS)
    aside = (np.linalg.norm(bottoms[near[:, 0], :2] - xy, axis=1) - CELL).clip(0)
    is_high = z > tops[near, 2].max(axis=1) + LEAST_HEIGHT + aside
    is_low = z < bottoms[near, 2].min(axis=1) - LEAST_DEPTH - DEPTH_SLOPE * aside
    # A courtyard is low and cut off too, but it is wide, and open to the sky.
    is_low &= (np.bincount(cells.components)[cells.components[rows]] <= SPECK_CELLS) | (aside == 0)
    is_low[is_low] = _roughness(bottoms, xy[is_low]) < SOLID_ROUGHNESS
    strays[rows] = cells.everywhere(rows, is_low | is_high)
    return strays


def _roughness(surface: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Return how far (S, 3) points of a surface typically are from their neighbours' mean height,
    around each of (N, 2) places. A plane gives about 0 at any slope."""
    around = nearest(surface[:, :2], xy, 8 * NEAR_COLUMNS)
    used, places = np.unique(around, return_inverse=True)
    heights = surface[nearest(surface[:, :2], surface[used, :2], 5), 2]
    bends = np.abs(heights[:, 0] - heights[:, 1:].mean(axis=1))
    return np.quantile(bends[places.reshape(around.shape)], 0.3, axis=1)
