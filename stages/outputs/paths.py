"""Where each output goes. No input is ever overwritten, nor one output by another."""

import os
import re
import zlib
from collections import defaultdict
from pathlib import Path

from stages.clouds.finding import search_clouds
from stages.clouds.formats import FORMATS, LAS_SUFFIXES
from stages.runtime.errors import InputError
from stages.storage.files import digest

HEADER_BYTES = 2**21
UNSEALED = "00000000"
SEAL = re.compile(rb"(e3dpc source \w{16} crc32 )([0-9a-f]{8})")
"""In an output's header: the checksum that the file has with UNSEALED in this place."""


def find_inputs(patterns: list[str], out: Path) -> tuple[list[Path], list[InputError]]:
    """Return each file once, and an error for each empty pattern and unreachable place."""
    found: dict[Path, Path] = {}
    errors: list[InputError] = []
    for pattern in patterns:
        search = search_clouds(pattern)
        paths = search.paths
        errors += map(InputError, search.problems)
        if not os.path.isfile(pattern):  # noqa: PTH113
            # A folder may hold the outputs of an earlier run.
            paths = [
                p
                for p in paths
                if not (p.resolve().is_relative_to(out.resolve()) and _is_output(p))
            ]
        if not paths and not search.problems:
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


def viewer_path(target: Path) -> Path:
    return target.with_name(f"{target.name}.html")


def label_path(target: Path) -> Path:
    return target.with_suffix(".label")


def source_mark(source: Path) -> str:
    """Return the header line that says which input a file was made from. `seal` completes it."""
    return f"e3dpc source {digest(str(source.resolve()))} crc32 {UNSEALED}"


def seal(path: Path) -> None:
    """Write a finished output's checksum into its mark, so that a later edit shows."""
    if found := _checksum(path):
        place, crc = found
        with path.open("rb+") as file:
            file.seek(place.start(2))
            file.write(crc)


def identity(path: Path) -> tuple[int, int]:
    """Return what all names and links of one file have in common."""
    status = path.stat()
    return status.st_dev, status.st_ino


def require_replaceable(target: Path, mark: str, inputs: set[tuple[int, int]], force: bool) -> None:
    """Refuse to replace anything but an unedited output from the same source, unless `force`."""
    if not target.exists():
        return
    if identity(target) in inputs:
        raise InputError(f"{target} is an input, and is never overwritten. Choose another --out.")
    if force:
        return
    if not _is_output(target, mark.partition(" crc32")[0]):
        raise kept(target, "exists and was not made from the same input")
    if not (found := _checksum(target)):
        raise kept(target, "has no checksum to show that nobody has edited it")
    if found[0][2] != found[1]:
        raise kept(target, "has been edited since it was written")


def kept(path: Path, reason: str) -> InputError:
    """Return the error for a file that stands in an output's way."""
    return InputError(
        f"{path} {reason}. Move it, choose another folder, or have predict replace it with --force."
    )


def _checksum(path: Path) -> tuple[re.Match[bytes], bytes] | None:
    """Return an output's seal, and the checksum that belongs in it."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        if not (place := SEAL.search(header)):
            return None
        crc = zlib.crc32(header[: place.start(2)] + UNSEALED.encode() + header[place.end(2) :])
        while block := file.read(HEADER_BYTES):
            crc = zlib.crc32(block, crc)
    return place, b"%08x" % crc


def _is_output(path: Path, mark: str = "e3dpc source ") -> bool:
    try:
        with path.open("rb") as file:
            return mark.encode() in file.read(HEADER_BYTES)
    except OSError:
        return False
