"""The format version, and the steps that bring what an older release stored up to it.

Every reader passes what it has read through `migrated`, so the rest of the code knows only the
current format. A step works in memory, and the user's files stay as they are.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

from stages.runtime.errors import InputError

T = TypeVar("T")
Kind = Literal[
    "settings",
    "manifest",
    "card",
    "encoder",
    "decoder",
    "classifier",
    "calibration",
    "embedding",
    "segmenter",
]
"""The first three are stored as JSON or YAML, and the others as a `Checkpoint`."""

FORMAT_VERSION = 1
STEPS: dict[tuple[Kind, int], Callable[[Any], Any]] = {}
"""From a kind of content and its version to a function that returns it in the next version. A
kind that a version left unchanged has no entry."""


def migrated(kind: Kind, content: T, version: int, path: Path) -> T:
    """Return content of format `version`, which was read from `path`, in the current format."""
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this e3dpc reads up to {FORMAT_VERSION}. Upgrade it."
        )
    for older in range(version, FORMAT_VERSION):
        if step := STEPS.get((kind, older)):
            content = step(content)
    return content
