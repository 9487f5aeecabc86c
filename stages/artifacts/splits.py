"""The preprocessed scenes' splits, and the fingerprint of the one that training reads."""

import json
from dataclasses import dataclass
from pathlib import Path

from stages.artifacts.manifest import Manifest
from stages.config.settings import Settings
from stages.storage.files import digest

INDEX_FILE = "index.json"
Splits = dict[str, list[str]]


def with_training_split(splits: Splits, settings: Settings) -> Splits:
    """Return the splits with `train`, which in a dataset of areas is all but the held-out one."""
    by_area = settings.held_out != "val" and not settings.splits
    if "train" in splits or not by_area:
        return splits
    areas = [area for area in splits if area not in (settings.held_out.lower(), "val", "test")]
    rest = [name for area in areas for name in splits[area]]
    return {"train": rest, **splits} if rest else splits


@dataclass(frozen=True)
class TrainingScenes:
    fingerprint: str
    """Of their content and order. Their names count for nothing, as other files can change them."""
    follow_holdout: bool
    """Whether holding another split out would change them."""

    @classmethod
    def of(cls, folder: Path, manifest: Manifest, settings: Settings) -> "TrainingScenes":
        stored = json.loads((folder / INDEX_FILE).read_bytes())["splits"]
        files = {name.removesuffix(".zarr.zip"): facts for name, facts in manifest.files.items()}
        names = with_training_split(stored, settings).get("train", [])
        return cls(digest([files[name] for name in names]), "train" not in stored)
