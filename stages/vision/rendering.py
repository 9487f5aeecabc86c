"""Pictures of points, drawn with NumPy alone. Lengths are in voxels, and z is the height."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, minimum_filter

FIELD_OF_VIEW = np.radians(65)
RADII = (1, 2, 3, 5, 8)
"""The sizes of splats, in pixels. All splats of one size are drawn by one filter."""
SURFACE_DEPTH = 2.5
"""Points this far behind the nearest still belong to the same surface."""
BACKGROUND = 0.6
ROW_BITS, DEPTH_STEPS = 26, 16
"""A z-buffer holds depth and row in one number, which float64 keeps exactly."""
EDGE_SHADE = 0.4


@dataclass(frozen=True)
class Camera:
    position: np.ndarray
    """(3,)"""
    yaw: float
    pitch: float
    """Radians, from +x and from the horizon."""
    nearest: float
    """What is nearer is cut away, so that a camera may stand behind a wall or over a ceiling."""
    farthest: float

    def project(self, xyz: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows of the (N, 3) points in view, their pixels, and their depths."""
        level = np.array([np.cos(self.yaw), np.sin(self.yaw), 0])
        forward = np.cos(self.pitch) * level + [0, 0, np.sin(self.pitch)]
        right = np.array([level[1], -level[0], 0])
        axes = np.array([right, np.cross(forward, right), forward], np.float32)
        x, y, depth = axes @ (xyz - self.position.astype(np.float32)).T
        reach = depth * np.float32(np.tan(FIELD_OF_VIEW / 2))
        in_range = (self.nearest < depth) & (depth < self.farthest)
        rows = np.flatnonzero(in_range & (np.maximum(abs(x), abs(y)) < 0.9999 * reach))
        column, line = ((size / 2 * (1 + v[rows] / reach[rows])).astype(int) for v in (x, y))
        return rows, line * size + column, depth[rows]


@dataclass(frozen=True)
class Splats:
    xyz: np.ndarray
    """(N, 3)"""
    spacing: np.ndarray
    """(N,) the distance between the points around each."""
    color: np.ndarray
    """(N, 3) from 0 to 1."""


class ZBuffer:
    """What a camera sees of some splats."""

    def __init__(self, splats: Splats, camera: Camera, size: int) -> None:
        self._splats, self._size = splats, size
        self._rows, self._pixels, self._depths = rows, pixels, depths = camera.project(
            splats.xyz, size
        )
        radii = 0.3 * size / np.tan(FIELD_OF_VIEW / 2) * splats.spacing[rows] / depths
        self._radii = np.searchsorted(RADII[:-1], radii)
        keys = np.floor(depths * DEPTH_STEPS, dtype=np.float64) * 2**ROW_BITS + rows
        nearest = np.full((size, size), np.inf)
        for number in np.flatnonzero(np.bincount(self._radii)):
            own, drawn = self._radii == number, np.full(size * size, np.inf)
            np.minimum.at(drawn, pixels[own], keys[own])
            spread = minimum_filter(drawn.reshape(size, size), 2 * RADII[number] + 1)
            nearest = np.minimum(nearest, spread)
        self.depth = nearest / 2**ROW_BITS / DEPTH_STEPS
        """(size, size), infinite where there is nothing."""
        self.rows = np.where(np.isfinite(nearest), np.nan_to_num(nearest) % 2**ROW_BITS, -1)
        self.rows = self.rows.astype(int)
        """(size, size) each pixel's splat, or -1."""

    def image(self) -> np.ndarray:
        """Return (size, size, 3) colours from 0 to 1, blended from the splats in front."""
        size = self._size
        behind = self._depths - self.depth.ravel()[self._pixels]
        in_front = behind < SURFACE_DEPTH + 0.03 * self._depths
        sums = np.zeros((4, size, size), np.float32)
        for number in np.flatnonzero(np.bincount(self._radii[in_front])):
            own = in_front & (self._radii == number)
            pixels, colors = self._pixels[own], self._splats.color[self._rows[own]]
            layers = [np.bincount(pixels, v, size * size) for v in (*colors.T, None)]
            drawn = np.array(layers, np.float32).reshape(sums.shape)
            sums += gaussian_filter(drawn, 0.6 * RADII[number], axes=(1, 2))
        # What no splat covers takes the colour around it, since a hole would look like a thing.
        for width in (4, 16):
            sums += 0.02 * gaussian_filter(sums, width, axes=(1, 2), truncate=3)
        image = (sums[:3] + 1e-6 * BACKGROUND) / (sums[3] + 1e-6)
        return (image * self._edge_shade()).transpose(1, 2, 0).clip(0, 1)

    def _edge_shade(self) -> np.ndarray:
        """Return a (size, size) factor that darkens what lies behind its surroundings."""
        is_drawn = np.isfinite(self.depth)
        logs = np.log(self.depth, out=np.zeros_like(self.depth), where=is_drawn)
        own, around = (
            gaussian_filter(logs, width) / gaussian_filter(is_drawn * 1.0, width).clip(1e-6)
            for width in (1.5, 5)
        )
        return 1 - EDGE_SHADE * np.tanh(10 * (own - around - 0.01).clip(0)) * is_drawn
