"""Choosing a few cameras that together see most of a tile well. Lengths are in voxels."""

from collections.abc import Iterator

import numpy as np

from stages.config.library import Place
from stages.geometry.grid import group_by_cell, group_means
from stages.vision.rendering import Camera, Splats, ZBuffer

BEST_DISTANCE = {"indoor": 50, "street": 70, "aerial": 90}
"""From nearer, a picture is blurred and shows no whole thing."""
FARTHEST = 3
"""In units of the best distance."""
POSES = {
    "indoor": [(13, -30), (13, -30), (27, 5)] * 3,
    "street": [(5, -20), (5, -35)] * 3,
    "aerial": [(10, -89), (10, -50), (10, -50)],
}
"""The height that a camera looks at, and its pitch in degrees."""
CUT_AWAY = 0.45
PREVIEW_PIXELS = 48
VOXELS_PER_VIEW, ROOM_VIEWS, LEAST_VOXELS = 3600, 12, 500
"""Even a small room needs this many views, but no view is spent on fewer voxels than this."""
SECOND_LOOK = 0.4
"""What seeing a surface once more is worth."""


def choose_cameras(voxels: np.ndarray, areas: np.ndarray, place: Place) -> list[Camera]:
    """Return cameras, chosen one by one for the most surface that each adds.

    `areas` has the surface that each of the (V, 3) voxels stands for, or 0 in a tile's halo.
    """
    cells = group_by_cell(voxels, 2)
    sizes = np.bincount(cells)
    blocks = Splats(
        group_means(voxels, cells).astype(np.float32),
        np.full(len(sizes), 2),
        np.empty((len(sizes), 0)),
    )
    patches = group_by_cell(blocks.xyz, 6)
    wanted = np.bincount(patches, np.bincount(cells, areas))
    candidates = list(_candidates(voxels[areas > 0], place))
    gains = []
    for camera in candidates:
        seen = ZBuffer(blocks, camera, PREVIEW_PIXELS)
        distances = np.log(seen.depth[seen.rows >= 0] / BEST_DISTANCE[place])
        shown, first = np.unique(patches[seen.rows[seen.rows >= 0]], return_index=True)
        quality = np.exp(-2 * distances**2)
        # A picture that is mostly empty, or blocked by something near, misleads.
        gains.append((shown, quality[first] * np.sqrt(quality.sum() / PREVIEW_PIXELS**2)))
    chosen: list[Camera] = []
    scale = (BEST_DISTANCE[place] / BEST_DISTANCE["indoor"]) ** 2
    count = int(areas.sum())
    for _ in range(
        max(int(count / VOXELS_PER_VIEW / scale), min(count // LEAST_VOXELS, ROOM_VIEWS))
    ):
        worth = [wanted[shown] @ quality for shown, quality in gains]
        if not worth or max(worth) <= 0:
            break
        chosen.append(candidates.pop(best := int(np.argmax(worth))))
        shown, quality = gains.pop(best)
        wanted[shown] *= 1 - (1 - SECOND_LOOK) * quality
    return chosen


def _candidates(owned: np.ndarray, place: Place) -> Iterator[Camera]:
    """Yield cameras that look at spots all over the tile, from all around."""
    distance, poses = BEST_DISTANCE[place], POSES[place]
    spots = group_means(owned[:, :2], group_by_cell(owned[:, :2], distance / 2))
    for number, spot in enumerate(spots):
        for turn, (height, degrees) in enumerate(poses):
            yaw, pitch = 2.4 * number + 2 * np.pi * turn / len(poses), np.radians(degrees)
            forward = np.cos(pitch) * np.array([np.cos(yaw), np.sin(yaw), np.tan(pitch)])
            position = np.append(spot, height) - distance * forward
            yield Camera(position, yaw, pitch, CUT_AWAY * distance, FARTHEST * distance)
