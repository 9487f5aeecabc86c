"""Variants of a training scene: the same things, on other land and through another sensor.

A variant is made from points, and is then voxelised like any scan. The network therefore meets
the heights, neighbourhoods and mistaken ground that such a scan would give. Lengths are in voxels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from stages.clouds.cloud import Cloud
from stages.geometry.channels import channel_ranges
from stages.geometry.grid import group_by_cell, group_means
from stages.geometry.ground import Ground, lowest_samples
from stages.geometry.occupancy import components
from stages.geometry.voxels import InputSpec
from stages.runtime.cpus import tiles_at_once
from stages.runtime.threads import ahead
from stages.training.blocks import Block, scene_blocks
from stages.training.scenes import SeenScene

FINE_VOXEL, COARSE_VOXEL = 0.06, 0.4
"""In metres. Coarse voxels mean scans from afar, among which sensors and land differ the most."""
SPARSEST_NEAR, SPARSEST_FAR = 0.5, 0.03
"""The fewest points to a voxel's square of ground that fine and coarse voxels are shown."""
LEAST_RELIEF = 0.05
RESIZED = 0.5
LEAST_CRAG_DENSITY = 0.8
WIDEST_RIGID = 120
MOST_COPIES = 5
"""A small scene is mirrored up to this many times along each side."""


def reach_of(voxel_size: float) -> float:
    """Return how far variants go: from 0 for the voxels of rooms to 1 for those of aerial scans."""
    return float(np.interp(voxel_size, [FINE_VOXEL, COARSE_VOXEL], [0, 1]))


def variant_blocks(
    scene: SeenScene, spec: InputSpec, count: int, voxels: int, rng: np.random.Generator
) -> Iterator[Block]:
    """Yield the blocks of `count` variants, each of a part with about that many voxels."""
    reach, voxel_size = reach_of(spec.voxel_size), spec.voxel_size
    if not count or not len(finite := np.flatnonzero(scene.cloud.finite())):
        return
    whole = _Place.of(scene.cloud.xyz[finite] / voxel_size, scene.labels[finite], finite)

    def variant(own: np.random.Generator) -> list[Block]:
        place = _resized(_thinned(whole, reach, voxels, own), reach, own)
        xyz, rows = _on_other_land(place, reach, own)
        cloud = replace(scene.cloud.take(rows), xyz=_turned(xyz, reach, own) * voxel_size)
        cloud = _through_another_sensor(cloud, labels := scene.labels[rows], reach, own)
        return list(scene_blocks(SeenScene(scene.number, cloud, labels, scene.rows[rows]), spec))

    for blocks in ahead(variant, rng.spawn(count), tiles_at_once()):
        yield from blocks


