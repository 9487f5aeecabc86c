"""A workdir's viewer, and its folder of what the vision model has seen."""

from collections.abc import Callable

import numpy as np
import torch

from stages.artifacts.workdir import VIEWS_FOLDER, Workdir
from stages.clouds.cloud import Cloud
from stages.model.sight_model import SightModel
from stages.runtime.device import pick_device
from stages.vision.siglip import VisionModel
from stages.vision.viewer import Viewer


def workdir_viewer(workdir: Workdir, device: torch.device | None = None) -> Viewer:
    """Return a viewer that keeps its looks in the workdir, and also reads those of its lenders."""
    model = VisionModel(workdir.settings.vision_model, device or pick_device(workdir.device))
    return Viewer(model, (workdir.views, *(lender / VIEWS_FOLDER for lender in workdir.lenders)))


def sight_labels(workdir: Workdir) -> Callable[[Cloud], np.ndarray]:
    """Return a function that gives a scene's (N,) labels by sight, for training without any."""
    model = SightModel.of(workdir.settings.seen_classes, workdir_viewer(workdir))
    return lambda cloud: model.predict(cloud).points["label"]
