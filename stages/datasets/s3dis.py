"""S3DIS: `Area_N/<room>/Annotations/<class>_<n>.txt`, or Pointcept's folders."""

import filecmp
import re
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from stages.clouds.cloud import Cloud
from stages.config.settings import Settings
from stages.datasets import pointcept
from stages.datasets.listing import Listing, SceneSource, visible
from stages.runtime.errors import InputError, unknown

ROOTS = (".", "Stanford3dDataset_v1.2_Aligned_Version", "Stanford3dDataset_v1.2")
CLASS_COUNT = 13
STAIRS_ID = 13
CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def list_scenes(source: Path, settings: Settings) -> Listing:
    root = next((source / name for name in ROOTS if any((source / name).glob("Area_*/*"))), None)
    ids = {entry.name: entry.ids[0] for entry in settings.table.classes} | {"stairs": STAIRS_ID}
    scenes = {}
    splits: dict[str, list[str]] = {}
    for room in visible(root.glob("Area_*/*/")) if root else ():
        name = f"{room.parent.name}/{room.name}"
        if pointcept.is_scene(room):
            scenes[name] = pointcept.scene(room, "segment.npy", range(CLASS_COUNT))
        else:
            files = tuple(visible(room.glob("Annotations/*.[tT][xX][tT]")))
            scenes[name] = SceneSource(files, partial(_read_room, room, files, ids))
        splits.setdefault(room.parent.name.replace("Area_", "area"), []).append(name)
    if not scenes:
        raise InputError(
            f"{source} has no S3DIS room (Area_N/<room>/Annotations). "
            f"Point --source at {ROOTS[1]} or its parent."
        )
    return Listing(scenes, splits)


def _read_room(room: Path, files: tuple[Path, ...], ids: dict[str, int], notes: list[str]) -> Cloud:
    objects, labels = [], []
    for path in files:
        name = path.stem.partition("_")[0].lower()
        if name == "icon":
            continue
        if name not in ids:
            raise InputError(f"{path}: {unknown('class', name, ids)}")
        # The download has a `wall_3 (1).txt`. Only an exact copy is not an object of its own.
        twin = path.with_stem(re.sub(r" \(\d+\)$", "", path.stem))
        if twin != path and twin in files and filecmp.cmp(twin, path, shallow=False):
            notes.append(f"{path} is a copy of {twin.name}, and was left out.")
            continue
        objects.append(_read_object(path, notes))
        labels.append(np.full(len(objects[-1][0]), ids[name], np.int32))
    if not objects:
        raise InputError(f"{room} is empty: it has no Annotations/<class>_<n>.txt.")
    xyz, color = map(np.concatenate, zip(*objects, strict=True))
    return Cloud(xyz, {"color": color}, np.concatenate(labels))


def _read_object(path: Path, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) positions and colours."""
    with warnings.catch_warnings(action="ignore"):
        # Whole numbers parse a quarter faster, and most files' colours are written so.
        for color_type in ("i4", "f8"):
            with suppress(ValueError):
                row = np.dtype([("xyz", "f8", 3), ("color", color_type, 3)])
                if len(rows := np.loadtxt(path, row, ndmin=1, encoding="utf-8-sig")):
                    return rows["xyz"], _as_bytes(rows["color"])
    values = _read_damaged_object(path, notes)
    return values[:, :3], _as_bytes(values[:, 3:])


def _as_bytes(color: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(color).round().clip(0, 255).astype(np.uint8)


def _read_damaged_object(path: Path, notes: list[str]) -> np.ndarray:
    """The official files have stray control bytes. Any other bad row is an error."""
    rows = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        mended, strays = CONTROL_BYTE.subn(b" ", line)
        try:
            values = [float(field) for field in mended.split()]
        except ValueError:
            values = []
        if len(values) == 6:
            rows.append(values)
        if strays == 1:
            outcome = "repaired" if len(values) == 6 else "dropped"
            notes.append(f"{path}, line {number}: a stray control byte; the row was {outcome}.")
        elif len(values) != 6 and line.strip():
            raise InputError(
                f"{path}, line {number}, is not 'x y z r g b'. "
                "The file is truncated or damaged: unpack it again."
            )
    if not rows:
        raise InputError(f"{path} is empty. Unpack it again, or delete it.")
    return np.array(rows)