@dataclass(frozen=True)
class _Place:
    xyz: np.ndarray
    """(N, 3)"""
    heights: np.ndarray
    """(N,) above the ground."""
    things: np.ndarray
    """(N,) the number of each point's connected group with the same label."""
    rows: np.ndarray
    """(N,) in the scene."""
    voxel_of_row: np.ndarray
    density: float
    """Points to a voxel's square of ground."""

    @classmethod
    def of(cls, xyz: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> "_Place":
        xyz = xyz.astype(np.float64) - xyz.min(axis=0)
        apart = xyz * 3 + np.outer(labels, [0, 0, 3 * xyz[:, 2].max() + 16])
        density = len(xyz) / (group_by_cell(xyz[:, :2], 2).max() + 1) / 4
        heights = Ground(lowest_samples(xyz)).heights(xyz)
        return cls(xyz, heights, components(apart), rows, group_by_cell(xyz, 1), density)


def _thinned(whole: _Place, reach: float, voxels: int, rng: np.random.Generator) -> _Place:
    """Return a square part at a lower density. Where the scene ends, its mirror image goes on."""
    count, extent = len(whole.xyz), whole.xyz[:, :2].max(axis=0) + 1e-3
    sparsest = SPARSEST_NEAR * (SPARSEST_FAR / SPARSEST_NEAR) ** reach
    share = min(sparsest / whole.density, 0.5) ** max(rng.uniform(-0.25, 1), 0)
    left = (1 - (1 - share) ** np.bincount(whole.voxel_of_row)).sum()
    side = int(np.clip(np.ceil(np.sqrt(voxels / left)), 1, 1 + reach * (MOST_COPIES - 1)))
    taken, parts = [], []
    for place in np.ndindex(side, side):
        rows = np.sort(rng.choice(count, max(round(share * count), 1), replace=False))
        xyz, is_mirrored = whole.xyz[rows], np.array(place) % 2
        xyz[:, :2] = (place + is_mirrored) * extent + xyz[:, :2] * (1 - 2 * is_mirrored)
        taken.append(rows)
        parts.append(xyz)
    xyz, rows = np.concatenate(parts), np.concatenate(taken)
    wanted = int(len(rows) * voxels / (left * side * side))
    distances = abs(xyz[:, :2] - xyz[rng.integers(len(xyz)), :2]).max(axis=1)
    kept = np.flatnonzero(distances <= np.quantile(distances, min(wanted / len(rows), 1)))
    copies = np.repeat(np.arange(len(taken)), list(map(len, taken)))[kept]
    rows = rows[kept]
    things = np.unique(whole.things[rows] * len(taken) + copies, return_inverse=True)[1]
    return _Place(
        xyz[kept],
        whole.heights[rows],
        things,
        whole.rows[rows],
        whole.voxel_of_row[rows],
        share * whole.density,
    )


def _resized(place: _Place, reach: float, rng: np.random.Generator) -> _Place:
    """Return the place with some of the things that stand in it lower or taller."""
    count = place.things.max() + 1
    factors = np.exp(reach * rng.uniform(-1.2, 0.7, count) * (rng.random(count) < RESIZED))
    rise = (place.heights - 1).clip(0) * (factors[place.things] - 1)
    return replace(place, xyz=place.xyz + np.outer(rise, [0, 0, 1]), heights=place.heights + rise)


def _on_other_land(
    place: _Place, reach: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 3) points on random relief, and their rows, without those that it buries.

    What lies on the ground follows it. What stands on it keeps its shape, and is only lifted.
    """
    xyz, strength = place.xyz.copy(), reach * max(rng.uniform(-0.3, 1), 0)
    if strength < LEAST_RELIEF:
        return xyz, place.rows
    xy, heights, things = xyz[:, :2], place.heights, place.things
    hills = _waves(xy, 400, rng) * strength * 0.6 + _waves(xy, 90, rng) * strength * 0.4
    detail = sum(
        _waves(xy, length, rng) * strength * rng.random() ** 2 * slope
        for length, slope in ((30, 0.6), (9, 0.4))
    )
    if rng.random() < 0.5:  # Banks. They taper off, so some way leads around them.
        edge, taper = _waves(xy, rng.uniform(60, 300), rng), _waves(xy, 150, rng) / 20
        detail += (
            expit(edge / rng.uniform(0.1, 1.5))
            * strength
            * 2
            * 8 ** rng.random()
            * (taper + 0.5).clip(0)
        )
    is_bare = np.zeros(len(xy), bool)
    # Among sparse points, nothing tells a rock from a roof.
    if rng.random() < 0.4 * reach and place.density > LEAST_CRAG_DENSITY:
        crags = _crags(xy, rng)
        detail += crags
        is_bare = (group_means((crags > 1)[:, None], things)[things, 0] > 0.2) & (heights > 0.7)
    ground = hills + detail
    spread = np.sqrt(group_means(xy**2, things) - group_means(xy, things) ** 2 + 1e-6).max(axis=1)
    level = group_means((ground - hills)[:, None], things)[things, 0] + np.where(
        spread[things] * 12**0.5 < WIDEST_RIGID,
        group_means(hills[:, None], things)[things, 0],
        hills,
    )
    rigid = np.interp(heights, [0.7, 3], [0, 1])
    lift = rigid * level + (1 - rigid) * ground
    xyz[:, 2] += lift
    is_visible = heights + lift - ground >= np.minimum(heights, 0.7) - 1e-6
    is_visible &= ~is_bare
    is_visible[heights.argmin()] = True
    return xyz[is_visible], place.rows[is_visible]


def _crags(xy: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the (N,) heights of steep, rough outcrops, which a ground filter takes for objects."""
    rise = _waves(xy, rng.uniform(50, 250), rng)
    rise = (rise - np.quantile(rise, rng.uniform(0.4, 0.8))).clip(0) * rng.uniform(1, 4)
    rough = sum(_waves(xy, length, rng) * rng.uniform(0.1, 0.7) for length in (30, 12, 5))
    top = rng.uniform(10, 80)
    return top * np.tanh(rise / top) + rough * np.tanh(rise / 4)


def _waves(xy: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    """Return a smooth random surface with about that wavelength, and slopes of about 1."""
    angles, numbers = rng.uniform(0, 2 * np.pi, 4), 2 * np.pi / length * rng.uniform(0.5, 1.5, 4)
    phases = xy @ (numbers * [np.cos(angles), np.sin(angles)]) + rng.uniform(0, 2 * np.pi, 4)
    return np.sin(phases.astype(np.float32)) @ (0.7 / numbers)


def _turned(xyz: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
    """Return the points turned, scaled and blurred."""
    angle = rng.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    across, up = np.exp(rng.uniform(-1, 1, 2) * (0.1 + 0.3 * reach))
    transform = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) * [across, across, up]
    return xyz @ transform + rng.normal(0, 0.15 * rng.random() ** 2, xyz.shape)


def _through_another_sensor(
    cloud: Cloud, labels: np.ndarray, reach: float, rng: np.random.Generator
) -> Cloud:
    """Return the cloud with some channels gone, and with other materials' intensities."""
    ranges = channel_ranges(cloud)
    channels = {name: cloud.channels[name] for name in ranges if rng.random() > 0.3 * reach}
    if "intensity" in channels:
        zero, unit = ranges["intensity"]
        relative = np.nan_to_num((channels["intensity"] - zero) / unit).clip(0, 100)
        gains = rng.normal(0, 0.6 * reach, labels.max() + 1)[labels]
        gains += rng.normal(0, 0.3 * reach * rng.random(), len(labels))
        channels["intensity"] = relative ** np.exp(rng.normal(0, 0.3)) * np.exp(gains)[:, None]
    return replace(cloud, channels=channels)
