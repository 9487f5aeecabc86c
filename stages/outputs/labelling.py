"""A model's predictions as the fields that users get."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from stages.clouds.fields import Fields, plain
from stages.clouds.source import CHUNK
from stages.model.card import ModelCard
from stages.model.prediction import NO_PREDICTION
from stages.outputs.colors import class_colors
from stages.outputs.notes import class_notes
from stages.runtime.errors import InputError

ADDED_FIELDS = ("label", "confidence", "uncertainty")
"""In every output, in this order. `object` follows them if objects were asked for."""


@dataclass(frozen=True)
class Labelling:
    card: ModelCard
    predictions: np.ndarray
    min_confidence: float = 0.0
    objects: np.ndarray | None = None
    """(N,) each point's object, or 0."""

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"min_confidence must be from 0 to 1, not {self.min_confidence}.")

    @classmethod
    def of_fields(cls, card: ModelCard, fields: Fields) -> "Labelling":
        """Return the labelling that stored fields stand for."""
        predictions = np.full(len(fields["label"]), NO_PREDICTION)
        for name in ("confidence", "uncertainty"):
            predictions[name] = fields[name]
        for label, id_ in enumerate(card.ids):
            predictions["label"][fields["label"] == id_] = label
        return cls(card, predictions)

    def labels(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return positions among the model's classes, or -1."""
        predictions = self.predictions[rows]
        return np.where(predictions["confidence"] < self.min_confidence, -1, predictions["label"])

    def counts(self) -> list[int]:
        """Return the number of points without a label, and then of each class."""
        parts = (
            self.labels(slice(start, start + CHUNK))
            for start in range(0, len(self.predictions), CHUNK)
        )
        return np.sum(
            [np.bincount(p + 1, minlength=len(self.card.names) + 1) for p in parts], axis=0
        ).tolist()

    def fields(self, rows: slice = slice(None)) -> Fields:
        return {
            "label": np.array([*self.card.ids, -1], np.int32)[self.labels(rows)],
            "confidence": np.array(self.predictions["confidence"][rows]),
            "uncertainty": np.array(self.predictions["uncertainty"][rows]),
        } | ({} if self.objects is None else {"object": np.array(self.objects[rows])})


@dataclass(frozen=True)
class Additions:
    """What goes into an output beside the input's own fields."""

    labelling: Labelling
    mark: str
    """Says which input the file was made from."""
    color: bool = False
    classified: tuple[int, ...] = ()
    """The labels to write into LAS `classification`."""
    overwritten: tuple[int, ...] = ()
    """The values there that may be written over, or none for all."""

    @property
    def notes(self) -> list[str]:
        """Lines of ASCII for the file's header."""
        return [self.mark, *class_notes(self.labelling.card)]

    def colors(self, rows: slice = slice(None)) -> Fields:
        card = self.labelling.card
        colors = class_colors(card.names, card.seen_count)[self.labelling.labels(rows)]
        return dict(zip(("red", "green", "blue"), colors.T, strict=True))


def earlier_fields(names: Iterable[str]) -> list[str]:
    """Return those of a file's fields that an earlier labelling added, with their `scalar_` copies.

    They are known by their order, so that a user's own field called `object` is not among them.
    """
    names, found = list(names), []
    words = tuple(map(plain, names))
    for start in range(len(names)):
        end = start + len(ADDED_FIELDS)
        if words[start:end] == ADDED_FIELDS:
            found += names[start : end + (words[end : end + 1] == ("object",))]
    return found
