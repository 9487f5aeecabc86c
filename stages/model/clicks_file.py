"""The clicks file: `file,x,y,z,class`, with coordinates as the cloud's own file has them."""

import difflib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stages.clouds.columns import Columns, UnnamedColumnsError
from stages.clouds.fields import require_field
from stages.clouds.formats import open_cloud
from stages.clouds.read_options import ReadOptions
from stages.clouds.scene_file import read_scene_file
from stages.clouds.spool import spooled
from stages.clouds.stated_units import StatedMetres
from stages.clouds.text_table import text_rows
from stages.config.dataset_file import class_name
from stages.metrics.per_class import FORMULA_STARTS
from stages.model.card import ModelCard
from stages.model.clicked_cloud import MAX_CLICKS, Click, ClickedCloud
from stages.runtime.errors import InputError, naming, reading
from stages.runtime.progress import log
from stages.storage.arrays import SUFFIX

COLUMNS = ("file", "x", "y", "z", "class")
MAX_BYTES = 2**23


def read_clicks(path: Path, card: ModelCard, options: ReadOptions) -> Iterator[ClickedCloud]:
    """Yield each cloud that the file names, with its clicks."""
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
            cloud = spooled(open_cloud(cloud_path, options.columns), card.reading(options), None)
        own = cloud.frame.metres
        frame = replace(cloud.frame, metres=(across or own[0], up or across or own[1]))
        places = frame.apply(np.array([click.xyz for click in clicks])).tolist()
        moved = [replace(c, xyz=tuple(xyz)) for c, xyz in zip(clicks, places, strict=True)]
        yield ClickedCloud(cloud, moved)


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
