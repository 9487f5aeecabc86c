"""The clicks file: `file,x,y,z,class`, with coordinates as the cloud's own file has them."""

import csv
import difflib
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from stages.clouds.cloud import Cloud
from stages.clouds.columns import Columns, UnnamedColumnsError
from stages.clouds.fields import require_field
from stages.clouds.footprints import read_footprint
from stages.clouds.formats import LAS_SUFFIXES
from stages.clouds.read_options import ReadOptions
from stages.clouds.scene_file import read_scene_file
from stages.clouds.stated_units import StatedMetres
from stages.clouds.surveys import Survey, find_surveys
from stages.clouds.text_table import text_rows
from stages.config.dataset_file import class_name
from stages.metrics.per_class import as_spreadsheet_text
from stages.model.clicked_cloud import MAX_CLICKS, Click, ClickedCloud
from stages.model.protocol import Model
from stages.model.survey_part import UnreadableTile, read_part
from stages.runtime.errors import InputError, naming, reading
from stages.runtime.progress import log
from stages.storage.arrays import SUFFIX

COLUMNS = ("file", "x", "y", "z", "class")
MAX_BYTES = 2**23


def read_clicks(path: Path, model: Model, options: ReadOptions) -> Iterator[ClickedCloud]:
    """Yield each cloud that the file names, with its clicks. Adjoining tiles come as one.

    A click is found again by its traits, which change a little with a tile's neighbours. Tiles that
    have more of those in their folder therefore come again with them.
    """
    card, options, listed = model.card, model.card.reading(options), parse_clicks(path)
    for name in sorted({click.name for _, click in listed.rows}) if card.names else ():
        if card.label_of(name) is None:
            near = difflib.get_close_matches(name, card.names, n=1, cutoff=0.75)
            log.warning(
                "'%s' becomes a new class.%s", name, f" Did you mean '{near[0]}'?" if near else ""
            )
    named = list(dict.fromkeys(file for file, _ in listed.rows))
    for file in filter(lambda file: file.name.endswith(SUFFIX), named):  # A workdir's scene.
        cloud = read_scene_file(file, "Preprocess it again.")
        yield ClickedCloud(cloud, listed.on([file], cloud))
    named = [file for file in named if not file.name.endswith(SUFFIX)]

    def clicked(survey: Survey, part: list[Path], is_repeat: bool) -> ClickedCloud:
        read = read_part(survey, part, options, model.voxel_size or 0, None)
        return ClickedCloud(read.cloud, listed.on(part, read.cloud), read.scope.anchor, is_repeat)

    for survey in find_surveys(named, options):
        yield from (clicked(survey, part, False) for part in survey.parts(named))
    folders = sorted({file.parent for file in named if read_footprint(file, options)})
    beside = [p for folder in folders for p in folder.iterdir() if p.suffix.lower() in LAS_SUFFIXES]
    for survey in find_surveys(beside, options):
        for part in survey.parts(named) if not set(named).issuperset(survey.paths) else ():
            with suppress(UnreadableTile):
                yield clicked(survey, part, True)


@dataclass(frozen=True)
class ListedClicks:
    rows: list[tuple[Path, Click]]
    """In the file's order, with the coordinates that it has."""
    metres: StatedMetres | tuple[None, None]
    """Any units that its header states."""

    def on(self, paths: Collection[Path], cloud: Cloud) -> list[Click]:
        """Return the clicks on some files, in the frame of the cloud that those make."""
        (across, up), own = self.metres, cloud.frame.metres
        frame = replace(cloud.frame, metres=(across or own[0], up or across or own[1]))
        clicks = [click for path, click in self.rows if path in paths]
        places = frame.apply(np.reshape([click.xyz for click in clicks], (-1, 3))).tolist()
        return [replace(click, xyz=tuple(xyz)) for click, xyz in zip(clicks, places, strict=True)]


def clicks_csv(rows: Iterable[tuple[str, Sequence[float], str]]) -> bytes:
    """Return a clicks file of these files, coordinates and classes."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for file, xyz, name in rows:
        place = (f"{value:.6f}".rstrip("0").rstrip(".") for value in xyz)
        writer.writerow([as_spreadsheet_text(file), *place, as_spreadsheet_text(name)])
    return text.getvalue().encode()


def parse_clicks(path: Path) -> ListedClicks:
    with reading(
        path, f"UTF-8 CSV with the columns {','.join(COLUMNS)}", "Correct it and run again."
    ):
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is past the limit of {MAX_CLICKS:,} clicks")
        try:
            layout, blocks = text_rows(path, Columns(), only_coordinates_are_numbers=True)
        except UnnamedColumnsError as error:
            raise ValueError(error.cause) from error
        table = pd.concat(blocks)
        if len(table) > MAX_CLICKS:
            raise ValueError(f"it is past the limit of {MAX_CLICKS:,} clicks")
    table = table[[require_field(path, table.columns, name) for name in COLUMNS]]
    rows = list[tuple[Path, Click]]()
    for line, file, x, y, z, name in table.itertuples():
        if not (isinstance(file, str) and isinstance(name, str) and np.isfinite([x, y, z]).all()):
            raise InputError(f"{path}, line {line}: give all of {', '.join(COLUMNS)}.")
        with naming(f"{path}, line {line}"):
            name = class_name(_unguarded(name))
        cloud = path.parent / (file := _unguarded(file.strip()))
        if "\\" in file and not cloud.exists():  # It was written on Windows.
            cloud = path.parent / file.replace("\\", "/")
        rows.append((cloud, Click((x, y, z), name, f"{path}, line {line}", len(rows))))
    return ListedClicks(rows, layout.stated_metres or (None, None))


def _unguarded(text: str) -> str:
    """Return a cell without the apostrophe that keeps a spreadsheet from running it."""
    return text[1:] if text and as_spreadsheet_text(text[1:]) == text else text
