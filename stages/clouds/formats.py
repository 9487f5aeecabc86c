"""Opening a cloud by its extension."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from stages.clouds.cloud import Cloud
from stages.clouds.columns import Columns
from stages.clouds.degrees import refuse_degrees
from stages.clouds.read_options import ReadOptions
from stages.clouds.source import CloudFile
from stages.runtime.errors import InputError, reading

LAS_SUFFIXES = (".las", ".laz")
# Extension to the format's name and its reader, which is imported only when needed.
FORMATS = {
    ".ply": ("PLY", "ply.open_ply"),
    ".las": ("LAS", "las.open_las"),
    ".laz": ("LAZ", "las.open_las"),
    ".pcd": ("PCD", "pcd.open_pcd"),
    ".e57": ("E57", "e57.open_e57"),
    ".npy": ("a NumPy array", "headerless.open_npy"),
    ".bin": ("rows of float32", "headerless.open_bin"),
} | dict.fromkeys((".xyz", ".pts", ".csv", ".txt", ".asc"), ("UTF-8 text", "headerless.open_text"))


def open_cloud(
    path: Path, columns: Sequence[str] = (), last_is_optional: bool = False
) -> CloudFile:
    """Open a file. `columns` names those of text, `.npy` and `.bin`; other formats ignore it."""
    named = Columns(tuple(columns), last_is_optional)
    named.check()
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
        return open_format(path, named) if module == "headerless" else open_format(path)


def read_cloud(
    path: Path, options: ReadOptions = ReadOptions(), label_field: str | None = None
) -> Cloud:
    """Read a whole file into memory, in metres."""
    return whole_cloud(open_cloud(path, options.columns), options, label_field)


def whole_cloud(file: CloudFile, options: ReadOptions, label_field: str | None) -> Cloud:
    """Return all the points of an open file, in metres."""
    parts = list(file.clouds(options, label_field))
    refuse_degrees(parts[0])
    return Cloud.joined(parts)
