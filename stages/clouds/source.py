"""What every format's reader returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.fields import Fields, to_cloud
from stages.clouds.frame import Frame, unit_lengths
from stages.clouds.read_options import ReadOptions
from stages.clouds.stated_units import StatedMetres
from stages.runtime.errors import InputError

if TYPE_CHECKING:
    from stages.clouds.las import PointRecords

CHUNK = 1_000_000
MAX_POINTS = 2_000_000_000


@dataclass(frozen=True)
class CloudFile:
    path: Path
    count: int
    chunks: Callable[[], Iterator[Fields]]
    """Every field of every point, in the file's order and units."""
    stated_metres: StatedMetres | None = None
    """The horizontal and the vertical unit, as far as the file says."""
    color_limits: tuple[float, float] | None = None
    """The values of no colour and of full colour, if the file says."""
    has_las_classes: bool = False
    """Whether `classification` means what the LAS standard says."""
    invalid_flags: Mapping[str, str] = field(default_factory=dict)
    """For a channel, the field that is not 0 where its value means nothing."""
    las_points: "PointRecords | None" = None

    def __post_init__(self) -> None:
        if self.count == 0:
            raise InputError(f"{self.path} is empty: it has no points.")

    @classmethod
    def of_fields(
        cls, path: Path, fields: Fields, stated_metres: StatedMetres | None = None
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

    def frame(self, options: ReadOptions) -> Frame:
        """Return the units and the up axis that the file is read with."""
        across, up = self.stated_metres or (None, None)
        frame = options.frame(self.path, (across, up) if across else None)
        is_overruled = options.units is not None and len(unit_lengths(options.units)) == 2
        if up and not across and not is_overruled:  # Only z has a unit, as in `x,y,z_ft`.
            return replace(
                frame, metres=(frame.metres[0], up), assumed=frame.assumed - {"vertical"}
            )
        return frame

    def clouds(self, options: ReadOptions, label_field: str | None = None) -> Iterator[Cloud]:
        return (cloud for cloud, _ in self.clouds_and_fields(options, label_field))

    def clouds_and_fields(
        self, options: ReadOptions, label_field: str | None = None
    ) -> Iterator[tuple[Cloud, Fields]]:
        """Yield the file a chunk at a time. Withheld and noise points lose their position, so
        that they shape nothing, train nothing, and get no label."""
        frame = self.frame(options)
        for fields in self.chunks():
            cloud = to_cloud(self.path, fields, frame, label_field)
            if self.color_limits and "color" in cloud.channels:
                low, high = self.color_limits
                color = (cloud.channels["color"].astype(np.float32) - low) / (high - low)
                cloud = replace(cloud, channels=cloud.channels | {"color": color})
            for channel in self.invalid_flags.keys() & cloud.channels.keys():
                is_invalid = fields[self.invalid_flags[channel]][:, None] != 0
                values = np.where(is_invalid, np.float32("nan"), cloud.channels[channel])
                cloud = replace(cloud, channels=cloud.channels | {channel: values})
            if self.has_las_classes:
                is_noise = np.isin(fields["classification"], options.conventions.noise_classes)
                if (ignored := is_noise | (fields["withheld"] != 0)).any():
                    cloud = replace(cloud, xyz=np.where(ignored[:, None], np.nan, cloud.xyz))
            yield cloud, fields


def check_claim(claimed: int, room: float) -> None:
    """Refuse a header before anything is allocated for it. `room` is what the file can hold."""
    if claimed > room:
        raise ValueError(
            f"its header claims {claimed:,} points, more than the file holds, "
            "so it is truncated or damaged"
        )
    if claimed > MAX_POINTS:
        raise ValueError(f"it has {claimed:,} points, and the limit is {MAX_POINTS:,} a file")
