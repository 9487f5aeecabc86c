"""What an artifact was made from, and what it holds."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from stages.storage.files import checksum, digest
from stages.storage.migrations import FORMAT_VERSION, migrated

FILE_NAME = "manifest.json"
LIBRARIES = ("e3dpc", "numpy", "scipy", "torch", "zarr")
CHECKED_BYTES = 2**28
"""Larger artifacts are checked by file size here, and by their zip checksums as they are read."""


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    """The format that the artifact's files were written in."""
    stage: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    """Stage to the fingerprint that its artifact had."""
    sources: dict[str, str]
    """Stamps of the files outside the workdir that it was read from."""
    seed: int
    versions: dict[str, str]
    seconds: float
    fingerprint: str
    """Of the content alone, so a rerun with the same result leaves later stages current."""
    files: dict[str, tuple[int, int]]
    """Size and CRC-32."""
    predecessors: dict[str, str] = {}
    """From the fingerprint of each set of scenes that this one replaced to that of its training
    split. Older manifests name the whole set as their input, and stay current through this."""

    @classmethod
    def of_folder(cls, folder: Path, **facts: Any) -> "Manifest":
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {
            path.relative_to(folder).as_posix(): (path.stat().st_size, checksum(path))
            for path in paths
        }
        versions = {"python": platform.python_version()} | {n: version(n) for n in LIBRARIES}
        return cls(files=files, fingerprint=digest(files), versions=versions, **facts)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        document = json.loads((folder / FILE_NAME).read_bytes())
        return cls.model_validate(
            migrated("manifest", document, document["format_version"], folder)
        )

    def damage(self, folder: Path) -> str | None:
        small = sum(size for size, _ in self.files.values()) <= CHECKED_BYTES
        for name, (size, crc) in self.files.items():
            path = folder / name
            if not path.is_file():
                return f"{path} is missing"
            if path.stat().st_size != size or (small and checksum(path) != crc):
                return f"{path} has changed since it was written"
        return None
