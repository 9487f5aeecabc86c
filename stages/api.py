"""The Python API, whose names `import e3dpc` gives."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from stages import predict as predict_stage
from stages.artifacts.models import model_to_teach, model_with_classes
from stages.clouds.cloud import Cloud
from stages.clouds.formats import open_cloud
from stages.clouds.read_options import ReadOptions
from stages.clouds.spool import spooled
from stages.model import protocol
from stages.model.clicked_cloud import ClickedCloud
from stages.model.clicks_file import read_clicks
from stages.model.model_file import write_model
from stages.model.protocol import ModelOptions
from stages.outputs.labelling import Labelling
from stages.runtime.device import find_device
from stages.runtime.errors import InputError
from stages.runtime.randomness import own_random_state

AnyPath = str | PathLike[str]


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a model says of each of N points, in their own order."""

    label: NDArray[np.int32]
    """(N,) the class, as one of the keys of `Model.classes`, or -1 for a point without one."""
    confidence: NDArray[np.float32]
    """(N,) the probability of that class, from 0 to 1."""
    uncertainty: NDArray[np.float32]
    """(N,) how unlike the training data the point is, from 0 to 1."""
    fit: float | None
    """From 0 to 1, how much the whole cloud is like the training data, if that was measured."""


def load(
    path: AnyPath,
    device: str = "auto",
    *,
    classes: str | Sequence[str] | None = None,
    vision: bool = True,
    vision_model: AnyPath | None = None,
) -> "Model":
    """Open an exported model or a workdir. `device` is auto, cpu, cuda or cuda:N.

    The other arguments are `--classes`, `--no-vision` and `--vision-model` of `e3dpc predict`.
    """
    return _model(Path(path), classes, vision, vision_model, device)


def from_classes(
    classes: str | Sequence[str], vision_model: AnyPath | None = None, device: str = "auto"
) -> "Model":
    """Return a model that finds classes by sight, with no training, as `--classes` does."""
    return _model(None, classes, True, vision_model, device)


def untrained(device: str = "auto") -> "Model":
    """Return a model that knows no class, for `teach` to start from nothing."""
    return Model(model_to_teach(None, ReadOptions(), find_device(device)))


def _model(
    path: Path | None,
    classes: str | Sequence[str] | None,
    vision: bool,
    vision_model: AnyPath | None,
    device: str,
) -> "Model":
    name = None if vision_model is None else os.fspath(vision_model)
    with _apart_from_caller():
        model = model_with_classes(path, classes, find_device(device))
        return Model(model.with_options(ModelOptions(vision=vision, vision_model=name)))


