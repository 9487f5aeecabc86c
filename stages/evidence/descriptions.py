"""How well voxels fit a description. Every rule is soft, and gives a number from 0 to 1.

A region is only a part of an object, so it can be too large but not too small. The least sizes,
and what a thing touches, are asked of whole objects: connected candidates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stages.config.description import Description, Range
from stages.config.library import Texture
from stages.evidence.source import SOFTENING, Evidence, Observation
from stages.geometry.partition import SegmentedTile
from stages.geometry.segments import averaged_over
from stages.geometry.voxels import FLATNESS_INPUT, depth_below_top, roughness

PART_SLACK, TOO_SMALL_SLACK, TOO_LARGE_SLACK = 0.15, 0.3, 0.5
"""How far past a bound, as a share of it, the fit falls to 0.6. Scans show objects only in part."""
NOT_TOUCHING, NOT_RESEMBLING = 0.3, 0.1
NOT_AN_OBJECT = LEAST_PART_FIT = 0.02
LEAST_OBJECT_FIT = 0.05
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
    part = part_fit(Measures(observation.tile), description)
    whole = _object_fit(observation, description, observation.candidates & (part > 0.5), seen_names)
    return DescriptionFit(part, whole, likeness(observation, description, seen_names))


def likeness(
    observation: Observation, description: Description, seen_names: Sequence[str]
) -> np.ndarray:
    """Return how much each of the (V,) voxels' regions looks like what the thing resembles."""
    regions = observation.tile.partition.regions
    if not (alike := _labels(description.resembles, seen_names)):
        return np.ones(len(regions), np.float32)
    share = averaged_over(observation.resemblance[:, alike].sum(axis=1), regions)
    return NOT_RESEMBLING + (1 - NOT_RESEMBLING) * share


@dataclass(frozen=True)
class DescriptionSource:
    label: int
    description: Description
    seen_names: Sequence[str]

    def evidence(self, observation: Observation) -> Evidence:
        fit = fit_description(observation, self.description, self.seen_names)
        part = averaged_over(fit.part, observation.tile.partition.regions)
        ratio = fit.likeness * part * (NOT_AN_OBJECT + (1 - NOT_AN_OBJECT) * fit.whole)
        if self.description.above_floor and self.description.above_floor[0]:
            ratio *= 1 - _floor_share(observation)
        return Evidence(np.array([self.label]), ratio[:, None])


def _floor_share(observation: Observation) -> np.ndarray:
    """Return how sure the encoder is that each of the (V,) voxels is the floor or the ground. On
    banks and rocks it knows better than the heights do."""
    is_low = abs(observation.tile.voxels.xyz[:, 2]) < 0.5
    sharpened = observation.resemblance**SOFTENING
    return sharpened[:, sharpened[is_low].sum(axis=0).argmax()] / sharpened.sum(axis=1)


def seen_among(names: Sequence[str], seen_names: Sequence[str]) -> tuple[str, ...]:
    """Return those of a description's class names that are seen."""
    return tuple(seen_names[label] for label in _labels(names, seen_names))


@dataclass(frozen=True)
class Measures:
    """What descriptions ask of a tile. Each is measured once, however many ask."""

    tile: SegmentedTile

    @cached_property
    def depths(self) -> np.ndarray:
        return depth_below_top(self.tile.voxels.xyz, self.tile.voxels.neighbours)

    @cached_property
    def flatness(self) -> np.ndarray:
        inputs = self.tile.voxels.inputs[:, FLATNESS_INPUT]
        return (averaged_over(inputs, self.tile.partition.regions) + 1) / 2

    @cached_property
    def roughness(self) -> np.ndarray:
        return averaged_over(roughness(self.tile.voxels), self.tile.partition.regions)

    @cached_property
    def region_sizes(self) -> np.ndarray:
        return self.tile.sizes(self.tile.partition.regions)


def part_fit(measures: Measures, description: Description) -> np.ndarray:
    """Return how well each of the (V,) voxels could be a part of the thing described."""
    tile = measures.tile
    voxel, xyz, regions = tile.voxel_size, tile.voxels.xyz, tile.partition.regions
    fit = np.ones(len(regions), np.float32)
    places = [(description.above_floor, xyz[:, 2])] if description.above_floor else []
    if description.below_ceiling:
        places.append((description.below_ceiling, measures.depths))
    for bounds, heights in places:
        fit *= _at_least(heights * voxel, bounds[0], PART_SLACK, voxel)
        fit *= _at_most(heights * voxel, bounds[1], PART_SLACK, voxel)
    if description.orientation:
        flatness = measures.flatness
        fit *= _mostly_not(flatness if description.orientation == "upright" else 1 - flatness)
    for axis, bounds in _stated_sizes(description):
        fit *= _at_most(measures.region_sizes[axis] - voxel, bounds[1], PART_SLACK, voxel)[regions]
    return fit


def surface_fit(measures: Measures, texture: Texture | None) -> np.ndarray | float:
    """Return how well each of the (V,) voxels' regions has that texture."""
    if texture is None:
        return 1.0
    return _mostly_not(measures.roughness if texture == "smooth" else 1 - measures.roughness)


def least_size_fit(sizes: np.ndarray, description: Description, voxel: float) -> np.ndarray:
    """Return how well (S,) objects of (3, S) sizes reach the least sizes described."""
    fit = np.ones(sizes.shape[1], np.float32)
    for axis, bounds in _stated_sizes(description):
        fit *= _at_least(sizes[axis], bounds[0], TOO_SMALL_SLACK, voxel)
    return fit


def within(values: np.ndarray, bounds: Range, slack: float) -> np.ndarray:
    """Return how well values lie within bounds, which are soft by that share of their middle."""
    least, most = bounds[0], bounds[1] or np.inf
    scale = slack * (least + (bounds[1] or least)) / 2 + 1e-6
    return _falling(np.maximum(least - values, values - most) / scale)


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
    objects = tile.graph.components(rows)
    sizes = tile.sizes(objects, rows)
    fit = least_size_fit(sizes, description, voxel)
    for axis, bounds in _stated_sizes(description):
        fit *= _at_most(sizes[axis] - voxel, bounds[1], TOO_LARGE_SLACK, voxel)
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


def _stated_sizes(description: Description) -> list[tuple[int, Range]]:
    stated = (description.length, description.width, description.height)
    return [(axis, bounds) for axis, bounds in enumerate(stated) if bounds]


def _mostly_not(share: np.ndarray) -> np.ndarray:
    return _falling((share - 0.3) / 0.2)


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
