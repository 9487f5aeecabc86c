"""What every format's reader returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.fields import Fields, to_cloud
from stages.clouds.frame import Frame
from stages.runtime.errors import InputError

CHUNK = 1_000_000
MAX_POINTS = 2_000_000_000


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
        """Return the whole file at once."""
        chunks = list(self.chunks())
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def clouds(self, stated: Frame, label_field: str | None = None) -> Iterator[Cloud]:
        """Yield the file a chunk at a time. The user's unit serves a file that states none."""
        frame = replace(stated, metres=self.stated_metres or stated.metres)
        for fields in self.chunks():
            yield to_cloud(self.path, fields, frame, label_field)


def check_claim(claimed: int, room: float) -> None:
    """Refuse a header before anything is allocated for it. `room` is what the file can hold."""
    if claimed > room:
        raise ValueError(
            f"its header claims {claimed:,} points, more than the file holds, "
            "so it is truncated or damaged"
        )
    if claimed > MAX_POINTS:
        raise ValueError(f"it has {claimed:,} points, and the limit is {MAX_POINTS:,} a file")
