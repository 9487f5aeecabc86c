"""The clicks file: `file,x,y,z,class`, with coordinates as the cloud's own file has them."""

import difflib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from stages.artifacts.arrays import SUFFIX
from stages.artifacts.scenes import read_scene_file
from stages.clouds.cloud import Cloud
from stages.clouds.fields import require_field
from stages.clouds.formats import open_cloud
from stages.clouds.source import CHUNK
from stages.clouds.spool import spooled
from stages.clouds.text_table import read_text_table
from stages.config.dataset_file import ClassName
from stages.geometry.grid import nearest
from stages.metrics.per_class import FORMULA_STARTS
from stages.model.model import Model
from stages.model.suitability import check_channels, check_scale
from stages.model.teaching import Clicks
from stages.runtime.errors import InputError, reading
from stages.runtime.progress import log

COLUMNS = ("file", "x", "y", "z", "class")
MAX_CLICKS = 5000
MAX_BYTES = 2**23
REACH_VOXELS = 3


@dataclass(frozen=True)
class _Click:
    line: int
    xyz: tuple[float, float, float]
    name: str


def read_clicks(path: Path, model: Model, units: str | None) -> Iterator[Clicks]:
    by_file = _parse(path)
    for name in sorted({click.name for clicks in by_file.values() for click in clicks}):
        if model.card.label_of(name) is None:
            near = difflib.get_close_matches(name, model.card.names, n=1, cutoff=0.75)
            log.warning(
                "'%s' becomes a new class.%s", name, f" Did you mean '{near[0]}'?" if near else ""
            )
    voxel_size = model.backbone.spec.voxel_size
    for cloud_path, clicks in by_file.items():
        if cloud_path.name.endswith(SUFFIX):  # Clicked in a report.
            cloud, metres = read_scene_file(cloud_path, "Preprocess it again."), np.ones(3)
        else:
            file = open_cloud(cloud_path)
            cloud, metres = spooled(file, units, None), file.metres(units)
            check_scale(cloud_path, cloud, voxel_size, bool(file.stated_metres or units))
        check_channels(cloud_path, cloud, model.backbone)
        rows, distances = _nearest_rows(cloud, np.array([click.xyz for click in clicks]) * metres)
        for click, distance in zip(clicks, distances, strict=True):
            if distance > REACH_VOXELS * voxel_size:
                raise InputError(
                    f"{path}, line {click.line}: the click is far from any point of "
                    f"{cloud_path} ({distance:.3g} m). "
                    "Give the file's own coordinates, without a viewer's shift."
                )
        yield Clicks(cloud, rows, [click.name for click in clicks])


def _parse(path: Path) -> dict[Path, list[_Click]]:
    with reading(
        path, f"UTF-8 CSV with the columns {','.join(COLUMNS)}", "Correct it and run again."
    ):
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is past the limit of {MAX_CLICKS} clicks")
        table = read_text_table(path, only_coordinates_are_numbers=True).rows
        if len(table) > MAX_CLICKS:
            raise ValueError(f"it is past the limit of {MAX_CLICKS} clicks")
    table = table[[require_field(path, table.columns, name) for name in COLUMNS]]
    by_file = defaultdict(list)
    for line, file, x, y, z, name in table.itertuples():
        if not (isinstance(file, str) and isinstance(name, str) and np.isfinite([x, y, z]).all()):
            raise InputError(f"{path}, line {line}: give all of {', '.join(COLUMNS)}.")
        try:
            name = TypeAdapter(ClassName).validate_python(_unguarded(name))
        except ValidationError as error:
            raise InputError(f"{path}, line {line}: {name!r} cannot be a class's name.") from error
        by_file[path.parent / _unguarded(file.strip()).replace("\\", "/")].append(
            _Click(line, (x, y, z), name)
        )
    return by_file


def _unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def _nearest_rows(cloud: Cloud, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, distances = np.zeros(len(targets), int), np.full(len(targets), np.inf)
    for start in range(0, len(cloud), CHUNK):
        finite = start + np.flatnonzero(cloud.take(slice(start, start + CHUNK)).finite())
        if len(finite):
            found = finite[nearest(cloud.xyz[finite], targets, 1)[:, 0]]
            gaps = np.linalg.norm(cloud.xyz[found] - targets, axis=1)
            rows, distances = np.where(gaps < distances, found, rows), np.minimum(gaps, distances)
    return rows, distances
