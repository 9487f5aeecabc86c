"""A user's clicks on a cloud, and the points that they mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK
from stages.config.dataset_file import class_name
from stages.geometry.neighbours import nearest
from stages.geometry.scope import Anchor
from stages.runtime.errors import InputError

MAX_CLICKS = 20_000
REACH_VOXELS = 3


@dataclass(frozen=True)
class Click:
    xyz: tuple[float, float, float]
    """In the frame of its cloud: metres, with z up."""
    name: str
    """The class."""
    origin: str = "A click"
    """What messages call it, such as a line of a file."""
    turn: int = 0
    """Its place among the clicks on all clouds. With equal turns, the order given holds."""


@dataclass(frozen=True)
class ClickedCloud:
    cloud: Cloud
    clicks: Sequence[Click]
    anchor: Anchor | None = None
    is_repeat: bool = False
    """Whether the same clicks have come already, on files without the rest of their survey."""

    @classmethod
    def at_rows(cls, cloud: Cloud, rows: Mapping[str, ArrayLike]) -> "ClickedCloud":
        """Return clicks on the points at each class's indices."""
        if not isinstance(rows, Mapping):
            raise InputError("Give the clicks by class, as in {'hedge': [17, 4023]}.")
        clicks = []
        for name, given in rows.items():
            own = np.ravel(given)
            if own.size and (
                own.dtype.kind not in "iu" or own.min() < 0 or own.max() >= len(cloud)
            ):
                raise InputError(
                    f"The clicks of '{name}' must be indices from 0 to {len(cloud) - 1}."
                )
            for row in own:
                if not np.isfinite(cloud.xyz[row]).all():
                    raise InputError(f"Point {row}, a click of '{name}', has no position.")
                clicks.append(Click(tuple(cloud.xyz[row].tolist()), class_name(name)))
        if not 0 < len(clicks) <= MAX_CLICKS:
            raise InputError(f"Give from 1 to {MAX_CLICKS:,} clicks, not {len(clicks):,}.")
        return cls(cloud, clicks)

    def rows(self, voxel_size: float) -> np.ndarray:
        """Return the (K,) points nearest to the clicks, and refuse a click that is far from all."""
        cloud, targets = self.cloud, np.array([click.xyz for click in self.clicks])
        rows, distances = np.zeros(len(targets), int), np.full(len(targets), np.inf)
        for start in range(0, len(cloud), CHUNK):
            finite = start + np.flatnonzero(cloud.take(slice(start, start + CHUNK)).finite())
            if len(finite):
                found = finite[nearest(cloud.xyz[finite], targets, 1)[:, 0]]
                gaps = np.linalg.norm(cloud.xyz[found] - targets, axis=1)
                rows = np.where(gaps < distances, found, rows)
                distances = np.minimum(gaps, distances)
        for click, distance in zip(self.clicks, distances, strict=True):
            if distance > REACH_VOXELS * voxel_size:
                raise InputError(
                    f"{click.origin}: the click is far from any point of {cloud.name} "
                    f"({distance:.3g} m). Give the file's own coordinates, "
                    "without a viewer's shift."
                )
        return rows
