"""Writing a file so that it is either whole or absent."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block succeeds.

    If it fails, the folders that were made for it go too.
    """
    new_folders = list(takewhile(lambda folder: not folder.exists(), path.parents))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        temporary.touch()  # At once, so that no other writer finds the folder empty.
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except BaseException:
        with suppress(OSError):
            temporary.unlink(missing_ok=True)
            for folder in new_folders:
                folder.rmdir()
        raise


def remove_leftovers(paths: Iterable[Path], before: float) -> None:
    """Remove the half-written versions of `paths` that processes killed before a time have left."""
    wanted = set(paths)
    for folder in {path.parent for path in wanted}:
        for leftover in folder.glob(".*.????????.tmp"):
            with suppress(FileNotFoundError):
                meant = folder / leftover.name[1:].rsplit(".", 2)[0]
                if meant in wanted and leftover.stat().st_mtime < before:
                    leftover.unlink()


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def write_json(path: Path, document: Any) -> None:
    write_bytes(path, json.dumps(document, indent=1, allow_nan=False).encode() + b"\n")


def checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(2**22):
            value = zlib.crc32(block, value)
    return value


def stamp(path: Path) -> tuple[int, int]:
    """Return a file's size and time, which show that raw data changed without reading it."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def digest(document: Any) -> str:
    """Return a short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]
