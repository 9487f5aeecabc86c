"""What a reader finds in a raw dataset, before it reads any point."""

import fnmatch
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stages.runtime.errors import InputError, reading


@dataclass(frozen=True)
class SceneSource:
    files: tuple[Path, ...]
    read: Callable[[list[str]], Any]
    """Gives a Cloud, a Shape, or a pack of Shapes by name, and appends to the list whatever it had
    to repair. It is sent to worker processes."""


@dataclass(frozen=True)
class Listing:
    scenes: dict[str, SceneSource]
    splits: dict[str, list[str]]
    parallel: bool = True
    notes: tuple[str, ...] = ()
    absent: dict[str, list[str]] = field(default_factory=dict)
    """Split to the shapes that its list names, and that have no files."""


class SplitListError(InputError):
    """A list under --splits is there, but wrong."""


def visible(paths: Iterable[Path]) -> list[Path]:
    """Return paths in order, without the hidden files that file managers leave about."""
    return sorted(path for path in paths if not path.name.startswith("."))


def read_list(path: Path) -> list[str]:
    with reading(path, "a list of scenes", "Save it as UTF-8."):
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
    return [line.replace("\\", "/").rstrip("/") for line in lines if line and line[0] != "#"]


def custom_splits(folder: Path, scenes: Iterable[str]) -> dict[str, list[str]]:
    """Return a split for each `<name>.txt` of scene names or globs."""
    lists = [path for path in visible(folder.glob("*")) if path.suffix.lower() == ".txt"]
    if not lists:
        raise InputError(f"--splits {folder} has no list such as train.txt.")
    known = dict.fromkeys(scenes)
    splits = {}
    for path in lists:
        chosen = set()
        for pattern in read_list(path):
            matches = [pattern] if pattern in known else _matching(pattern, known)
            if not matches:
                raise SplitListError(
                    f"{path} names '{pattern}', which matches no scene. "
                    f"Scenes are named like '{next(iter(known))}'."
                )
            chosen.update(matches)
        if not chosen:
            raise SplitListError(f"{path} names no scene. List some, or delete it.")
        splits[path.stem.lower()] = sorted(chosen)
    return splits


def _matching(pattern: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if fnmatch.fnmatchcase(name.lower(), pattern.lower())]
