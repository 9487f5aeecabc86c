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
from stages.clouds.frame import METRES, UPRIGHT_AXES, Frame, axis_vector, unit_name
from stages.clouds.source import CHUNK
from stages.geometry.grid import group_by_cell
from stages.geometry.occupancy import CELL
from stages.geometry.voxels import InputSpec, Voxels, voxel_tiles
from stages.model.profile import LEVEL, Profile, surface_kinds
from stages.model.suitability import how_to_insist
from stages.runtime.errors import InputError

PROFILE_WEIGHT = 2.0
SUSPICIOUS = 1.0
AXIS_GAIN, UNIT_GAIN = 1.0, 1.5
"""By how much another axis or unit must lower the misfit..."""
CLEAR_GAIN, GOOD_FIT = 0.55, 2.0
"""...or by this much, if it then fits this well."""
HOPELESS_OVERLAP = 0.3
"""A frame whose profile is this much worse is not shown to the network."""
LEAST_VOXELS = 500
SAMPLE_RADIUS, LEAST_SAMPLE, MOST_SAMPLE = 48, 3000, 50_000
"""A sample reaches this many voxels from the middle, and has between these numbers of points."""
LEAST_EXTENT = 24
"""A unit is not tried if it would make the cloud fewer voxels wide than this."""
ROOM_WALLS, ROOM_HEIGHT, ROOM_WIDTH = 0.3, 1.9, 20.0
"""Rooms have this share of upright voxels. The others are metres."""
LEAST_OVERLAP = 0.2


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
        for flag, other in _alternatives(frame, extents, self.spec.voxel_size):
            voxels = self._sample(cloud, places, other)
            if self._overlap(voxels) < self._overlap(own) - HOPELESS_OVERLAP:
                continue
            theirs, gain = self._measure(voxels), AXIS_GAIN if other.up != frame.up else UNIT_GAIN
            # In another kind of place, some frame or other is always less bad.
            needed = CLEAR_GAIN if theirs < GOOD_FIT else math.inf if is_elsewhere else gain
            if misfit - theirs > needed:
                better.append((theirs, flag))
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
        sample = cloud.take(rows)
        tiles = voxel_tiles(replace(sample, xyz=sample.xyz @ change), self.spec, MOST_SAMPLE * 2)
        return max((tile.voxels for tile in tiles), key=len)

    def _is_elsewhere(self, voxels: Voxels, width: float) -> bool:
        """Return whether a model of rooms is given open land, or another model something alien."""
        profile = Profile.of(voxels.inputs)
        if self.training.upright < ROOM_WALLS:
            return self.training.overlap(profile) < LEAST_OVERLAP
        heights, columns = voxels.xyz[:, 2], group_by_cell(voxels.xyz[:, :2], CELL)
        is_high = heights * self.spec.voxel_size > ROOM_HEIGHT
        ceiling = columns[is_high & (surface_kinds(voxels.inputs) == LEVEL)]
        floor = columns[abs(heights) < 2]
        is_roofed = np.count_nonzero(np.isin(floor, ceiling)) > len(floor) / 3
        return width > ROOM_WIDTH and profile.upright < self.training.upright / 2 and not is_roofed


def as_fit(misfit: float) -> float:
    """Return a misfit as a number from 0 to 1, in which 1 is best."""
    return round(math.exp(-max(misfit, 0) / 3), 3)


def _alternatives(frame: Frame, extents: np.ndarray, voxel: float) -> Iterator[tuple[str, Frame]]:
    """Yield the flag and the frame of each other reading, given the file's (3,) extents."""
    height = extents @ abs(axis_vector(frame.up))
    for axis in UPRIGHT_AXES if "up" in frame.assumed else ():
        # Nothing that is scanned is much taller than it is wide.
        if axis != frame.up and extents @ abs(axis_vector(axis)) <= 2.5 * height:
            yield f"--up {axis}", replace(frame, up=axis)
    units = []
    if "horizontal" in frame.assumed:
        units += [(METRES[name],) * 2 for name in ("m", "ft", "in", "cm", "mm")]
    if "vertical" in frame.assumed:
        pairs = [(METRES["m"], METRES["ft"]), (METRES["ft"], METRES["m"])]
        units += [pair for pair in pairs if abs(pair[0] / frame.metres[0] - 1) < 0.01]
    for metres in units:
        if metres != frame.metres and extents.max() * metres[0] > LEAST_EXTENT * voxel:
            yield f"--units {unit_name(metres)}", replace(frame, metres=metres)
