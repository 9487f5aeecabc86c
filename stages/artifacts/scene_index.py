"""The list of preprocessed scenes, their splits and their label counts."""

import json
from collections import Counter
from dataclasses import dataclass

from stages.artifacts.splits import INDEX_FILE, with_training_split
from stages.artifacts.workdir import Workdir
from stages.runtime.errors import InputError, unknown


@dataclass(frozen=True)
class SceneIndex:
    counts: dict[str, dict[str, int]]
    """Scene to its number of points by label id."""
    splits: dict[str, list[str]]
    held_out: str

    @classmethod
    def of(cls, workdir: Workdir) -> "SceneIndex":
        workdir.require_stage("evaluate")
        document = json.loads((workdir.require("preprocess") / INDEX_FILE).read_bytes())
        splits = with_training_split(document["splits"], workdir.settings)
        held_out = workdir.settings.held_out.lower()
        if workdir.settings.holdout and held_out not in splits:
            raise unknown("split to hold out", held_out, splits)
        return cls(document["counts"], splits, held_out)

    def scenes(self, split: str) -> list[str]:
        if split == "train" and split not in self.splits:
            raise InputError(
                f"There is no 'train' split, only {', '.join(self.splits)}. "
                "Call the training split 'train', or give one with --splits."
            )
        if split not in self.splits:
            raise unknown("split", split, self.splits)
        return self.splits[split]

    @property
    def usual_split(self) -> str:
        """The held-out split. A dataset without one is scored on what it has."""
        if self.held_out in self.splits:
            return self.held_out
        return next((split for split in self.splits if split != "train"), "train")

    def id_counts(self, scenes: list[str]) -> Counter[int]:
        total: Counter[int] = Counter()
        for scene in scenes:
            total.update({int(id_): count for id_, count in self.counts[scene].items()})
        return total
