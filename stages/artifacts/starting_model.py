"""The model that `--init` names."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from stages.artifacts.checkpoints import load_backbone
from stages.artifacts.models import open_model
from stages.artifacts.workdir import Workdir
from stages.model.card import ModelCard
from stages.model.continuing import LabelCompletion, StartingModel
from stages.model.scene_model import SceneModel
from stages.model.taught_model import TaughtModel
from stages.runtime.device import pick_device
from stages.runtime.errors import InputError
from stages.training.scenes import TrainingSplit

TEACHING_SCENES = 20
HOPELESS = 0.05
"""With labels on a smaller share of a scene's points, they alone show no shape."""


def starting_model(workdir: Workdir) -> StartingModel:
    settings = workdir.settings
    path = Path(str(settings.init))
    if path == workdir.path.resolve():
        raise InputError(f"--init {path} is this workdir. Give the new run a --workdir of its own.")
    model = open_model(path, pick_device(workdir.device))
    model = model.base if isinstance(model, TaughtModel) else model
    if not isinstance(model, SceneModel):
        raise InputError(f"--init {path} is no model that was trained on scenes.")
    labels = model.card.labels_in(ModelCard.of(settings, ()))[:-1]
    seen_count = len(settings.seen_classes)
    if len(known := np.flatnonzero(labels[: model.card.seen_count] >= seen_count)):
        raise InputError(
            f"--init {path} was trained on labels of '{model.card.names[known[0]]}', so that class "
            "cannot be unseen here. Give it labels, or start from another model."
        )
    return StartingModel(model, np.where(labels < seen_count, labels, -1))


def with_completed_labels(
    split: TrainingSplit, workdir: Workdir, has_encoder: bool
) -> TrainingSplit:
    """Return a split whose sparse labels are filled in, if the setting allows: by the starting
    model, and once the workdir has an encoder, by that."""
    settings = split.settings
    if settings.knowledge != "transductive":
        if sum(split.seen_points.values()) < HOPELESS * sum(
            sum(split.scenes[name].values()) for name, seen in split.seen_points.items() if seen
        ):
            raise InputError(
                f"Few training points have a label, and the setting '{settings.knowledge}' hides "
                "all others from training. Give --setting transductive."
            )
        return split

    @cache
    def completion() -> LabelCompletion:
        if has_encoder:
            return LabelCompletion(load_backbone(workdir), None, len(settings.seen_classes))
        numbers = split.seen_scene_numbers(TEACHING_SCENES)
        clouds = (split.read(split.names[number]) for number in numbers)
        labelled = ((cloud, cloud.labels(settings.seen_classes)) for cloud in clouds)
        return LabelCompletion.fit(starting_model(workdir), labelled, settings)

    return replace(split, complete=lambda cloud, labels: completion().completed(cloud, labels))
