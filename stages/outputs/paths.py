"""Where each output goes. No input is ever overwritten, nor one output by another."""

import os
from collections import defaultdict
from pathlib import Path

from stages.clouds.finding import find_clouds
from stages.clouds.formats import FORMATS
from stages.runtime.errors import InputError
from stages.storage.files import digest

LAS_SUFFIXES = (".las", ".laz")
HEADER_BYTES = 2**21


def find_inputs(patterns: list[str], out: Path) -> tuple[list[Path], list[InputError]]:
    """Return each file once, and an error for each pattern that finds none."""
    found: dict[Path, Path] = {}
    errors = []
    for pattern in patterns:
        paths = find_clouds(pattern)
        if not Path(pattern).is_file():
            # A folder may hold the outputs of an earlier run.
            paths = [
                p
                for p in paths
                if not (p.resolve().is_relative_to(out.resolve()) and _is_output(p))
            ]
        if not paths:
            errors.append(
                InputError(f"{pattern} does not exist, or has no cloud ({', '.join(FORMATS)}).")
            )
        for path in paths:
            found.setdefault(path.resolve(), path)
    return list(found.values()), errors


def plan_outputs(inputs: list[Path], out: Path, as_laz: bool) -> dict[Path, Path]:
    """Return each input's output, which is `out/<name>`.

    Names that would clash keep their subfolders, and then their extensions.
    """
    new_suffix = ".laz" if as_laz else ".ply"

    def name_of(path: Path) -> str:
        if path.suffix.lower() in (*LAS_SUFFIXES, new_suffix):
            # The output is no longer ordered as COPC.
            is_copc = path.name.lower().endswith(".copc.laz")
            return path.name[: -len(".copc.laz")] + path.suffix if is_copc else path.name
        return path.stem + new_suffix

    rivals = defaultdict(list)
    for path in inputs:
        rivals[name_of(path).casefold()].append(path)
    planned, taken = {}, set()
    # A file that keeps its own name has the first claim to it.
    for path in sorted(inputs, key=lambda path: (name_of(path) != path.name, path)):
        folders = [rival.parent.resolve() for rival in rivals[name_of(path).casefold()]]
        target = (
            out / path.parent.resolve().relative_to(os.path.commonpath(folders)) / name_of(path)
        )
        stem = path.name
        while str(target).casefold() in taken:
            target, stem = target.with_name(stem + target.suffix), stem + "_"
        taken.add(str(target).casefold())
        planned[path] = target
    return {path: planned[path] for path in inputs}


def source_mark(source: Path) -> str:
    return f"e3dpc source {digest(str(source.resolve()))}"


def identity(path: Path) -> tuple[int, int]:
    """Return what all names and links of one file have in common."""
    status = path.stat()
    return status.st_dev, status.st_ino


def require_replaceable(target: Path, mark: str, inputs: set[tuple[int, int]], force: bool) -> None:
    """Refuse to replace anything but an earlier output from the same source, unless `force`."""
    if not target.exists():
        return
    if identity(target) in inputs:
        raise InputError(f"{target} is an input, and is never overwritten. Choose another --out.")
    if not force and not _is_output(target, mark):
        raise InputError(
            f"{target} exists and was not made from the same input. "
            "Choose another folder, or replace it with --force."
        )


def _is_output(path: Path, mark: str = "e3dpc source ") -> bool:
    with path.open("rb") as file:
        return mark.encode() in file.read(HEADER_BYTES)
