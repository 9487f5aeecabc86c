"""What a model predicts: its classes in the dataset's own ids, and what it knew of them."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from pydantic import BaseModel, ConfigDict

from stages.clouds.read_options import Conventions, ReadOptions
from stages.config.dataset_file import MAX_CLASSES, ClassEntry
from stages.config.library import plain
from stages.config.settings import WITH_VISION, Settings
from stages.runtime.errors import InputError
from stages.runtime.progress import log

FIRST_FREE_ID = 64
"""LAS leaves the classes from here up to its users."""


class ModelCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    dataset: str
    setting: str
    seed: int
    names: tuple[str, ...]
    """The classes, seen ones first. Inside the pipeline, a label is a position among them."""
    ids: tuple[int, ...]
    seen_count: int
    taken_ids: tuple[int, ...]
    """Every id that the data or a class uses."""
    merged_ids: tuple[tuple[int, ...], ...] = ()
    """All the ids of each class that has several."""
    clicks: int = 0
    conventions: Conventions = Conventions()
    """Those of its training files, which it assumes of files that do not say."""

    @classmethod
    def of_classes(cls, classes: Sequence[ClassEntry]) -> "ModelCard":
        """Return the card of classes that are known only by their names."""
        ids, taken = _ids(classes, ())
        names = tuple(entry.name for entry in classes)
        return cls(
            dataset="none",
            setting="sight" if classes else "clicks",
            seed=0,
            names=names,
            ids=ids,
            seen_count=0,
            taken_ids=taken,
            merged_ids=merged_ids(classes),
        )

    @classmethod
    def of(cls, settings: Settings, ids_in_data: Iterable[int]) -> "ModelCard":
        listed = [id_ for entry in settings.table.classes for id_ in entry.ids]
        ids, taken = _ids(settings.classes, [*listed, *ids_in_data])
        return cls(
            dataset=settings.table.name,
            setting=settings.result_setting,
            seed=settings.seed,
            names=tuple(entry.name for entry in settings.classes),
            ids=ids,
            seen_count=len(settings.seen_classes),
            taken_ids=taken,
            merged_ids=merged_ids(settings.classes),
        )

    def with_class(self, name: str, wanted_id: int | None = None) -> "ModelCard":
        """Return a card that has this class. A new one gets that id, or else the next free one."""
        if self.label_of(name) is not None:
            return self
        if len(self.names) >= MAX_CLASSES:
            raise InputError(f"'{name}' would give the model more than {MAX_CLASSES} classes.")
        if holder := next((entry.name for entry in self.classes if wanted_id in entry.ids), None):
            raise InputError(f"'{name}' cannot have the id {wanted_id}, which '{holder}' has.")
        id_ = next(_free_ids(self.taken_ids)) if wanted_id is None else wanted_id
        added = {"names": name, "ids": id_, "taken_ids": id_}
        return self.model_copy(update={k: (*getattr(self, k), v) for k, v in added.items()})

    def with_sight(self, classes: Sequence[ClassEntry]) -> "ModelCard":
        """Return a card that has these classes too, and says that a vision model finds them."""
        stated = (id_ for entry in classes for id_ in entry.ids)
        setting = self.setting.removesuffix(WITH_VISION) + WITH_VISION * (self.setting != "sight")
        new = merged_ids([entry for entry in classes if self.label_of(entry.name) is None])
        ids = {"taken_ids": (*self.taken_ids, *stated), "merged_ids": self.merged_ids + new}
        card = self.model_copy(update={"setting": setting} | ids)
        for entry in classes:
            card = card.with_class(entry.name, entry.ids[0] if entry.ids else None)
        return card

    @property
    def has_vision(self) -> bool:
        """Whether a vision model had a part in its labels."""
        return self.setting == "sight" or self.setting.endswith(WITH_VISION)

    @property
    def classes(self) -> list[ClassEntry]:
        """Each class with all of its ids."""
        merged = {ids[0]: ids for ids in self.merged_ids}
        return [
            ClassEntry(name=name, ids=merged.get(id_, (id_,)), unseen=label >= self.seen_count)
            for label, (name, id_) in enumerate(zip(self.names, self.ids, strict=True))
        ]

    def labels_in(self, other: "ModelCard") -> np.ndarray:
        """Return the (classes + 1,) label that each class has in another card, or -1.

        A class goes by its name. Failing that it goes by its id, if the ids of all those that go
        by name agree. The last entry is for no label.
        """
        by_id = {id_: label for label, entry in enumerate(other.classes) for id_ in entry.ids}
        by_name = {plain(name): label for label, name in enumerate(other.names)}
        named = [other.label_of(name) for name in self.names]
        named = [
            by_name.get(plain(n)) if k is None else k
            for n, k in zip(self.names, named, strict=True)
        ]
        numbered = [by_id.get(id_, -1) for id_ in self.ids]
        pairs = list(zip(named, numbered, strict=True))
        ids_agree = all(own in (None, number) for own, number in pairs)
        labels = [own if own is not None else number if ids_agree else -1 for own, number in pairs]
        return np.array([*labels, -1])

    def log_matches(self, other: "ModelCard") -> None:
        """Say what becomes of the classes that another card has under no such name."""
        for name, label in zip(self.names, self.labels_in(other), strict=False):
            if label < 0:
                log.warning("'%s' is none of the classes that are scored.", name)
            elif plain(name) != plain(other.names[label]):
                log.warning("'%s' is scored as '%s', which has its id.", name, other.names[label])

    def reading(self, options: ReadOptions) -> ReadOptions:
        """Return a user's options for reading files, over the model's conventions."""
        return replace(options, conventions=self.conventions)

    def label_of(self, name: str) -> int | None:
        folded = [known.casefold() for known in self.names]
        return folded.index(name.casefold()) if name.casefold() in folded else None


def merged_ids(classes: Sequence[ClassEntry]) -> tuple[tuple[int, ...], ...]:
    return tuple(entry.ids for entry in classes if len(entry.ids) > 1)


def _ids(classes: Sequence[ClassEntry], others: Iterable[int]) -> tuple[tuple[int, ...], ...]:
    """Return each class's first id or a free one, and then all ids that are taken."""
    taken = {id_ for entry in classes for id_ in entry.ids}.union(others)
    free = _free_ids(taken)
    ids = tuple(entry.ids[0] if entry.ids else next(free) for entry in classes)
    return ids, tuple(sorted(taken.union(ids)))


def _free_ids(taken: Container[int]) -> Iterator[int]:
    return (id_ for id_ in count(FIRST_FREE_ID) if id_ not in taken)
