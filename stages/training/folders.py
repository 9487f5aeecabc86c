"""Where a training keeps its files."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrainingFolders:
    """Where a training that can be resumed and watched keeps its files."""

    out: Path
    """Gets the finished curve."""
    scratch: Path
    """Gets the saves to resume from."""
    logs: Path
    """Gets the live log. It lies outside the artifact, whose bytes hold no times."""
