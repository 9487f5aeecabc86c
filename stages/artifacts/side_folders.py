"""The hidden neighbours of an artifact's folder."""

from pathlib import Path
from typing import Literal


def side_folder(folder: Path, role: Literal["partial", "old", "lock", "shards"]) -> Path:
    return folder.with_name(f".{folder.name}.{role}")
