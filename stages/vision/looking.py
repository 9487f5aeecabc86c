"""Looking at a tile from several cameras, and keeping what was seen of each region."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from stages.config.library import Place
from stages.geometry.partition import SegmentedTile
from stages.runtime.threads import threaded
from stages.vision.rendering import Camera, ZBuffer
from stages.vision.scenery import Scenery
from stages.vision.siglip import VisionModel
from stages.vision.viewpoints import choose_cameras, in_range

VIEWS_AT_ONCE = 4
COMMON_SHARE = 0.7
"""How much of the tile's mean vector is taken away. It mostly says that this is a rendering."""
NEIGHBOUR_SHARE = 0.02


def region_vectors(
    tile: SegmentedTile,
    scenery: Scenery,
    place: Place,
    model: VisionModel,
    show: Callable[[np.ndarray], None],
) -> np.ndarray | None:
    """Return each region's (R, D) look, or None if the tile is too small to look at.

    No class has a part in this. `show` is given each (pixels, pixels, 3) picture.
    """
    regions = tile.partition.regions
    if not (cameras := choose_cameras(scenery.voxels, scenery.is_owned, place)):
        return None
    draw = partial(_draw, scenery, KDTree(scenery.splats.xyz[:, :2]), place, model.pixels)
    sums: np.ndarray | float = 0.0
    for start in range(0, len(cameras), VIEWS_AT_ONCE):
        images, voxels = zip(*threaded(draw, cameras[start : start + VIEWS_AT_ONCE]), strict=True)
        vectors = model.patch_vectors(np.array(images))
        for image, own, patches in zip(images, voxels, vectors, strict=True):
            show(image)
            weights = token_weights(
                np.where(own < 0, -1, regions[own]), regions.max() + 1, model.grid
            )
            sums += weights @ np.column_stack([patches, np.ones(len(patches), np.float32)])
    return _filled(np.asarray(sums), tile)


def _draw(
    scenery: Scenery, tree: KDTree, place: Place, size: int, camera: Camera
) -> tuple[np.ndarray, np.ndarray]:
    """Return a picture, and each of its pixels' voxel or -1."""
    rows = in_range(tree, camera, place)
    seen = ZBuffer(scenery.splats.take(rows), camera, size)
    return seen.image(), np.where(seen.rows < 0, -1, scenery.voxel_of_splat[rows[seen.rows]])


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


def _filled(sums: np.ndarray, tile: SegmentedTile) -> np.ndarray:
    """Return (R, D) centred means of (R, D + 1) sums, whose last column counts pixels.

    A region that no camera saw takes the look of its neighbours.
    """
    links = tile.region_links
    around = sparse.diags_array(NEIGHBOUR_SHARE / links.sum(axis=1).clip(1e-6)) @ links
    total = sums.sum(axis=0)
    sums = sums + around @ (sums + around @ sums) + 1e-6 * total / total[-1]
    return sums[:, :-1] / sums[:, -1:] - COMMON_SHARE * total[:-1] / total[-1]
