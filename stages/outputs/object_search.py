"""The objects of a whole `predict`: found in its outputs, survey by survey, and numbered from 1."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from stages.clouds.cloud import Cloud
from stages.clouds.formats import open_cloud
from stages.clouds.read_options import ReadOptions
from stages.clouds.source import CHUNK
from stages.clouds.spool import scratch_array, spooled
from stages.clouds.surveys import Survey
from stages.config.library import is_surface, look_up
from stages.model.card import ModelCard
from stages.model.prediction import PREDICTION
from stages.model.protocol import Model
from stages.outputs.labelling import Labelling
from stages.outputs.object_file import ObjectFile, in_file_coordinates
from stages.outputs.objects import (
    NO_OBJECT,
    RIM_CELLS,
    Fragments,
    Grid,
    coverage,
    find_fragments,
    join_fragments,
)
from stages.outputs.receipts import marks_path
from stages.runtime.errors import InputError, unknown
from stages.runtime.spill import spill
from stages.storage.files import replacing

SPECK_SHARE = 0.5


@dataclass
class ObjectSearch:
    card: ModelCard
    labels: list[int]
    file: ObjectFile
    crs: str | None
    tables: list[pd.DataFrame] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        model: Model,
        path: str,
        names: Sequence[str],
        inputs: list[Path],
        out: Path,
        force: bool,
    ) -> "ObjectSearch":
        """Check what is asked for."""
        card, file = model.card, ObjectFile(Path(path), out)
        if not model.voxel_size:
            raise InputError("--objects is for models of scenes, not of shapes.")
        file.require_writable(inputs, force)
        labels = []
        for name in names or [name for name in card.names if not is_surface(name)] or card.names:
            if (label := card.label_of(name)) is None:
                raise unknown("class", name, card.names)
            labels.append(label)
        return cls(card, labels, file, file.crs_of(inputs))

    @property
    def _least_lengths(self) -> np.ndarray:
        """For each class, the metres below which the library takes an object for a speck."""
        lengths = [known and known.description.length for known in map(look_up, self.card.names)]
        return np.array([SPECK_SHARE * bounds[0] if bounds else 0 for bounds in lengths])

    def note(self, output: Path, cloud: Cloud, labelling: Labelling, voxel_size: float) -> None:
        """Keep what the search will need and an output does not hold."""
        with replacing(marks_path(output)) as temporary, temporary.open("wb") as file:
            marks, covered = labelling.predictions["thing"], coverage(cloud, voxel_size)
            np.savez_compressed(file, marks=marks, coverage=covered, voxel_size=voxel_size)

    def numbered(
        self, survey: Survey, outputs: Mapping[Path, Path], options: ReadOptions
    ) -> Iterator[tuple[Path, Labelling]]:
        """Find the objects in the outputs of a survey's files. Yield each input with its labels
        and its points' objects."""
        if not outputs:
            return
        folder, files = self.file.notes, list[Fragments]()
        voxel_size = max(float(_noted(output, "voxel_size")) for output in outputs.values())
        grid = Grid.of(voxel_size, [_noted(output, "coverage") for output in outputs.values()])
        with spill(folder) as stored:
            for path, output in outputs.items():
                cloud, labelling = self._read(output, options)
                numbers = np.empty(len(cloud), np.int32)
                files.append(
                    find_fragments(
                        cloud,
                        labelling,
                        self.labels,
                        grid,
                        survey.beside(path, RIM_CELLS * grid.cell),
                        numbers,
                    )
                )
                stored.append(numbers)
            objects, rows = join_fragments(files, grid, self._least_lengths)
            first = 1 + sum(map(len, self.tables))
            labels = objects["label"].to_numpy(int)
            named = {
                "object": first + np.arange(len(objects), dtype=np.int32),
                "class": np.array(self.card.names, object)[labels],
                "label": np.array(self.card.ids)[labels],
                "file": np.array([path.name for path in outputs], object)[
                    objects["file"].to_numpy(int)
                ],
            }
            self.tables.append(in_file_coordinates(objects, cloud.frame).assign(**named))
            for (path, output), own, numbers in zip(outputs.items(), rows, stored, strict=True):
                if len(outputs) > 1:
                    labelling = self._read(output, options)[1]
                ids = np.append(np.where(own < 0, NO_OBJECT, first + own), NO_OBJECT)
                yield path, replace(labelling, objects=ids.astype(np.int32)[numbers])

    def write(self) -> dict[str, int] | None:
        """Write all objects, and return how many each class has."""
        if not self.tables:
            return None
        objects = pd.concat(self.tables)
        self.file.write(objects, self.crs)
        names = (self.card.names[label] for label in sorted(self.labels))
        return {name: int((objects["class"] == name).sum()) for name in names}

    def _read(self, output: Path, options: ReadOptions) -> tuple[Cloud, Labelling]:
        file, folder = open_cloud(output), self.file.notes
        # Noise has no label already, and a class's id in `classification` may be that of noise.
        options = replace(options, conventions=replace(options.conventions, noise_classes=()))
        predictions = scratch_array((file.count,), PREDICTION, folder)

        def chunks() -> Iterator[Cloud]:
            for number, (cloud, fields) in enumerate(file.clouds_and_fields(options)):
                rows = slice(number * CHUNK, number * CHUNK + len(cloud))
                predictions[rows] = Labelling.of_fields(self.card, fields).predictions
                yield replace(cloud, channels={})

        cloud = spooled(chunks(), file.count, folder)
        predictions["thing"] = _noted(output, "marks")
        return cloud, Labelling(self.card, predictions)


def _noted(output: Path, name: str) -> np.ndarray:
    with np.load(marks_path(output)) as arrays:
        return arrays[name]
