"""How well voxels fit a description. Every rule is soft, and gives a number from 0 to 1.

A region is only a part of an object, so it can be too large but not too small. The least sizes,
and what a thing touches, are asked of whole objects: connected candidates.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from stages.config.description import Description
from stages.geometry.voxels import FLATNESS_INPUT
from stages.zero_shot.view import View, pooled

PART_SLACK, TOO_SMALL_SLACK, TOO_LARGE_SLACK = 0.15, 0.3, 0.5
"""How far past a bound, as a share of it, the fit falls to 0.6. Scans show objects only in part."""
NOT_TOUCHING, NOT_RESEMBLING = 0.3, 0.1
TOUCHING_LINKS = 3


def part_fit(view: View, description: Description, regions: np.ndarray) -> np.ndarray:
    """(V,) whether each voxel's region could be a part of the thing described."""
    voxel = view.voxel_size
    fit = np.ones(len(regions), np.float32)
    places = (
        (description.above_floor, view.voxels.xyz[:, 2]),
        (description.below_ceiling, view.depth),
    )
    for bounds, heights in places:
        if bounds:
            fit *= _at_least(heights * voxel, bounds[0], PART_SLACK, voxel)
            fit *= _at_most(heights * voxel, bounds[1], PART_SLACK, voxel)
    if description.orientation:
        flatness = (pooled(view.voxels.inputs[:, FLATNESS_INPUT], regions) + 1) / 2
        astray = flatness if description.orientation == "upright" else 1 - flatness
        fit *= _falling((astray - 0.3) / 0.2)
    for bounds, size in _sizes(view.voxels.xyz, voxel, description, regions):
        fit *= _at_most(size - voxel, bounds[1], PART_SLACK, voxel)[regions]
    return fit


def object_fit(
    view: View, description: Description, candidates: np.ndarray, seen_names: Sequence[str]
) -> np.ndarray:
    """(V,) whether each candidate's connected group is the thing described. Zero elsewhere."""
    voxel, result = view.voxel_size, np.zeros(len(candidates), np.float32)
    if not len(rows := np.flatnonzero(candidates)):
        return result
    links = view.graph[rows]
    objects = connected_components(links[:, rows], directed=False)[1]
    fit = np.ones(objects.max() + 1, np.float32)
    for bounds, size in _sizes(view.voxels.xyz[rows], voxel, description, objects):
        fit *= _at_least(size, bounds[0], TOO_SMALL_SLACK, voxel)
        fit *= _at_most(size - voxel, bounds[1], TOO_LARGE_SLACK, voxel)
    if others := _labels(description.touches, seen_names):
        is_other = np.isin(view.best_seen, others).astype(np.float32)
        fit *= np.where(np.bincount(objects, links @ is_other) >= TOUCHING_LINKS, 1, NOT_TOUCHING)
    result[rows] = fit[objects]
    return result


def resemblance_fit(
    view: View, description: Description, regions: np.ndarray, seen_names: Sequence[str]
) -> np.ndarray | None:
    """(V,) whether the encoder takes the region for a class that the thing resembles, if any."""
    if not (alike := _labels(description.resembles, seen_names)):
        return None
    share = pooled(view.resemblance[:, alike].sum(axis=1), regions)
    return NOT_RESEMBLING + (1 - NOT_RESEMBLING) * share


def _labels(names: Sequence[str], seen_names: Sequence[str]) -> list[int]:
    wanted = {name.casefold() for name in names}
    return [label for label, name in enumerate(seen_names) if name.casefold() in wanted]


def _sizes(
    xyz: np.ndarray, voxel: float, description: Description, segments: np.ndarray
) -> list[tuple[tuple[float, float | None], np.ndarray]]:
    """Each stated size's bounds, with the (S,) sizes of a box that has the segment's spread."""
    stated = (description.length, description.width, description.height)
    if not any(stated):
        return []
    x, y, z = np.ascontiguousarray(xyz.T, np.float64)
    counts = np.bincount(segments)
    mx, my, mz, xx, yy, zz, xy = (
        np.bincount(segments, values) / counts for values in (x, y, z, x * x, y * y, z * z, x * y)
    )
    xx, yy, zz, xy = xx - mx * mx, yy - my * my, zz - mz * mz, xy - mx * my
    middle, half_gap = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    variances = (middle + half_gap, middle - half_gap, zz)
    sizes = [np.sqrt(12 * variance + 1) * voxel for variance in variances]
    return [(bounds, size) for bounds, size in zip(stated, sizes, strict=True) if bounds]


def _falling(excess: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * excess.clip(0, 10) ** 2)


def _at_least(values: np.ndarray, bound: float, slack: float, voxel: float) -> np.ndarray:
    return (
        _falling((bound - values) / (slack * bound + voxel / 2)) if bound else np.ones_like(values)
    )


def _at_most(values: np.ndarray, bound: float | None, slack: float, voxel: float) -> np.ndarray:
    if bound is None:
        return np.ones_like(values)
    return _falling((values - bound) / (slack * bound + voxel / 2))
