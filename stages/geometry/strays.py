"""Finding noise under the ground and far above it. Lengths are in voxels."""

import numpy as np

from stages.geometry.ground import Ground
from stages.geometry.neighbours import nearest
from stages.geometry.occupancy import CELL, Occupancy

NEAR_COLUMNS = 9
LEAST_DEPTH, DEPTH_SLOPE = 2, 0.3
"""Noise lies this far under the nearby columns, and further for each voxel that it is aside."""
SOLID_ROUGHNESS = 1.5
"""The underside of a canopy is rougher, and what lies beneath that is the real ground."""
DENSE_VOXELS, SCATTER_DEPTH, EVEN_DEPTHS = 4, 1.0, 0.7
"""Scatter has fewer voxels to a cell, lies deeper, and its depths vary by more than this."""
SPECK_CELLS = 32
LEAST_HEIGHT = 64
"""Wires and crowns float too, but lower than this, and need their ground."""


def find_low_scatter(cells: Occupancy) -> np.ndarray:
    """Return a (C,) mask of the nearly empty cells that are strewn under well-scanned ground."""
    found = np.zeros(len(cells.xyz), bool)
    is_dense = cells.counts >= DENSE_VOXELS
    if is_dense.sum() < NEAR_COLUMNS:
        return found
    dense = np.flatnonzero(is_dense)
    bottoms = cells.xyz[cells.least(dense, cells.xyz[dense, 2])]
    bottom_of = np.full(cells.columns.max() + 1, np.inf)
    np.minimum.at(bottom_of, cells.columns[dense], cells.xyz[dense, 2])
    rows = np.flatnonzero(~is_dense & (cells.xyz[:, 2] < bottom_of[cells.columns] - SCATTER_DEPTH))
    if len(rows) < NEAR_COLUMNS:
        return found
    xyz = cells.xyz[rows]
    near = nearest(bottoms[:, :2], xyz[:, :2], NEAR_COLUMNS)
    is_low = xyz[:, 2] < np.quantile(bottoms[near, 2], 0.25, axis=1) - SCATTER_DEPTH
    if is_low.sum() < NEAR_COLUMNS:
        return found
    # Not under a table, a ceiling or a roof.
    heights = Ground(bottoms).heights(bottoms)
    near_ground = bottoms[abs(heights) < 1]
    rows, xyz = rows[is_low], xyz[is_low]
    near = near_ground[nearest(near_ground[:, :2], xyz[:, :2], NEAR_COLUMNS)]
    aside = (np.linalg.norm(near[:, 0, :2] - xyz[:, :2], axis=1) - CELL).clip(0)
    depth = np.quantile(near[..., 2], 0.25, axis=1) - xyz[:, 2]
    is_low = depth > SCATTER_DEPTH + aside
    is_low[is_low] = _roughness(bottoms, xyz[is_low, :2]) < SOLID_ROUGHNESS
    rows, xyz, depth = rows[is_low], xyz[is_low], depth[is_low]
    if len(rows) >= NEAR_COLUMNS:
        # Sparse ground under a crop lies at an even depth, and noise does not.
        around = depth[nearest(xyz[:, :2], xyz[:, :2], NEAR_COLUMNS)]
        is_even = np.subtract(*np.quantile(around, [0.75, 0.25], axis=1)) < EVEN_DEPTHS
        found[rows[~is_even]] = True
    return found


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
