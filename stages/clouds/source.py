"""What every format's reader returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.degrees import refuse_degrees
from stages.clouds.fields import Fields, to_cloud
from stages.runtime.errors import InputError

CHUNK = 1_000_000
MAX_POINTS = 2_000_000_000
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937, "in": 0.0254}


@dataclass(frozen=True)
class CloudFile:
    path: Path
    count: int
    chunks: Callable[[], Iterator[Fields]]
    """Every field of every point, in the file's order and units."""
    stated_metres: tuple[float, float] | None = None
    """The horizontal and the vertical unit, if the file says."""

    def __post_init__(self) -> None:
        if self.count == 0:
            raise InputError(f"{self.path} is empty: it has no points.")

    @classmethod
    def of_fields(
        cls, path: Path, fields: Fields, stated_metres: tuple[float, float] | None = None
    ) -> "CloudFile":
        count = len(next(iter(fields.values())))

        def chunks() -> Iterator[Fields]:
            for start in range(0, count, CHUNK):
                yield {name: values[start : start + CHUNK] for name, values in fields.items()}

        return cls(path, count, chunks, stated_metres)

    def fields(self) -> Fields:
        """The whole file at once."""
        chunks = list(self.chunks())
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def clouds(self, units: str | None, label_field: str | None = None) -> Iterator[Cloud]:
        """The file a chunk at a time, in metres."""
        for number, fields in enumerate(self.chunks()):
            cloud = to_cloud(self.path, fields, self.metres(units), label_field)
            if number == 0 and not self.stated_metres and not units:
                refuse_degrees(self.path, cloud.xyz)
            yield cloud

    def metres(self, units: str | None) -> np.ndarray:
        """(3,) one unit along each axis. `units` serves a file that does not say."""
        across, up = self.stated_metres or (METRES[units or "m"],) * 2
        return np.array([across, across, up])


def check_claim(claimed: int, room: float) -> None:
    """Refuse a header before anything is allocated for it. `room` is what the file can hold."""
    if claimed > room:
        raise ValueError(
            f"its header claims {claimed:,} points, more than the file holds, "
            "so it is truncated or damaged"
        )
    if claimed > MAX_POINTS:
        raise ValueError(f"it has {claimed:,} points, and the limit is {MAX_POINTS:,} a file")
