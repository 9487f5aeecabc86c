"""Refusing a cloud that fits the model plainly better in another frame, or not at all.

A tile's misfit adds two things: its mean novelty, in deviations of the training voxels' own, and
how little its profile overlaps theirs. A high misfit alone refuses nothing, because an ordinary
survey from another sensor has one too. It only starts a comparison, on a sample of the cloud, with
the other axes and units that the cloud might have.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.frame import (
    MAP_COORDINATES,
    UPRIGHT_AXES,
    Frame,
    axis_vector,
    unit_lengths,
    unit_name,
)
from stages.clouds.source import CHUNK
from stages.geometry.grid import group_by_cell, group_max
from stages.geometry.occupancy import CELL
from stages.geometry.strays import LEAST_HEIGHT
from stages.geometry.voxels import InputSpec, Voxels, VoxelTile, voxel_tiles
from stages.model.profile import LEVEL, Profile, surface_kinds
from stages.model.suitability import how_to_insist
from stages.runtime.errors import InputError

PROFILE_WEIGHT = 2.0
SUSPICIOUS = 1.0
AXIS_GAIN, UNIT_GAIN = 1.0, 1.5
"""By how much another axis or unit must lower the misfit..."""
CLEAR_GAIN, GOOD_FIT = 0.55, 2.0
"""...or by this much, if it then fits this well."""
RARE_GAIN = 1.0
"""A rare frame must fit well, and gain this much: of many guesses, one is lucky."""
OPEN_FLOOR_LOSS = 0.1
"""No axis is up that leaves this much less of the cloud as open floor."""
HOPELESS_OVERLAP = 0.3
"""A frame whose profile is this much worse is not shown to the network."""
LEAST_VOXELS, LEAST_DENSE_VOXELS, DENSE_POINTS = 500, 100, 20
"""A smaller tile, such as a survey's corner, says too little. With this many points a voxel it
was scanned from nearby, as a room is, and fewer will do."""
SAMPLE_RADIUS, LEAST_SAMPLE, MOST_SAMPLE = 48, 3000, 50_000
"""A sample reaches this many voxels from the middle, and has between these numbers of points."""
LEAST_EXTENT, LEAST_RELIEF = 24, 8
"""A unit is not tried if it would make the cloud fewer voxels wide than this, nor a rare one if
it would make it lower."""
ROOM_WALLS, ROOM_HEIGHT, ROOM_WIDTH, HALL_HEIGHT = 0.3, 1.9, 20.0, 6.0
"""Rooms have this share of upright voxels. The others are metres."""
LEAST_OVERLAP = 0.2
USUAL_UNITS = ("m", "ft", "in", "cm", "mm", "m,ft", "ft,m")
RARE_UNITS = ("dm", "m,cm", "m,mm")


@dataclass(frozen=True)
class FitTest:
    spec: InputSpec
    training: Profile
    mean_novelty: Callable[[Voxels], float]

    def misfit(self, voxels: Voxels, mean_novelty: float) -> float:
        """Return about 0 for a tile like the training data, and 3 or more for one unlike it."""
        return mean_novelty + PROFILE_WEIGHT * (1 - self._overlap(voxels))

    def refuse_misfit(self, cloud: Cloud) -> None:
        """Refuse a cloud in the wrong frame or of another kind of place, and name the remedy."""
        frame, spread = cloud.frame, cloud.take(slice(None, None, len(cloud) // 5000 + 1))
        places = spread.xyz[spread.finite()] @ np.linalg.inv(frame.matrix)
        if frame.insisted or len(places) < LEAST_VOXELS:
            return
        extents = np.subtract(*np.quantile(places, [0.99, 0.01], axis=0))
        own = self._sample(cloud, places, frame)
        misfit = self._measure(own)
        is_elsewhere = self._is_elsewhere(own, (extents @ abs(frame.matrix))[:2].max())
        better = []
        # An easting and a northing leave the third axis as up. Beside one alone, either may be.
        if frame.up == "+z" and abs(np.median(places[:, :2], axis=0)).min() > MAP_COORDINATES[0]:
            frame = replace(frame, assumed=frame.assumed - {"up"})
        for other, is_rare in _alternatives(frame, extents, self.spec.voxel_size):
            voxels, is_turned = self._sample(cloud, places, other), other.up != frame.up
            if self._overlap(voxels) < self._overlap(own) - HOPELESS_OVERLAP:
                continue
            # On its side, a room without a ceiling has one, which a model of whole rooms prefers.
            # A part that was split off as a storey lacks a ceiling too, and proves nothing.
            is_sideways = other.up[1] != frame.up[1] and len(own) > 0.8 * len(voxels)
            if is_sideways and _open_floor(voxels) < _open_floor(own) - OPEN_FLOOR_LOSS:
                continue
            theirs = self._measure(voxels)
            if theirs < GOOD_FIT:
                needed = RARE_GAIN if is_rare else CLEAR_GAIN
            elif is_rare or is_elsewhere:  # There, some frame or other is always less bad.
                continue
            else:
                needed = AXIS_GAIN if is_turned else UNIT_GAIN
            if misfit - theirs > needed:
                better.append((theirs, _flags(frame, other)))
        if better:
            best, flag = min(better)
            raise InputError(
                f"{cloud.name} fits the model much better with {flag} ({as_fit(best):.2f} against "
                f"{as_fit(misfit):.2f}). Give that, if it is so. {how_to_insist(frame)}"
            )
        if is_elsewhere:
            raise InputError(
                f"{cloud.name} shows another kind of place than the model was trained on, or is "
                "read with the wrong --units or --up. Use a model of such places. "
                + how_to_insist(frame)
            )

    def _overlap(self, voxels: Voxels) -> float:
        return self.training.overlap(Profile.of(voxels.inputs))

    def _measure(self, voxels: Voxels) -> float:
        return self.misfit(voxels, self.mean_novelty(voxels))

    def _sample(self, cloud: Cloud, places: np.ndarray, frame: Frame) -> Voxels:
        """Return the voxels of an upright column through the cloud's middle, in another frame.
        `places` are some of its points, in the file's own coordinates."""
        xy, change = frame.apply(places)[:, :2], np.linalg.inv(cloud.frame.matrix) @ frame.matrix
        centre = xy[abs(xy - np.median(xy, axis=0)).sum(axis=1).argmin()]
        distances = abs(xy - centre).max(axis=1)
        enough = np.quantile(distances, min(LEAST_SAMPLE / len(cloud), 1))
        radius, found = max(SAMPLE_RADIUS * self.spec.voxel_size, enough), []
        for start in range(0, len(cloud), CHUNK):
            x, y = abs(cloud.xyz[start : start + CHUNK] @ change[:, :2] - centre).T
            found.append(start + np.flatnonzero(np.maximum(x, y) <= radius * (1 + 1e-6)))
        rows = np.concatenate(found)
        rows = np.sort(np.random.default_rng(0).choice(rows, min(len(rows), MOST_SAMPLE), False))
        sample = cloud.take(rows[_in_bulk(cloud.xyz[rows] @ change[:, 2] / self.spec.voxel_size)])
        tiles = voxel_tiles(replace(sample, xyz=sample.xyz @ change), self.spec, MOST_SAMPLE * 2)
        return max((tile.voxels for tile in tiles), key=len)

    def _is_elsewhere(self, voxels: Voxels, width: float) -> bool:
        """Return whether a model of rooms is given open land, or another model a room or something
        alien."""
        profile, heights = Profile.of(voxels.inputs), voxels.xyz[:, 2] * self.spec.voxel_size
        is_room_sized = width <= ROOM_WIDTH and np.quantile(heights, 0.98) <= HALL_HEIGHT
        if self.training.upright < ROOM_WALLS:
            is_room = is_room_sized and profile.upright > max(ROOM_WALLS, 2 * self.training.upright)
            return is_room or self.training.overlap(profile) < LEAST_OVERLAP
        columns = group_by_cell(voxels.xyz[:, :2], CELL)
        ceiling = columns[(heights > ROOM_HEIGHT) & (surface_kinds(voxels.inputs) == LEVEL)]
        floor = columns[abs(voxels.xyz[:, 2]) < 2]
        is_roofed = np.count_nonzero(np.isin(floor, ceiling)) > len(floor) / 3
        return not is_room_sized and profile.upright < self.training.upright / 2 and not is_roofed