class Model:
    """A model, as `load` or `from_classes` returns it. No method changes it.

    Whatever the command refuses raises `InputError`, and its warnings go to the logger `e3dpc`.
    """

    def __init__(self, model: protocol.Model) -> None:
        self._model = model

    def __repr__(self) -> str:
        return f"<e3dpc.Model of {self._model.card.dataset!r}, classes {self.classes}>"

    @property
    def classes(self) -> dict[int, str]:
        """The classes' names by their ids."""
        return dict(zip(self._model.card.ids, self._model.card.names, strict=True))

    def predict(
        self,
        xyz: ArrayLike | AnyPath,
        *,
        color: ArrayLike | None = None,
        intensity: ArrayLike | None = None,
        returns: ArrayLike | None = None,
        units: str | None = None,
        up: str | None = None,
        columns: str | Iterable[str] = (),
        min_confidence: float = 0.0,
        tile_voxels: int | None = None,
        category: str | None = None,
        front: str | None = None,
    ) -> Prediction:
        """Label (N, 3) coordinates, or the points of the file at that path.

        `color` is (N, 3), `intensity` (N,), and `returns` (N, 2): the return number and the
        number of returns. The other arguments are the options of `e3dpc predict`.
        """
        model = self._model.with_options(ModelOptions(tile_voxels, category, front))
        channels = {"color": color, "intensity": intensity, "returns": returns}
        cloud = _cloud(xyz, channels, self._reading(units, up, columns))
        with _apart_from_caller():
            result = model.predict(cloud)
        fields = Labelling(model.card, result.points, min_confidence).fields()
        return Prediction(fields["label"], fields["confidence"], fields["uncertainty"], result.fit)

    def predict_files(
        self,
        inputs: AnyPath | Iterable[AnyPath],
        out: AnyPath,
        *,
        units: str | None = None,
        up: str | None = None,
        columns: str | Iterable[str] = (),
        min_confidence: float = 0.0,
        color: bool = False,
        classification: bool = False,
        only_classes: str | Iterable[str] = (),
        overwrite: Iterable[int] = (),
        objects: AnyPath | None = None,
        object_classes: str | Iterable[str] = (),
        neighbours: bool = True,
        laz: bool = False,
        view: bool = False,
        force: bool = False,
        tile_voxels: int | None = None,
        category: str | None = None,
        front: str | None = None,
    ) -> list[Path]:
        """Do what `e3dpc predict INPUTS --out OUT` does, and return the labelled files.

        If some files cannot be labelled, the others are written before the error is raised.
        """
        patterns = [inputs] if isinstance(inputs, str | PathLike) else inputs
        options = predict_stage.PredictOptions(
            self._reading(units, up, columns),
            ModelOptions(tile_voxels, category, front),
            min_confidence=min_confidence,
            color=color,
            classification=classification,
            only_classes=_names(only_classes),
            overwrite=tuple(map(str, overwrite)),
            laz=laz,
            view=view,
            force=force,
            neighbours=neighbours,
            objects=None if objects is None else os.fspath(objects),
            object_classes=_names(object_classes),
        )
        with _apart_from_caller():
            batch = predict_stage.predict(
                [os.fspath(path) for path in patterns], self._model, Path(out), options
            )
        if batch.errors:
            raise InputError("\n".join(batch.errors))
        return [Path(summary["output"]) for summary in batch.outputs]

    def teach(
        self,
        xyz: ArrayLike | AnyPath,
        clicks: Mapping[str, ArrayLike] | None = None,
        *,
        color: ArrayLike | None = None,
        intensity: ArrayLike | None = None,
        returns: ArrayLike | None = None,
        units: str | None = None,
        up: str | None = None,
        columns: str | Iterable[str] = (),
    ) -> "Model":
        """Return a new model that has learnt from clicked points. A new name adds a class.

        Give a cloud as to `predict`, and `clicks` from each class's name to the indices of some
        of its points. Or give only the path of a clicks file, as `e3dpc teach` reads it.
        """
        options = self._reading(units, up, columns)
        clicked: Iterable[ClickedCloud]
        if clicks is not None:
            channels = {"color": color, "intensity": intensity, "returns": returns}
            clicked = [ClickedCloud.at_rows(_cloud(xyz, channels, options), clicks)]
        elif isinstance(xyz, str | PathLike):
            clicked = read_clicks(Path(xyz), self._model, options)
        else:
            raise InputError("Give clicks, as in {'hedge': [17, 4023]}, or a clicks file's path.")
        with _apart_from_caller():
            return Model(self._model.teach(clicked))

    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the model as one file, which `load` and `--model` take.

        Unless `force`, it replaces no model that holds clicks which this one lacks.
        """
        try:
            write_model(self._model, Path(path), force)
        except OSError as error:
            raise InputError(f"{path} could not be written: {error}") from error

    def _reading(
        self, units: str | None, up: str | None, columns: str | Iterable[str]
    ) -> ReadOptions:
        return self._model.card.reading(ReadOptions(units, up, _names(columns)))


def _names(given: str | Iterable[str]) -> tuple[str, ...]:
    """Return names from a list, or from one text with commas, as the command takes them."""
    names = given.split(",") if isinstance(given, str) else given
    return tuple(name.strip() for name in names if name.strip())


def _cloud(
    xyz: ArrayLike | AnyPath, channels: dict[str, ArrayLike | None], options: ReadOptions
) -> Cloud:
    if not isinstance(xyz, str | PathLike):
        return Cloud.from_arrays(xyz, channels, options)
    if given := [name for name, values in channels.items() if values is not None]:
        raise InputError(f"{given[0]} goes with arrays. A file brings its own channels.")
    file = open_cloud(Path(xyz), options.columns)
    return spooled(file.clouds(options), file.count, None)


@contextmanager
def _apart_from_caller() -> Iterator[None]:
    """Keep the caller's random state from our work, and our work from the caller's modes."""
    with (
        own_random_state(),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
    ):
        yield
