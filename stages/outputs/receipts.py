"""Notes of finished outputs, so that a killed or sharded `predict` does no file twice."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stages.storage.files import digest, stamp, write_json


@dataclass(frozen=True)
class Receipts:
    recipe: Any
    """The model and the options."""

    def find(self, source: Path, target: Path) -> dict[str, Any] | None:
        """Return the summary of `target`, if this recipe made it and neither file has changed
        since.
        """
        with suppress(OSError, ValueError):
            receipt = json.loads(_path(target).read_bytes())
            if receipt["key"] == self._key(source, target):
                return receipt["summary"]
        return None

    def keep(self, source: Path, target: Path, summary: dict[str, Any]) -> None:
        write_json(_path(target), {"key": self._key(source, target), "summary": summary})

    def _key(self, source: Path, target: Path) -> str:
        return digest([self.recipe, str(source.resolve()), stamp(source), stamp(target)])


def tidy(targets: Iterable[Path], started: float) -> None:
    """Remove the receipts, and the half-written files that processes killed earlier have left."""
    targets = list(targets)
    receipts = set(map(_path, targets))
    names = {path.name for path in (*targets, *receipts)}
    names |= {name for t in targets for name in (f"{t.name}.html", f"{t.stem}.label")}
    for folder in {target.parent for target in targets}:
        for path in folder.glob(".*.????????.tmp"):
            with suppress(FileNotFoundError):
                if path.name[1:].rsplit(".", 2)[0] in names and path.stat().st_mtime < started:
                    path.unlink()
    for path in filter(Path.exists, receipts):
        path.unlink(missing_ok=True)


def _path(target: Path) -> Path:
    return target.with_name(f".{digest(target.name)}.receipt")
