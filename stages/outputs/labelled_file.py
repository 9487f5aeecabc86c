"""Reading a labelled file back, ours or another tool's, with the truth for its points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.fields import Fields, find_field, label_ids, plain, require_field
from stages.clouds.formats import LAS_SUFFIXES, open_cloud
from stages.clouds.las_records import read_records
from stages.clouds.ply import ply_header
from stages.clouds.read_options import Conventions, ReadOptions, noise_classes
from stages.clouds.source import CloudFile
from stages.model.card import ModelCard
from stages.model.prediction import blank_predictions
from stages.outputs.las import OVERLAP
from stages.outputs.las_input import las_notes
from stages.outputs.notes import card_of_notes
from stages.runtime.errors import InputError, reading
from stages.runtime.progress import log

SAME_POINT = 0.02
"""How far saving in another format may move a point."""
EXTRAS = ("confidence", "uncertainty")


@dataclass(frozen=True)
class LabelledFile:
    path: Path
    label_field: str
    truth_field: str
    reference: Path | None = None
    """Another file of the same points, which holds the truth."""
    columns: tuple[str, ...] = ()
    as_is: bool = False
    """Whether the truth's field counts as it stands, even if `predict` has written into it."""

    @cached_property
    def card(self) -> ModelCard | None:
        """The classes that its header names, if the labels to score are those of e3dpc."""
        return _header_card(self.path) if plain(self.label_field) == "label" else None

    def parts(self, card: ModelCard) -> Iterator[tuple[Cloud, np.ndarray, set[str]]]:
        """Yield chunks whose `ids` are the truth, each with its PREDICTION records as labels of
        `card`, and the names of the EXTRAS that the file has."""
        # Whatever field has the truth, predict may have written these ids into classification.
        conventions = Conventions(noise_classes=noise_classes(card.classes, "classification"))
        own = self.card or card
        labels = own.labels_in(card)
        for cloud, fields in self.chunks(ReadOptions(conventions=conventions)):
            predicted = replace(cloud, ids=label_ids(self.path, fields, self.label_field))
            predictions = blank_predictions(len(cloud), None)
            predictions["label"] = labels[predicted.labels(own.classes)]
            extras = {n for n in EXTRAS if self.card and np.isfinite(fields.get(n, np.nan)).all()}
            for extra in extras:
                predictions[extra] = fields[extra]
            yield cloud, predictions, extras

    def chunks(self, options: ReadOptions) -> Iterator[tuple[Cloud, Fields]]:
        """Yield clouds whose `ids` are the truth, and the labelled file's fields for them."""
        own = open_cloud(self.path, self.columns)
        names = list(next(own.chunks()))
        label = require_field(self.path, names, self.label_field)
        if plain(label) == "classification" and _classification_state(own) == "ours":
            raise InputError(
                f"{self.path}: its classification mixes predictions with the input's own classes. "
                "Score the field 'label'."
            )
        holder = open_cloud(self.reference, self.columns) if self.reference else own
        truth = self._truth_name(holder, names if holder is own else list(next(holder.chunks())))
        if holder is own:
            if truth == label:
                raise InputError(
                    f"{self.path}: '{truth}' would be scored against itself. Give the files that "
                    "hold the truth with --reference."
                )
            yield from own.clouds_and_fields(options, truth)
            return
        unlike = InputError(f"{self.path} and {holder.path} differ in their points or their order.")
        if own.count != holder.count:
            raise unlike
        pairs = zip(own.clouds_and_fields(options), holder.clouds(options, truth), strict=True)
        for (cloud, fields), true in pairs:
            # In the files' own units, which only one of them may state.
            first, second = (c.xyz @ np.linalg.inv(c.frame.matrix) for c in (cloud, true))
            if (abs(first - second) > SAME_POINT).any():
                raise unlike
            yield true, fields

    def _truth_name(self, file: CloudFile, names: list[str]) -> str:
        """Return the field with the truth, or its copy if `predict` has written over it."""
        name = asked = require_field(file.path, names, self.truth_field)
        if self.as_is:
            return name
        if plain(name) == "label":
            name = find_field(names, "label_input") or name
        elif plain(name) == "classification":
            if _classification_state(file) == "edited":
                raise InputError(
                    f"{file.path}: predict wrote into its classification, which has been edited "
                    "since. To score against that, give --as-is. For the classes that the input "
                    "had, give --truth classification_input."
                )
            # Each labelling moves the older copies one name further.
            while kept := find_field(names, f"{name}_input"):
                name = kept
        if name != asked:
            log.info("%s: the truth is read from '%s', which predict kept.", file.path, name)
        return name


def _classification_state(file: CloudFile) -> Literal["foreign", "ours", "edited"]:
    """Return whether `predict` has written into `classification`, and anything else since."""
    for fields in file.chunks():
        names = [find_field(fields, n) for n in ("classification", "classification_input", "label")]
        if None in names:
            return "foreign"
        now, before, label = (fields[str(name)] for name in names)
        if ((now != before) & (now != label) & (before != OVERLAP)).any():
            return "edited"
    return "ours"


def _header_card(path: Path) -> ModelCard | None:
    with reading(path, "a labelled file"):
        if path.suffix.lower() in LAS_SUFFIXES:
            return card_of_notes(las_notes(read_records(path)))
        header = ply_header(path)
        lines = header.decode(errors="replace").splitlines() if header.startswith(b"ply") else []
        return card_of_notes(line.removeprefix("comment ") for line in lines)
