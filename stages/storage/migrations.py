"""The format version, and the steps that bring what an older release stored up to it.

Every reader passes what it has read through `migrated`, so the rest of the code knows only the
current format. A step works in memory, and the user's files stay as they are.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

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


def _without_library(document: Any) -> Any:
    """Up to format 2, no class took the library's description. A run that it would change stays
    as it was."""
    settings = document["settings"]
    is_benchmark = settings["dataset"] in ("s3dis", "scannet", "semantickitti", "nuscenes")
    setting = settings["setting"] or ("names" if is_benchmark else "described")
    if setting in ("described", "transductive"):
        settings["library"] = False
    return document


def _levelled(checkpoint: Any) -> Any:
    """Up to format 3, every encoder saw the land levelled."""
    return replace(checkpoint, facts=checkpoint.facts | {"relief": False})


def _without_head(checkpoint: Any) -> Any:
    """Up to format 3, the classifier alone chose among the seen classes."""
    if "seen_names" not in (facts := checkpoint.facts):
        return checkpoint
    arrays = checkpoint.arrays() | {
        "by_height": np.zeros((2, len(facts["seen_names"])), np.float32)
    }
    return checkpoint.of_arrays(arrays, facts | {"options": facts["options"] | {"head_weight": 0}})


def _without_first_layer(checkpoint: Any) -> Any:
    """Up to format 5, no features held the encoder's first layer."""
    return replace(checkpoint, facts=checkpoint.facts | {"joins_first_layer": False})


def _at_one_resolution(checkpoint: Any) -> Any:
    """Up to format 5, a shape was labelled once."""
    return replace(checkpoint, facts=checkpoint.facts | {"resolutions": [1.0]})


FORMAT_VERSION = 6
STEPS: dict[tuple[Kind, int], Callable[[Any], Any]] = {
    ("settings", 2): _without_library,
    ("encoder", 3): _levelled,
    ("calibration", 3): _without_head,
    ("encoder", 5): _without_first_layer,
    ("segmenter", 5): _at_one_resolution,
}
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
