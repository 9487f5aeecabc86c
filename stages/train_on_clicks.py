"""The longer training that may follow clicks from nothing.

A network learns the labels that the clicks give to the whole scans. It sees shapes that the traits
miss, and evens out their errors.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stages.artifacts.models import workdir_model
from stages.artifacts.stage import SCENE_STAGES
from stages.artifacts.workdir import Workdir
from stages.clouds.read_options import ReadOptions
from stages.config.layers import Request
from stages.model.scene_model import SceneModel
from stages.model.taught_model import TaughtModel
from stages.predict import PredictOptions, predict
from stages.run import run_stage
from stages.runtime.device import pick_device
from stages.runtime.errors import InputError
from stages.storage.files import write_json

SETTINGS = {"encoder": {"steps": 500}, "decoder": {"steps": 1}, "synthesis": {"per_class": 100}}
"""Every class is seen, so nothing that is synthesised is used."""
ANY_WORD = "wall"
"""Nor are the class vectors. This one ships with the package, and so needs no download."""


def train_on_clicks(
    model: TaughtModel, paths: Sequence[Path], options: ReadOptions, device: str
) -> SceneModel:
    """Return a network for a model's classes, trained on the labels that it gives to some files."""
    if len((card := model.card).names) < 2:
        raise InputError("Training needs clicks on at least two classes.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        batch = predict(list(map(str, paths)), model, folder / "scans", PredictOptions(options))
        if batch.errors:
            raise InputError(" ".join(batch.errors))
        table = {
            "name": "clicks",
            "label_field": "label",
            "voxel_size": model.voxel_size,
            "units": card.conventions.units,
            "up": card.conventions.up,
            "classes": [
                {"name": name, "ids": [id_], "word": ANY_WORD}
                for name, id_ in zip(card.names, card.ids, strict=True)
            ],
            "splits": {"train": ["scans"]},
        }
        write_json(dataset := folder / "clicks.yaml", table)
        request = Request(None, SETTINGS | {"dataset": str(dataset)})
        workdir = Workdir(folder / "run", request, None, device)
        for stage in SCENE_STAGES[:-1]:
            run_stage(workdir, stage)
        network = workdir_model(workdir, pick_device(device))
    assert isinstance(network, SceneModel), "The dataset was one of scenes"
    return replace(network, card=network.card.model_copy(update={"setting": card.setting}))
