"""Opening a cloud by its extension, and finding clouds in folders and globs."""

import glob
import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.degrees import refuse_degrees
from stages.clouds.fields import find_field
from stages.clouds.frame import Frame
from stages.clouds.source import CloudFile
from stages.runtime.errors import InputError, reading

# Extension to the format's name and its reader, which is imported only when needed.
FORMATS = {
    ".ply": ("PLY", "ply.open_ply"),
    ".las": ("LAS", "las.open_las"),
    ".laz": ("LAZ", "las.open_las"),
    ".pcd": ("PCD", "pcd.open_pcd"),
    ".e57": ("E57", "e57.open_e57"),
    ".npy": ("a NumPy array", "headerless.open_npy"),
    ".bin": ("a KITTI scan", "headerless.open_kitti"),
} | dict.fromkeys((".xyz", ".pts", ".csv", ".txt", ".asc"), ("UTF-8 text", "headerless.open_text"))


def open_cloud(path: Path) -> CloudFile:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path} is not in a known format: {', '.join(FORMATS)}.")
    kind, reader = FORMATS[path.suffix.lower()]
    module, function = reader.split(".")
    try:
        open_format = getattr(import_module(f"stages.clouds.{module}"), function)
    except ModuleNotFoundError as error:  # pye57 has no wheel for Linux on ARM.
        raise InputError(
            f"{path} is {kind}, which needs the package {error.name}. Install it with pip."
        ) from error
    with reading(path, kind):
        if path.stat().st_size == 0:
            raise InputError(f"{path} is empty: it has no points.")
        return open_format(path)


def read_cloud(
    path: Path,
    units: str | None = None,
    label_field: str | None = None,
    labels_required: bool = True,
) -> Cloud:
    """Read a whole file into memory, in metres."""
    file = open_cloud(path)
    if label_field and not labels_required and not find_field(next(file.chunks()), label_field):
        label_field = None
    parts = list(file.clouds(Frame.stated(units, None), label_field))
    refuse_degrees(parts[0])
    return replace(
        parts[0],
        xyz=np.concatenate([part.xyz for part in parts]),
        channels={
            name: np.concatenate([p.channels[name] for p in parts]) for name in parts[0].channels
        },
        ids=np.concatenate([p.ids for p in parts if p.ids is not None]) if label_field else None,
    )


def find_clouds(pattern: str, root: Path = Path()) -> list[Path]:
    """Return the clouds that a file name, a folder or a glob stands for.

    Extensions match in any case.
    """
    named = Path(os.path.normpath(root / Path(pattern).expanduser()))
    if named.is_file():
        return [named]
    if named.is_dir():
        root, pattern = named, "**/*"
    stem, extension = os.path.splitext(pattern)  # noqa: PTH122
    if extension.lower() in FORMATS:
        pattern = stem + "".join(f"[{letter.lower()}{letter.upper()}]" for letter in extension)
    # Unlike Path.glob, this takes absolute patterns and leaves hidden files out.
    matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    paths = (Path(os.path.normpath(root / match)) for match in matches)
    return sorted(path for path in paths if path.suffix.lower() in FORMATS and path.is_file())
