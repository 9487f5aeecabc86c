"""What a model predicts: its classes in the dataset's own ids, and what it knew of them."""

from itertools import count
from pathlib import Path

from pydantic import BaseModel

from stages.artifacts.files import write_json
from stages.artifacts.scene_index import SceneIndex
from stages.config.settings import Settings

FILE_NAME = "card.json"
FIRST_FREE_ID = 64
"""LAS leaves the classes from here up to its users."""


class ModelCard(BaseModel):
    dataset: str
    setting: str
    seed: int
    names: list[str] = []
    """Seen classes first."""
    ids: list[int] = []
    seen_count: int
    taken_ids: list[int]
    """Every id that the data or a class uses."""
    clicks: int = 0

    @classmethod
    def of(cls, settings: Settings, index: SceneIndex) -> "ModelCard":
        listed = {id_ for entry in settings.table.classes for id_ in entry.ids}
        card = cls(
            dataset=settings.table.name,
            setting=settings.result_setting,
            seed=settings.seed,
            seen_count=len(settings.seen_classes),
            taken_ids=sorted(listed.union(index.id_counts(list(index.counts)))),
        )
        for entry in settings.classes:
            card.add_class(entry.name, entry.ids[0] if entry.ids else None)
        return card

    def add_class(self, name: str, id_: int | None = None) -> None:
        if id_ is None:
            id_ = next(free for free in count(FIRST_FREE_ID) if free not in self.taken_ids)
            self.taken_ids.append(id_)
        self.names.append(name)
        self.ids.append(id_)

    def label_of(self, name: str) -> int | None:
        folded = [known.casefold() for known in self.names]
        return folded.index(name.casefold()) if name.casefold() in folded else None

    def save(self, folder: Path) -> None:
        write_json(folder / FILE_NAME, self.model_dump())

    @classmethod
    def load(cls, folder: Path) -> "ModelCard":
        return cls.model_validate_json((folder / FILE_NAME).read_bytes())
