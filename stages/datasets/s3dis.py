"""S3DIS: `Area_N/<room>/Annotations/<class>_<n>.txt`, or Pointcept's folders."""

import filecmp
import io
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
from stages.runtime.errors import InputError, reading, unknown

ROOTS = (".", "Stanford3dDataset_v1.2_Aligned_Version", "Stanford3dDataset_v1.2")
CLASS_COUNT = 13
STAIRS_ID = 13
TYPES = dict(enumerate([np.float64] * 3 + [np.int64] * 3))
FLOAT32_METRES = 64
"""Within this of the origin float32 errs by 2 µm at most, and halves the disk and the time."""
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
    """Return the (N, 3) positions and colours."""
    import pandas as pd  # Slow to import, but it reads a regular file twice as fast as NumPy.

    with reading(path, "text"):
        text = path.read_bytes()
    with suppress(ValueError, OverflowError):
        # To pandas, a zero byte would end a number.
        if b"\0" not in text:
            table = pd.read_csv(
                io.BytesIO(text), sep=" ", header=None, na_filter=False, dtype=TYPES
            )
            if table.shape[1] == len(TYPES):
                return _narrowed(table.iloc[:, :3].to_numpy(), table.iloc[:, 3:].to_numpy())
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        if (rows := np.loadtxt(path, ndmin=2, encoding="utf-8-sig")).shape[1] == len(TYPES):
            return _narrowed(rows[:, :3], rows[:, 3:])
    rows = _read_damaged_object(path, notes)
    return _narrowed(rows[:, :3], rows[:, 3:])


def _narrowed(xyz: np.ndarray, color: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    narrow = xyz.astype(np.float32)
    near = max(-narrow.min(), narrow.max()) < FLOAT32_METRES
    return narrow if near else xyz, color.round().clip(0, 255).astype(np.uint8)


def _read_damaged_object(path: Path, notes: list[str]) -> np.ndarray:
    """Read a file row by row, mending the stray control bytes of the official download.

    Any other bad row is an error.
    """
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
