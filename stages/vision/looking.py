"""Looking at a tile from several cameras, and keeping what was seen of each region."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from stages.geometry.grid import unit_rows
from stages.geometry.partition import SegmentedTile
from stages.runtime.threads import threaded
from stages.vision.rendering import Camera, ZBuffer
from stages.vision.scenery import Scenery
from stages.vision.siglip import VisionModel

VIEWS_AT_ONCE = 4
COMMON_SHARE = 0.7
"""How much of the tile's mean vector is taken away. It mostly says that this is a rendering."""
NEIGHBOUR_SHARE = 0.02


def region_vectors(
    tile: SegmentedTile,
    scenery: Scenery,
    cameras: list[Camera],
    model: VisionModel,
    show: Callable[[np.ndarray], None],
) -> np.ndarray:
    """Return each region's (R, D) look. No class has a part in this.

    `show` is given each (pixels, pixels, 3) picture.
    """
    regions, draw = tile.partition.regions, partial(_draw, scenery, model.pixels)
    sums, pixels = np.zeros((regions.max() + 1, model.width), "f4"), np.zeros(regions.max() + 1)
    for start in range(0, len(cameras), VIEWS_AT_ONCE):
        images, voxels = zip(*threaded(draw, cameras[start : start + VIEWS_AT_ONCE]), strict=True)
        for image, own, tokens in zip(images, voxels, model.tokens(np.array(images)), strict=True):
            show(image)
            weights = token_weights(np.where(own < 0, -1, regions[own]), len(sums), model.grid)
            shown = np.flatnonzero(np.diff(weights.indptr))
            sums[shown] += weights[shown] @ tokens
            pixels += weights.sum(axis=1)
    vectors = unit_rows(model.project(_filled_means(sums, pixels.astype("f4"), tile)))
    return vectors - COMMON_SHARE * (pixels / max(pixels.sum(), 1)).astype("f4") @ vectors


def _draw(scenery: Scenery, size: int, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Return a picture, and each of its pixels' voxel or -1."""
    seen = ZBuffer(scenery.splats, camera, size)
    return seen.image(), np.where(seen.rows < 0, -1, scenery.voxel_of_splat[seen.rows])


def token_weights(regions: np.ndarray, count: int, grid: int) -> sparse.csr_array:
    """Return how much of each region lies under each of a picture's tokens, as (count, grid²).

    `regions` has each pixel's, or -1. A pixel is shared bilinearly among its four nearest tokens.
    """
    size = len(regions)
    centres = ((np.arange(size) + 0.5) * grid / size - 0.5).clip(0, grid - 1)
    along = sparse.csr_array((1 - abs(centres[:, None] - np.arange(grid))).clip(0), dtype="f4")
    pixels = np.flatnonzero(regions >= 0)
    ones = (np.ones(len(pixels), np.float32), (regions.ravel()[pixels], pixels))
    return sparse.csr_array(ones, shape=(count, size * size)) @ sparse.kron(along, along, "csr")


def _filled_means(sums: np.ndarray, pixels: np.ndarray, tile: SegmentedTile) -> np.ndarray:
    """Return the means of (R, W) sums over (R,) pixels.

    A region that no camera saw takes the look of its neighbours.
    """
    links, sums = tile.region_links, np.column_stack([sums, pixels])
    around = sparse.diags_array(NEIGHBOUR_SHARE / links.sum(axis=1).clip(1e-6)) @ links
    total = sums.sum(axis=0)
    sums = sums + around @ (sums + around @ sums) + 1e-6 * total / max(total[-1], 1)
    return sums[:, :-1] / sums[:, -1:].clip(1e-9)
