"""Finding the clouds that a name, a folder or a glob stands for."""

import errno
import glob
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stages.clouds.formats import FORMATS

OWN_HEADERS = (b"object,class,label,points,confidence,", b"file,x,y,z,class\n")


@dataclass(frozen=True)
class Found:
    paths: list[Path]
    problems: list[str]
    """A sentence on each dangling link or unreadable folder that may hide clouds."""


def search_clouds(pattern: str, root: Path = Path()) -> Found:
    """Return the clouds that a file name, a folder or a glob stands for.

    Extensions match in any case.
    """
    named = Path(os.path.normpath(root / Path(pattern).expanduser()))
    # Unlike those of Path, these two raise nothing in a folder that cannot be entered.
    if os.path.isfile(named):  # noqa: PTH113
        return Found([named], [])
    if os.path.isdir(named):  # noqa: PTH112
        root, pattern = named, "**/*"
    stem, extension = os.path.splitext(pattern)  # noqa: PTH122
    if extension.lower() in FORMATS:
        pattern = stem + "".join(f"[{letter.lower()}{letter.upper()}]" for letter in extension)

    clouds, problems = [], {}
    for path in _matches(pattern, root):
        if path.suffix.lower() in FORMATS:
            try:
                if stat.S_ISREG(path.stat().st_mode) and not _is_own_table(path):
                    clouds.append(path)
            except OSError as error:
                problems[path] = _problem(path, error)
    # A glob passes over the folders that it cannot list in silence, so each is tried again.
    steps = (Path(pattern), *Path(pattern).parents)
    listed = [step.parent for step in steps if glob.has_magic(step.name)]
    for path in {path for folder in listed for path in _matches(str(folder), root)}:
        try:
            os.scandir(path).close()
        except OSError as error:
            # A dangling link that is named like a file stood for no folder.
            was_file = error.errno == errno.ENOENT and path.suffix[1:].isalpha()
            if error.errno not in (errno.ENOTDIR, errno.ELOOP) and not was_file:
                problems[path] = _problem(path, error)
    return Found(sorted(clouds), sorted(problems.values()))


def _is_own_table(path: Path) -> bool:
    """Return whether a file is a table of scores, objects or clicks, which may lie among clouds."""
    if path.suffix.lower() != ".csv":
        return False
    with suppress(OSError), path.open("rb") as file:
        if file.read(64).startswith(OWN_HEADERS):
            return True
    return path.name == "per_class.csv" and path.with_name("metrics.json").exists()


def _matches(pattern: str, root: Path) -> list[Path]:
    # Unlike Path.glob, this takes absolute patterns and leaves hidden files out.
    matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    return [Path(os.path.normpath(root / match)) for match in matches]


def _problem(path: Path, error: OSError) -> str:
    if error.errno == errno.ENOENT and path.is_symlink():
        return f"{path} is a link to {path.readlink()}, which does not exist."
    return f"{path} cannot be read: {error.strerror}."
