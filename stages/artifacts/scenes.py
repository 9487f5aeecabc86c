"""Finding a workdir's preprocessed scenes."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import Cloud
from stages.clouds.scene_file import read_scene_file
from stages.storage.arrays import SUFFIX
from stages.training.scenes import TrainingSplit


def scene_path(folder: Path, name: str) -> Path:
    return folder / f"{name}{SUFFIX}"


def read_scene(workdir: Workdir, name: str) -> Cloud:
    path = scene_path(workdir.require("preprocess"), name)
    return replace(read_scene_file(path, workdir.remedy("preprocess")), name=name)


def training_split(workdir: Workdir) -> TrainingSplit:
    index = SceneIndex.of(workdir)
    scenes = {name: index.counts[name] for name in index.scenes("train")}
    return TrainingSplit(workdir.settings, scenes, partial(read_scene, workdir))
