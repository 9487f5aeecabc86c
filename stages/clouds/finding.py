"""Finding the clouds that a name, a folder or a glob stands for."""

import glob
import os
from pathlib import Path

from stages.clouds.formats import FORMATS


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
