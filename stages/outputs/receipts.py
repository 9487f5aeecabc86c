"""Notes of finished outputs, so that a killed or sharded `predict` does no file twice."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stages.outputs.paths import label_path, viewer_path
from stages.storage.files import digest, remove_leftovers, stamp, write_json


@dataclass(frozen=True)
class Receipts:
    recipe: Any
    """The model, the options, and the state of the survey's files."""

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
    receipts = {*map(_path, targets), *map(marks_path, targets)}
    beside = [path for t in targets for path in (viewer_path(t), label_path(t))]
    remove_leftovers([*targets, *receipts, *beside], started)
    for path in filter(Path.exists, receipts):
        path.unlink(missing_ok=True)


def _path(target: Path) -> Path:
    return target.with_name(f".{digest(target.name)}.receipt")


def marks_path(target: Path) -> Path:
    """Return where the marks of an output's whole things wait until its objects are numbered."""
    return _path(target).with_suffix(".marks")
