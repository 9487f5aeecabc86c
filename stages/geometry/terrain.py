"""A second opinion on the ground, from which low points hang together. Lengths are in voxels.

The smooth ground cuts through terraces and climbs onto wide roofs. As in Sithole and Vosselman's
filter, low points are therefore joined into sheets without steps. A sheet is ground if much of it
lies on the smooth ground, unless nearly all of its border steps down.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from stages.geometry.ground import SAMPLE_CELL, Ground, fit_planes
from stages.geometry.neighbours import nearest

LINKS = 6
STEP, STEP_SLOPE = 0.5, 0.1
"""Two low points are of one sheet if their heights differ by less than this, and this slope."""
LOW_SHARE, RAISED_SHARE = 0.3, 0.8
LEAST_SHEET = 10
TERRAIN_INPUTS = 4
FINE_SCALE, COARSE_SCALE = 1.5, 8


class Terrain:
    def __init__(self, ground: Ground) -> None:
        self._ground, samples = ground, ground.samples
        near = nearest(samples[:, :2], samples[:, :2], LINKS + 1)[:, 1:]
        a, b = np.repeat(np.arange(len(samples)), LINKS), near.ravel()
        offsets = samples[b] - samples[a]
        rise, slopes = offsets[:, 2], (ground.slopes[a] + ground.slopes[b]) / 2
        step = np.minimum(abs(rise), abs(rise - (slopes * offsets[:, :2]).sum(axis=1)))
        reach = np.linalg.norm(offsets[:, :2], axis=1).clip(max=2 * SAMPLE_CELL)
        joined = step < STEP + STEP_SLOPE * reach
        links = sparse.coo_array((joined[joined], (a[joined], b[joined])), (len(samples),) * 2)
        sheets = connected_components(links, directed=False)[1]
        sizes, a, b = np.bincount(sheets), sheets[a], sheets[b]

        def falling(among: np.ndarray | bool) -> np.ndarray:
            """Return the share of each sheet's steps that lead down, or NaN if it has none."""
            steps = (a != b) & among
            total = np.bincount(a[steps], minlength=len(sizes))
            return np.bincount(a[steps], rise[steps] < 0, len(sizes)) / np.where(
                total, total, np.nan
            )

        raised, heights = falling(True), ground.heights(samples)
        is_ground = np.bincount(sheets, heights < 1) > LOW_SHARE * sizes
        for _ in range(2):
            above = falling(is_ground[b])
            is_ground &= ~((above > RAISED_SHARE) & (raised > 0.5) & (sizes < sizes.max()))
            is_ground |= (above < 0.5) & (sizes > LEAST_SHEET)
        accepted = samples[is_ground[sheets]] if is_ground.any() else samples
        found = accepted[nearest(accepted[:, :2], samples[:, :2], LINKS)]
        across = (found[..., :2] - samples[:, None, :2]) / SAMPLE_CELL
        weights = 1 / (0.1 + (across**2).sum(axis=2)) ** 2
        relative = found[..., 2] - found[:, :1, 2]
        planes = fit_planes(across, relative, weights / weights[:, :1], [1e-6, 0.02, 0.02])
        self._planes = planes / [1, SAMPLE_CELL, SAMPLE_CELL] + found[:, 0, 2:] * [1, 0, 0]
        self._raised = np.nan_to_num(raised)[sheets]

    def inputs(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (N,) heights of (N, 3) points of the same cloud, and (N, TERRAIN_INPUTS):
        those at two scales, the height above the column's lowest point, and how raised that is."""
        columns = self._ground.columns(xyz)
        offsets, planes = xyz - self._ground.samples[columns], self._planes[columns]
        tilt = np.einsum("ij,ij->i", planes[:, 1:], offsets[:, :2])
        heights = xyz[:, 2] - planes[:, 0] - tilt
        scaled = np.array(
            [heights / FINE_SCALE, heights / COARSE_SCALE, (offsets[:, 2] - tilt) / FINE_SCALE],
            np.float32,
        )
        return heights, 2 * np.vstack([np.tanh(scaled), self._raised[columns]]).T - 1


def terrain_heights(inputs: np.ndarray) -> np.ndarray:
    """Return the (V,) heights that (V, I) inputs were made from, which end with the terrain's."""
    return COARSE_SCALE * np.arctanh(((inputs[:, 1 - TERRAIN_INPUTS] + 1) / 2).clip(-0.999, 0.999))
