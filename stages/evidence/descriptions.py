"""How well voxels fit a description. Every rule is soft, and gives a number from 0 to 1.

A region is only a part of an object, so it can be too large but not too small. The least sizes,
and what a thing touches, are asked of whole objects: connected candidates.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from stages.config.description import Description
from stages.evidence.source import Evidence, Observation
from stages.geometry.partition import SegmentedTile
from stages.geometry.segments import averaged_over
from stages.geometry.voxels import FLATNESS_INPUT, depth_below_top

PART_SLACK, TOO_SMALL_SLACK, TOO_LARGE_SLACK = 0.15, 0.3, 0.5
"""How far past a bound, as a share of it, the fit falls to 0.6. Scans show objects only in part."""
NOT_TOUCHING, NOT_RESEMBLING = 0.3, 0.1
NOT_AN_OBJECT = 0.02
TOUCHING_LINKS = 3


@dataclass(frozen=True)
class DescriptionFit:
    part: np.ndarray
    """(V,) how well each voxel could be a part of the thing described."""
    whole: np.ndarray
    """(V,) how well its connected group of candidates is that thing. Zero for other voxels."""
    likeness: np.ndarray
    """(V,) how much its region looks like the classes that the thing resembles, or else 1."""


def fit_description(
    observation: Observation, description: Description, seen_names: Sequence[str]
) -> DescriptionFit:
    """Score one description against a tile. Labelling and pseudo-labelling both use this."""
    part = _part_fit(observation.tile, description)
    whole = _object_fit(observation, description, observation.candidates & (part > 0.5), seen_names)
    likeness = np.ones_like(part)
    if alike := _labels(description.resembles, seen_names):
        regions = observation.tile.partition.regions
        share = averaged_over(observation.resemblance[:, alike].sum(axis=1), regions)
        likeness = NOT_RESEMBLING + (1 - NOT_RESEMBLING) * share
    return DescriptionFit(part, whole, likeness)


@dataclass(frozen=True)
class DescriptionSource:
    label: int
    description: Description
    seen_names: Sequence[str]

    def evidence(self, observation: Observation) -> Evidence:
        fit = fit_description(observation, self.description, self.seen_names)
        part = averaged_over(fit.part, observation.tile.partition.regions)
        ratio = fit.likeness * part * (NOT_AN_OBJECT + (1 - NOT_AN_OBJECT) * fit.whole)
        return Evidence(np.array([self.label]), ratio[:, None])


def seen_among(names: Sequence[str], seen_names: Sequence[str]) -> tuple[str, ...]:
    """Return those of a description's class names that are seen."""
    return tuple(seen_names[label] for label in _labels(names, seen_names))


def _part_fit(tile: SegmentedTile, description: Description) -> np.ndarray:
    voxel, xyz, regions = tile.voxel_size, tile.voxels.xyz, tile.partition.regions
    fit = np.ones(len(regions), np.float32)
    places = [(description.above_floor, xyz[:, 2])] if description.above_floor else []
    if description.below_ceiling:
        places.append((description.below_ceiling, depth_below_top(xyz, tile.voxels.neighbours)))
    for bounds, heights in places:
        fit *= _at_least(heights * voxel, bounds[0], PART_SLACK, voxel)
        fit *= _at_most(heights * voxel, bounds[1], PART_SLACK, voxel)
    if description.orientation:
        flatness = (averaged_over(tile.voxels.inputs[:, FLATNESS_INPUT], regions) + 1) / 2
        deviation = flatness if description.orientation == "upright" else 1 - flatness
        fit *= _falling((deviation - 0.3) / 0.2)
    for bounds, size in _sizes(xyz, voxel, description, regions):
        fit *= _at_most(size - voxel, bounds[1], PART_SLACK, voxel)[regions]
    return fit


def _object_fit(
    observation: Observation,
    description: Description,
    members: np.ndarray,
    seen_names: Sequence[str],
) -> np.ndarray:
    tile, result = observation.tile, np.zeros(len(members), np.float32)
    if not len(rows := np.flatnonzero(members)):
        return result
    voxel, links = tile.voxel_size, tile.graph.links[rows]
    objects = connected_components(links[:, rows], directed=False)[1]
    fit = np.ones(objects.max() + 1, np.float32)
    for bounds, size in _sizes(tile.voxels.xyz[rows], voxel, description, objects):
        fit *= _at_least(size, bounds[0], TOO_SMALL_SLACK, voxel)
        fit *= _at_most(size - voxel, bounds[1], TOO_LARGE_SLACK, voxel)
    if description.touches:
        others, beside = _labels(description.touches, seen_names), links.indices
        is_other = np.isin(observation.resemblance[beside].argmax(axis=1), others)
        if len(others) < len({name.casefold() for name in description.touches}):
            # An unseen class is not yet found, but any other novel thing may be one.
            is_other |= observation.candidates[beside] & ~members[beside]
        owners = np.repeat(objects, np.diff(links.indptr))
        touching = np.bincount(owners, links.data * is_other, len(fit))
        fit *= np.where(touching >= TOUCHING_LINKS, 1, NOT_TOUCHING)
    result[rows] = fit[objects]
    return result


def _labels(names: Sequence[str], seen_names: Sequence[str]) -> list[int]:
    wanted = {name.casefold() for name in names}
    return [label for label, name in enumerate(seen_names) if name.casefold() in wanted]


def _sizes(
    xyz: np.ndarray, voxel: float, description: Description, segments: np.ndarray
) -> list[tuple[tuple[float, float | None], np.ndarray]]:
    """Return each stated size's bounds, with the (S,) sizes of boxes of the segments' spread."""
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