def is_suspect(tile: VoxelTile, misfit: float) -> bool:
    """Return whether a tile's misfit calls for a test of the whole cloud."""
    is_dense = len(tile.rows) >= DENSE_POINTS * len(tile.voxels)
    least = LEAST_DENSE_VOXELS if is_dense else LEAST_VOXELS
    return misfit > SUSPICIOUS and len(tile.voxels) >= least


def as_fit(misfit: float) -> float:
    """Return a misfit as a number from 0 to 1, in which 1 is best."""
    return round(math.exp(-max(misfit, 0) / 3), 3)


def _in_bulk(heights: np.ndarray) -> np.ndarray:
    """Return a mask of the (N,) heights, in voxels, that no wide gap parts from their median.
    Beyond one lie clouds and codes for a missing value, which say nothing of the place."""
    ordered = np.sort(heights)
    starts = ordered[1:][np.diff(ordered) > LEAST_HEIGHT]
    return np.digitize(heights, starts) == np.digitize(ordered[len(ordered) // 2], starts)


def _open_floor(voxels: Voxels) -> float:
    """Return the share of columns that have level ground, and nothing in their upper half."""
    heights, columns = voxels.xyz[:, 2], group_by_cell(voxels.xyz[:, :2], CELL)
    is_open = group_max(heights, columns) < np.quantile(heights, 0.98) / 2
    floor = np.unique(columns[(abs(heights) < 2) & (surface_kinds(voxels.inputs) == LEVEL)])
    return np.count_nonzero(is_open[floor]) / len(is_open)


def _flags(frame: Frame, other: Frame) -> str:
    units = [f"--units {unit_name(other.metres)}"] * (other.metres != frame.metres)
    return " ".join(units + [f"--up {other.up}"] * (other.up != frame.up))


def _alternatives(frame: Frame, extents: np.ndarray, voxel: float) -> Iterator[tuple[Frame, bool]]:
    """Yield each other reading of a file with (3,) extents, and whether it is a rare one."""
    height = extents @ abs(axis_vector(frame.up))
    # Nothing that is scanned is much taller than it is wide.
    axes = [
        axis
        for axis in UPRIGHT_AXES
        if "up" in frame.assumed
        and axis != frame.up
        and extents @ abs(axis_vector(axis)) <= 2.5 * height
    ]
    yield from ((replace(frame, up=axis), False) for axis in axes)
    for units in (*USUAL_UNITS, *RARE_UNITS):
        lengths = unit_lengths(units)
        across, up = lengths[0], lengths[-1]
        keeps_across = abs(across / frame.metres[0] - 1) < 0.01
        is_open = ("vertical" if keeps_across else "horizontal") in frame.assumed
        other = replace(frame, metres=(across, up))
        # Anything that is pressed flat resembles bare ground.
        if units in RARE_UNITS and height * up < LEAST_RELIEF * voxel:
            continue
        if is_open and other != frame and extents.max() * across > LEAST_EXTENT * voxel:
            yield other, units in RARE_UNITS or (across != up and not keeps_across)
            # Modelling programs have y up, and any unit.
            if across == up and "+y" in axes:
                yield replace(other, up="+y"), True
