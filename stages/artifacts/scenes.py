"""Finding a workdir's preprocessed scenes."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import Cloud
from stages.clouds.scene_file import read_scene_file
from stages.storage.arrays import SUFFIX
from stages.training.scenes import TrainingSplit

QUANTILES = np.linspace(0, 1, 33)
ROUNDING = 0.006
"""Metres by which saving in another format may move a point."""


def scene_path(folder: Path, name: str) -> Path:
    return folder / f"{name}{SUFFIX}"


def read_scene(workdir: Workdir, name: str) -> Cloud:
    path = scene_path(workdir.require("preprocess"), name)
    return replace(read_scene_file(path, workdir.remedy("preprocess")), name=name)


def training_split(workdir: Workdir, has_encoder: bool = True) -> TrainingSplit:
    """Return the training scenes, for a stage after `train-encoder` or for that one itself."""
    index = SceneIndex.of(workdir)
    scenes = {name: index.counts[name] for name in index.scenes("train")}
    split = TrainingSplit(workdir.settings, scenes, partial(read_scene, workdir))
    # Both imports bring torch.
    if workdir.settings.has_no_labels:
        from stages.artifacts.views import sight_labels

        return replace(split, by_sight=sight_labels(workdir))
    if workdir.settings.init and split.sparse:
        from stages.artifacts.starting_model import with_completed_labels

        return with_completed_labels(split, workdir, has_encoder)
    return split


def shared_with_train(workdir: Workdir, names: list[str]) -> int:
    """Return how many of the scenes are training scenes, in any name, format or order of points."""
    index = SceneIndex.of(workdir)

    def class_sizes(name: str) -> tuple[int, ...]:
        return tuple(sorted(index.counts[name].values()))

    @cache
    def outline(name: str) -> np.ndarray:
        cloud = read_scene(workdir, name)
        return np.quantile(cloud.xyz[cloud.finite()], QUANTILES, axis=0)

    # Only scenes whose classes have the same sizes need to be read.
    alike = defaultdict(list)
    for name in index.splits.get("train", ()):
        alike[class_sizes(name)].append(name)
    return sum(
        name in (others := alike[class_sizes(name)])
        or any(np.abs(outline(name) - outline(other)).max() <= ROUNDING for other in others)
        for name in names
    )
