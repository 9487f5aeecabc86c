"""The file that `--objects` names: a GeoPackage of footprints, or a CSV table."""

import io
import json
import os
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio.raw
import shapely

from stages.clouds.footprints import crs_code
from stages.clouds.formats import LAS_SUFFIXES
from stages.clouds.frame import Frame
from stages.clouds.las import read_header
from stages.clouds.las_crs import LasCrs, read_crs
from stages.clouds.las_records import read_records
from stages.metrics.per_class import as_spreadsheet_text
from stages.outputs.paths import kept
from stages.runtime.errors import InputError, reading
from stages.storage.files import checksum, digest, replacing, write_json

SUFFIXES = (".gpkg", ".csv")
LAYER = "objects"
COLUMNS = (
    "object",
    "class",
    "label",
    "points",
    "confidence",
    "length",
    "width",
    "height",
    "area",
    "azimuth",
    "x",
    "y",
    "z",
    "file",
)


@dataclass(frozen=True)
class ObjectFile:
    path: Path
    notes: Path
    """The folder in which its checksum is kept."""

    @property
    def is_ours(self) -> bool:
        """Whether it is as `write` left it."""
        with suppress(OSError, ValueError):
            return checksum(self.path) in json.loads(self._note.read_bytes())
        return False

    def require_writable(self, clouds: Collection[Path], force: bool) -> None:
        """Refuse a name that is of no known format, or that would cost somebody a file."""
        if self.path.suffix.lower() not in SUFFIXES or self.path.is_dir():
            raise InputError(f"--objects {self.path}: name a file that ends in .gpkg or .csv.")
        folder = next(filter(Path.exists, self.path.resolve().parents))
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(
                f"--objects {self.path}: {folder} is no folder that can be written to."
            )
        if self.path.resolve() in map(Path.resolve, clouds):
            raise InputError(f"--objects {self.path} is an input, and is never overwritten.")
        if self.path.exists() and not (force or self.is_ours):
            raise kept(self.path, "exists and has been edited, or was not written for this --out")

    def crs_of(self, inputs: Sequence[Path]) -> str | None:
        """Return the inputs' CRS as WKT. A GeoPackage's layer has only one."""
        found: dict[Path, LasCrs | None] = {}
        for path in inputs if self.path.suffix.lower() == ".gpkg" else ():
            with suppress(InputError), reading(path, "LAS"):  # Labelling it will say why.
                is_las = path.suffix.lower() in LAS_SUFFIXES
                found[path] = (
                    read_crs(read_records(path), read_header(path).global_encoding.wkt)
                    if is_las
                    else None
                )
        systems = {path: crs and crs.horizontal for path, crs in found.items()}
        first, crs = next(iter(systems.items()), (None, None))
        for path, other in systems.items():
            if other != crs and not (
                crs and other and crs_code(crs.to_wkt()) == crs_code(other.to_wkt())
            ):
                raise InputError(
                    f"{first} and {path} differ in their coordinate systems, so their objects "
                    "cannot share a layer. Label them separately, or write a .csv."
                )
        return crs.to_wkt() if crs else None

    def write(self, objects: pd.DataFrame, crs: str | None) -> None:
        table = objects[list(COLUMNS)].round(3)
        with replacing(self.path) as temporary:
            if self.path.suffix.lower() == ".csv":
                texts = {name: table[name].map(as_spreadsheet_text) for name in ("class", "file")}
                table.assign(**texts).to_csv(temporary, index=False)
            else:
                temporary.write_bytes(_geopackage(table, objects["footprint"].to_numpy(), crs))
            # Both, so that a kill before the file is replaced leaves the old one known.
            known = [checksum(path) for path in (temporary, self.path) if path.exists()]
            write_json(self._note, known)
        write_json(self._note, known[:1])

    @property
    def _note(self) -> Path:
        return self.notes / f".{digest(str(self.path.resolve()))}.objects"


def in_file_coordinates(objects: pd.DataFrame, frame: Frame) -> pd.DataFrame:
    """Return the objects with their places in a file's own units. Their sizes stay metres."""
    x, y, z = (objects[["x", "y", "z"]].to_numpy(float) @ np.linalg.inv(frame.matrix)).T
    footprints = shapely.transform(objects["footprint"].to_numpy(), lambda xy: xy / frame.metres[0])
    return objects.assign(x=x, y=y, z=z, footprint=footprints)


def _geopackage(table: pd.DataFrame, footprints: np.ndarray, crs: str | None) -> bytes:
    packed = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            packed,
            shapely.to_wkb(footprints),
            [table[name].to_numpy() for name in table],
            list(table),
            layer=LAYER,
            driver="GPKG",
            geometry_type="MultiPolygon",
            crs=crs,
            promote_to_multi=True,
            # Older GDAL, and so older QGIS, warns of the newest version.
            dataset_options={"VERSION": "1.2"},
        )
    return packed.getvalue()
