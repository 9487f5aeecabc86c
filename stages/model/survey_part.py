"""Reading some files of a survey as one cloud, with what lies around them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.fields import Fields
from stages.clouds.formats import open_cloud
from stages.clouds.read_options import ReadOptions
from stages.clouds.source import CloudFile
from stages.clouds.spool import scratch_array, spooled
from stages.clouds.surveys import Survey
from stages.geometry.channels import channel_ranges
from stages.geometry.scope import MARGIN_VOXELS, Anchor, Scope
from stages.model.suitability import CHANNEL_WORDS
from stages.runtime.errors import InputError
from stages.runtime.progress import log
from stages.runtime.sampling import evenly_spaced

SAMPLED_TILES, SAMPLED_POINTS = 16, 100_000
LEAST_POINTS = 1000
OTHER_SCALE = 10
"""A tile's full colour or mean intensity differs by this factor only in another encoding."""


class UnreadableTile(InputError):
    """One file of several cannot be read. The others can do without it."""

    path: Path


@dataclass(frozen=True)
class SurveyPart:
    cloud: Cloud
    scope: Scope
    files: dict[Path, tuple[CloudFile, slice]]
    """Each file that is to be labelled, and its rows in the cloud."""

    @property
    def title(self) -> str:
        first, *others = self.files
        return first.name + f" and {len(others)} more" * bool(others)


def read_part(
    survey: Survey,
    part: Sequence[Path],
    options: ReadOptions,
    voxel_size: float,
    scratch: Path | None,
    on_open: Callable[[CloudFile], None] = lambda file: None,
    on_fields: Callable[[Path, Fields], None] = lambda path, fields: None,
) -> SurveyPart:
    """Read a part and its surroundings. `on_open` gets each file of the part first, and
    `on_fields` each of their chunks."""
    boxes, opened = survey.around(part, MARGIN_VOXELS * voxel_size), {}
    for path in boxes:
        with _blamed_on(path):
            opened[path] = open_cloud(path, options.columns)
            if path in part:
                on_open(opened[path])

    spans = {}

    def chunks() -> Iterator[Cloud]:
        end = 0
        for path, box in boxes.items():
            start = end
            with _blamed_on(path):
                for chunk, fields in opened[path].clouds_and_fields(options):
                    if path in part:
                        on_fields(path, fields)
                    if box is not None:
                        x, y = ((chunk.xyz[:, :2] >= box[0]) & (chunk.xyz[:, :2] <= box[1])).T
                        chunk = chunk.take(x & y)
                    end += len(chunk)
                    yield chunk
            spans[path] = slice(start, end)

    cloud = spooled(chunks(), sum(file.count for file in opened.values()), scratch)
    anchor, wanted = _anchor(survey, options) if survey.is_large else None, None
    if len(boxes) > 1:
        cloud = _on_one_scale(cloud, spans, anchor, scratch)
        cloud = replace(cloud, name=f"{part[0]} (with {len(boxes) - 1} adjoining)")
    if len(boxes) > len(part):
        wanted = np.zeros(len(cloud), bool)
        for path in part:
            wanted[spans[path]] = True
    return SurveyPart(cloud, Scope(wanted, anchor), {p: (opened[p], spans[p]) for p in part})


def _on_one_scale(
    cloud: Cloud, spans: dict[Path, slice], anchor: Anchor | None, scratch: Path | None
) -> Cloud:
    """Return a cloud of several files in which a colour or an intensity that one file has on
    another scale is converted, and one that it leaves blank is missing."""
    sizes = {path: rows.stop - rows.start for path, rows in spans.items()}
    largest_first = [
        p for p in sorted(spans, key=sizes.__getitem__)[::-1] if sizes[p] >= LEAST_POINTS
    ]
    ranges = {path: channel_ranges(cloud.take(spans[path])) for path in largest_first}
    for name in ("color", "intensity"):
        known = [
            own[name] for own in ([anchor.ranges] if anchor else ranges.values()) if name in own
        ]
        if not known:
            continue
        (zero, unit), values = known[0], cloud.channels[name]
        odd = {
            path: own.get(name, (np.nan, np.nan))
            for path, own in ranges.items()
            if name not in own or not unit / OTHER_SCALE < own[name][1] < unit * OTHER_SCALE
        }
        if odd:
            converted = scratch_array(values.shape, np.dtype(np.float32), scratch)
            converted[:] = values
            for path, (own_zero, own_unit) in odd.items():
                converted[spans[path]] = (converted[spans[path]] - own_zero) * (
                    unit / own_unit
                ) + zero
                if np.isnan(own_unit):
                    log.warning(
                        "%s has no %s, unlike the tiles around it.", path, CHANNEL_WORDS[name]
                    )
            cloud = replace(cloud, channels=cloud.channels | {name: converted})
    return cloud


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        blamed = UnreadableTile(str(error))
        blamed.path = path
        raise blamed from error


@lru_cache(1)
def _anchor(survey: Survey, options: ReadOptions) -> Anchor:
    """Return the anchor of a survey that is too large to read, from its headers and a sample."""
    samples = []
    for path in evenly_spaced(survey.paths, SAMPLED_TILES):
        with suppress(InputError):
            chunk = next(open_cloud(path).clouds(options))
            samples.append(chunk.take(np.arange(0, len(chunk), len(chunk) // SAMPLED_POINTS + 1)))
    corner = np.min([tile.bounds[0] for tile in survey.tiles], axis=0)
    return Anchor(corner, channel_ranges(Cloud.joined(samples)))
