"""The clicks file: `file,x,y,z,class`, with coordinates as the cloud's own file has them."""

import difflib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stages.clouds.columns import Columns, UnnamedColumnsError
from stages.clouds.fields import require_field
from stages.clouds.footprints import read_footprint
from stages.clouds.formats import LAS_SUFFIXES, open_cloud
from stages.clouds.read_options import ReadOptions
from stages.clouds.scene_file import read_scene_file
from stages.clouds.spool import spooled
from stages.clouds.stated_units import StatedMetres
from stages.clouds.surveys import find_surveys
from stages.clouds.text_table import text_rows
from stages.config.dataset_file import class_name
from stages.metrics.per_class import FORMULA_STARTS
from stages.model.clicked_cloud import MAX_CLICKS, Click, ClickedCloud
from stages.model.protocol import Model
from stages.model.survey_part import UnreadableTile, read_part
from stages.runtime.errors import InputError, naming, reading
from stages.runtime.progress import log
from stages.storage.arrays import SUFFIX

COLUMNS = ("file", "x", "y", "z", "class")
MAX_BYTES = 2**23


def read_clicks(path: Path, model: Model, options: ReadOptions) -> Iterator[ClickedCloud]:
    """Yield each cloud that the file names, with its clicks.

    A click is found again by its features, which differ once a tile is labelled with its
    neighbours. A tile that has some in its folder therefore comes again with them.
    """
    card, options, repeats = model.card, model.card.reading(options), {}
    by_file, (across, up) = _parse(path)
    for name in sorted({click.name for clicks in by_file.values() for click in clicks}):
        if card.label_of(name) is None:
            near = difflib.get_close_matches(name, card.names, n=1, cutoff=0.75)
            log.warning(
                "'%s' becomes a new class.%s", name, f" Did you mean '{near[0]}'?" if near else ""
            )
    for cloud_path, clicks in by_file.items():
        if cloud_path.name.endswith(SUFFIX):  # Clicked in a report.
            cloud = read_scene_file(cloud_path, "Preprocess it again.")
        else:
            file = open_cloud(cloud_path, options.columns)
            cloud = spooled(file.clouds(options), file.count, None)
        own = cloud.frame.metres
        frame = replace(cloud.frame, metres=(across or own[0], up or across or own[1]))
        places = frame.apply(np.array([click.xyz for click in clicks])).tolist()
        moved = [replace(c, xyz=tuple(xyz)) for c, xyz in zip(clicks, places, strict=True)]
        yield ClickedCloud(cloud, moved)
        if read_footprint(cloud_path, options):
            repeats[cloud_path] = moved
    folders = sorted({path.parent for path in repeats})
    beside = [p for folder in folders for p in folder.iterdir() if p.suffix.lower() in LAS_SUFFIXES]
    for survey in find_surveys(beside, options):
        for part in survey.parts(list(repeats)) if survey.tiles else ():
            with suppress(UnreadableTile):
                read = read_part(survey, part, options, model.voxel_size or 0, None)
                clicks = [click for path in part for click in repeats[path]]
                yield ClickedCloud(read.cloud, clicks, read.scope.anchor, is_repeat=True)


def _parse(path: Path) -> tuple[dict[Path, list[Click]], StatedMetres]:
    """Return the clicks in each cloud, and any units that the header states."""
    with reading(
        path, f"UTF-8 CSV with the columns {','.join(COLUMNS)}", "Correct it and run again."
    ):
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is past the limit of {MAX_CLICKS} clicks")
        try:
            layout, blocks = text_rows(path, Columns(), only_coordinates_are_numbers=True)
        except UnnamedColumnsError as error:
            raise ValueError(error.cause) from error
        table = pd.concat(blocks)
        if len(table) > MAX_CLICKS:
            raise ValueError(f"it is past the limit of {MAX_CLICKS} clicks")
    table = table[[require_field(path, table.columns, name) for name in COLUMNS]]
    by_file = defaultdict(list)
    for line, file, x, y, z, name in table.itertuples():
        if not (isinstance(file, str) and isinstance(name, str) and np.isfinite([x, y, z]).all()):
            raise InputError(f"{path}, line {line}: give all of {', '.join(COLUMNS)}.")
        with naming(f"{path}, line {line}"):
            name = class_name(_unguarded(name))
        by_file[path.parent / _unguarded(file.strip()).replace("\\", "/")].append(
            Click((x, y, z), name, f"{path}, line {line}")
        )
    return by_file, layout.stated_metres or (None, None)


def _unguarded(text: str) -> str:
    """Return a cell without the apostrophe that keeps a spreadsheet from running it."""
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text
