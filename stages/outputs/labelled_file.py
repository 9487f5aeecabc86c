"""Reading a labelled file back, ours or another tool's, with the truth for its points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.fields import Fields, find_field, label_ids, require_field
from stages.clouds.formats import open_cloud
from stages.clouds.las_records import read_records
from stages.clouds.ply import MAX_HEADER_BYTES
from stages.clouds.read_options import Conventions, ReadOptions, noise_classes
from stages.clouds.source import CloudFile
from stages.model.card import ModelCard
from stages.model.prediction import blank_predictions
from stages.outputs.las_input import las_notes
from stages.outputs.notes import card_of_notes
from stages.outputs.paths import LAS_SUFFIXES
from stages.runtime.errors import InputError, reading

SAME_POINT = 0.02
"""Metres by which saving in another format may move a point."""
EXTRAS = ("confidence", "uncertainty")


@dataclass(frozen=True)
class LabelledFile:
    path: Path
    label_field: str
    truth_field: str
    reference: Path | None = None
    """Another file of the same points, which holds the truth."""
    columns: tuple[str, ...] = ()

    @cached_property
    def card(self) -> ModelCard | None:
        """The classes that its header names, if e3dpc has labelled it."""
        return _header_card(self.path)

    def parts(self, card: ModelCard) -> Iterator[tuple[Cloud, np.ndarray, set[str]]]:
        """Yield chunks whose `ids` are the truth, each with its PREDICTION records as labels of
        `card`, and the names of the EXTRAS that the file has."""
        conventions = Conventions(noise_classes=noise_classes(card.classes, self.truth_field))
        for cloud, fields in self.chunks(ReadOptions(conventions=conventions)):
            name = require_field(self.path, fields, self.label_field)
            predicted = replace(cloud, ids=label_ids(self.path, fields, name))
            predictions = blank_predictions(len(cloud), None)
            is_ours = self.card is not None and name in ("label", "scalar_label")
            if self.card and is_ours:
                predictions["label"] = self.card.labels_in(card)[
                    predicted.labels(self.card.classes)
                ]
            else:
                predictions["label"] = predicted.labels(card.classes)
            extras = {extra for extra in EXTRAS if is_ours and extra in fields}
            for extra in extras:
                predictions[extra] = fields[extra]
            yield cloud, predictions, extras

    def chunks(self, options: ReadOptions) -> Iterator[tuple[Cloud, Fields]]:
        """Yield clouds whose `ids` are the truth, and the labelled file's fields for them."""
        own = open_cloud(self.path, self.columns)
        holder = open_cloud(self.reference, self.columns) if self.reference else own
        truth = self._truth_name(holder)
        if holder is own:
            if truth == require_field(self.path, next(own.chunks()), self.label_field):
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
            if (abs(cloud.xyz - true.xyz) > SAME_POINT).any():
                raise unlike
            yield true, fields

    def _truth_name(self, file: CloudFile) -> str:
        """Return the field with the truth, or its copy if e3dpc has written over it."""
        names = list(next(file.chunks()))
        name = require_field(file.path, names, self.truth_field)
        while _header_card(file.path) and (kept := find_field(names, f"{name}_input")):
            name = kept
        return name


def _header_card(path: Path) -> ModelCard | None:
    with reading(path, "a labelled file"):
        if path.suffix.lower() in LAS_SUFFIXES:
            return card_of_notes(las_notes(read_records(path)))
        with path.open("rb") as file:
            header = file.read(MAX_HEADER_BYTES).partition(b"end_header")[0]
        lines = header.decode(errors="replace").splitlines() if header.startswith(b"ply") else []
        return card_of_notes(line.removeprefix("comment ") for line in lines)
