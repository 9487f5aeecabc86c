"""The preprocessed shapes: their packs, and splits that share no shape."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from stages.artifacts.scenes import scene_path
from stages.artifacts.splits import INDEX_FILE
from stages.artifacts.workdir import Workdir
from stages.runtime.errors import InputError, unknown
from stages.runtime.progress import log, progress
from stages.shapes.packs import read_pack
from stages.shapes.parts import Parts, find_category
from stages.shapes.shape import Shape, shape_id
from stages.shapes.twins import TwinFinder

HELD_OUT = ("test", "val")
"""A shape in several splits stays in the first of these."""


@dataclass(frozen=True)
class ShapeIndex:
    folder: Path
    remedy: str
    packs: dict[str, dict[str, dict[str, int]]]
    """Pack, category and shape to its number of points."""
    splits: dict[str, list[str]]
    removed: dict[str, dict[str, str]]
    """Split to the shapes that it lost, each with the held-out shape that it repeats."""
    absent: dict[str, list[str]]
    """Split to the shapes that its list names, and that had no files."""

    @classmethod
    def of(cls, workdir: Workdir) -> "ShapeIndex":
        workdir.require_stage("few-shot evaluate")
        folder = workdir.require("preprocess")
        document = json.loads((folder / INDEX_FILE).read_bytes())
        facts = (document[key] for key in ("counts", "splits", "removed", "absent"))
        return cls(folder, workdir.remedy("preprocess"), *facts)

    def read(self, names: Iterable[str]) -> Iterator[tuple[str, Shape]]:
        """Yield these shapes in the order of their names."""
        wanted = set(names)
        for pack, categories in self.packs.items():
            if not all(map(wanted.isdisjoint, categories.values())):
                shapes = read_pack(scene_path(self.folder, pack), self.remedy)
                yield from ((name, shape) for name, shape in shapes if name in wanted)

    def by_category(self, split: str) -> dict[str, list[str]]:
        if split not in self.splits:
            raise InputError(f"There is no '{split}' split, only {', '.join(self.splits)}.")
        wanted, groups = set(self.splits[split]), dict[str, list[str]]()
        for categories in self.packs.values():
            for category, names in categories.items():
                for name in sorted(wanted.intersection(names)):
                    groups.setdefault(category, []).append(name)
        return groups

    def scored_split(self, split: str | None) -> str:
        """Return the split to score, by default `test` if there is one."""
        held_out = [name for name in HELD_OUT if name in self.splits]
        if not held_out:
            raise InputError("This dataset has no 'test' or 'val' split of labelled shapes.")
        if split and split.lower() not in held_out:
            raise unknown("held-out split", split, held_out)
        return (split or held_out[0]).lower()

    def scored_shapes(
        self, parts: Parts, split: str, categories: Iterable[str]
    ) -> dict[str, list[str]]:
        """Return the split's shapes of the named categories, or of all, in the table's order."""
        shapes = self.by_category(split)
        named = {find_category(name, parts.categories) for name in categories} or shapes.keys()
        if absent := sorted(named - shapes.keys()):
            raise InputError(f"The split '{split}' has no shape of {', '.join(absent)}.")
        if not shapes:
            raise InputError(f"Each shape of the split '{split}' repeats a test shape.")
        if lacking := self.absent.get(split):
            log.warning("NOT THE WHOLE SPLIT: %d listed shapes had no files.", len(lacking))
        return {category: shapes[category] for category in parts.categories if category in named}

    def held_out_finder(self, splits: tuple[str, ...] = HELD_OUT) -> TwinFinder:
        present, absent = (
            [name for split in splits for name in lists.get(split, ())]
            for lists in (self.splits, self.absent)
        )
        return TwinFinder(self.read(present), absent)

    def without_repeats(self) -> "ShapeIndex":
        """Return the index with no test shape in `val`, and no held-out shape in `train`."""
        splits, removed = dict(self.splits), {}
        for split, others in (("val", HELD_OUT[:1]), ("train", HELD_OUT)):
            if names := splits.get(split):
                finder, twins = self.held_out_finder(others), {}
                with progress(f"repeats in {split}", len(names)) as advance:
                    for name, shape in self.read(names):
                        if twin := finder.twin_of(shape):
                            twins[name] = twin
                        advance()
                splits[split], removed[split] = [n for n in names if n not in twins], twins
        return replace(self, splits=splits, removed=removed)

    @property
    def removed_counts(self) -> dict[str, dict[str, int]]:
        """How many shapes each split lost for their id, and how many for their geometry alone."""
        counts = {}
        for split, twins in self.removed.items():
            same = sum(shape_id(name) == shape_id(twin) for name, twin in twins.items())
            counts[split] = {"same_id": same, "same_geometry": len(twins) - same}
        return counts
