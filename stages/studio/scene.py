"""One scene of the studio: a file, or the adjoining tiles of a survey."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from stages.clouds.fields import Fields, find_field
from stages.clouds.read_options import ReadOptions
from stages.clouds.source import CHUNK
from stages.clouds.surveys import find_surveys
from stages.geometry.channels import Ranges, channel_ranges
from stages.model.survey_part import SurveyPart, read_part
from stages.model.taught_model import TaughtModel
from stages.outputs.colors import class_colors
from stages.report.scene_view import NONE, packed_points
from stages.runtime.errors import InputError
from stages.teaching.pieces import Pieces

BLOCK, CELL_POINTS = 2**15, 2**18
"""The page asks for points in blocks. Those of one cell of the map come in a random order, so
that a cell's first blocks are a thinned copy of it."""
CLASS_FIELDS = ("classification", "class", "label")
LAS_CLASSES = {
    0: "never classified",
    1: "unclassified",
    2: "ground",
    3: "low vegetation",
    4: "medium vegetation",
    5: "high vegetation",
    6: "building",
    9: "water",
    10: "rail",
    11: "road",
    13: "wire guard",
    14: "wire",
    15: "transmission tower",
    17: "bridge",
}
"""As the LAS 1.4 standard numbers them. Noise has no position, and is not shown."""


@dataclass(frozen=True)
class PreparedScene:
    tiles: list[Pieces]
    piece_of_row: np.ndarray
    """(N,) numbered from 1 through all the tiles, or 0 for a point without a label."""

    @cached_property
    def starts(self) -> np.ndarray:
        """The number of each tile's first piece."""
        return np.cumsum([1, *map(len, self.tiles)])

    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (K,) tiles of some points, and their (K,) pieces in those."""
        pieces = self.piece_of_row[rows]
        tiles = np.searchsorted(self.starts, pieces, side="right") - 1
        return tiles, pieces - self.starts[tiles]


@dataclass(frozen=True)
class Scene:
    part: SurveyPart
    own_classes: dict[Path, np.ndarray]
    """The (N,) classes that each file has of its own, if it has any."""

    def prepared(self, model: TaughtModel, advance: Callable[[int], None]) -> PreparedScene:
        tiles, piece_of_row = list[Pieces](), np.zeros(len(self.part.cloud), np.int32)
        for tile in model.prepare(self.part.cloud, self.part.scope):
            piece_of_row[tile.rows] = tile.piece_of_row + (1 + sum(map(len, tiles)))
            tiles.append(tile.pieces)
            advance(len(tile.rows))
        return PreparedScene(tiles, piece_of_row)

    def path_of(self, row: int) -> Path:
        return next(
            path for path, (_, rows) in self.part.files.items() if rows.start <= row < rows.stop
        )

    def shows(self, rows: np.ndarray | slice) -> np.ndarray:
        """Return a mask of those points that have a position, and are not only context."""
        wanted = self.part.scope.wanted
        return self.part.cloud.take(rows).finite() & (True if wanted is None else wanted[rows])

    @cached_property
    def origin(self) -> np.ndarray:
        """The (3,) point from which the page measures, since it has only 32 bits."""
        return np.median(self.part.cloud.xyz[self.cells[0][:BLOCK]], axis=0).astype(np.float64)

    @cached_property
    def ranges(self) -> Ranges:
        return channel_ranges(self.part.cloud)

    @cached_property
    def cells(self) -> list[np.ndarray]:
        """The rows of the points that are shown, in rectangles with about as many each."""
        cloud, rows = self.part.cloud, np.flatnonzero(self.shows(slice(None))).astype(np.int32)
        if not len(rows):
            raise InputError(f"{cloud.name} has no point with a position.")
        cells, rng = list(_halves(cloud.xyz, rows)), np.random.default_rng(0)
        for cell in cells:
            rng.shuffle(cell)
        return cells

    def block(self, cell: int, number: int, prepared: PreparedScene | None) -> bytes:
        rows = self.cells[cell][number * BLOCK :][:BLOCK]
        points = packed_points(self.part.cloud.take(rows), self.origin, self.ranges)
        if prepared:
            points["piece"] = prepared.piece_of_row[rows]
        for path, ids in self.own_classes.items() if len(self._ids) else ():
            span = self.part.files[path][1]
            is_own = (rows >= span.start) & (rows < span.stop)
            points["own_class"][is_own] = np.searchsorted(self._ids, ids[rows[is_own] - span.start])
        return points.tobytes()

    @cached_property
    def _ids(self) -> np.ndarray:
        """The files' own classes, or none if they are too many to be classes."""
        chunks = (
            ids[n : n + CHUNK]
            for ids in self.own_classes.values()
            for n in range(0, len(ids), CHUNK)
        )
        ids = np.unique(np.concatenate([np.zeros(0, int), *map(np.unique, chunks)]))
        return ids if 1 < len(ids) < NONE else ids[:0]

    def own_legend(self) -> list[dict[str, object]]:
        is_las = all(file.has_las_classes for file, _ in self.part.files.values())
        names = [LAS_CLASSES.get(id_, "") * is_las for id_ in self._ids.tolist()]
        colors = class_colors(names, len(names)).tolist()
        return [
            {
                "name": f"{id_} {name}".strip(),
                "color": colors[-1] if "classified" in name else color,
            }
            for id_, name, color in zip(self._ids, names, colors, strict=False)
        ]


def read_scenes(paths: Sequence[Path], options: ReadOptions, voxel_size: float) -> Iterator[Scene]:
    """Yield the files joined as `predict` joins them, so that it gives the labels shown."""
    for survey in find_surveys(paths, options):
        for part in survey.parts(paths):
            chunks = defaultdict[Path, list[np.ndarray]](list)
            read = read_part(
                survey, part, options, voxel_size, None, on_fields=partial(_keep, chunks)
            )
            yield Scene(read, {path: np.concatenate(own) for path, own in chunks.items()})


def _keep(chunks: dict[Path, list[np.ndarray]], path: Path, fields: Fields) -> None:
    name = next(filter(None, (find_field(fields, name) for name in CLASS_FIELDS)), None)
    if name and fields[name].ndim == 1 and (values := fields[name]).dtype.kind in "iuf":
        ids = np.nan_to_num(values.astype(np.float32), nan=-1).clip(-(2**15), 2**15 - 1)
        chunks[path].append(ids.astype(np.int16))


def _halves(xyz: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    sample = xyz[rows[:: len(rows) // 1000 + 1], :2]
    axis = np.subtract(*np.quantile(sample, [0.9, 0.1], axis=0)).argmax()
    is_first = xyz[rows, axis] < np.median(sample[:, axis])
    if len(rows) <= CELL_POINTS or not is_first.any():
        yield rows
    else:
        yield from _halves(xyz, rows[is_first])
        yield from _halves(xyz, rows[~is_first])
