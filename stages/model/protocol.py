"""What `predict`, `evaluate`, `teach` and the Python API ask of whatever labels a cloud."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from stages.clouds.cloud import Cloud
from stages.config.dataset_file import ClassEntry
from stages.config.layers import anchored_model
from stages.config.sections import InferenceSettings
from stages.geometry.scope import Scope
from stages.model.card import ModelCard
from stages.model.clicked_cloud import ClickedCloud
from stages.model.prediction import CloudPrediction
from stages.runtime.errors import InputError
from stages.storage.checkpoint import Checkpoint
from stages.vision.siglip import VisionModel
from stages.vision.viewer import Viewer

NEEDS_VISION = "--classes finds things by sight, so it cannot go with --no-vision."
Advance = Callable[[int], None]
"""Is told how many more points have been labelled."""


@dataclass(frozen=True)
class ModelOptions:
    """What a user may say about the labelling. A model refuses what does not apply to it."""

    tile_voxels: int | None = None
    category: str | None = None
    front: str | None = None
    vision: bool = True
    """Whether a model that was trained with a vision model may use it."""
    vision_model: str | None = None
    """Where the vision model is, in place of what the model remembers."""
    pictures: str | None = None
    """A folder for the pictures that the vision model is shown."""
    stores: tuple[str, ...] = ()
    """Folders of what the vision model has seen before. What it sees now goes into the first."""

    def for_scenes(self, inference: InferenceSettings) -> InferenceSettings:
        """Return a scene model's settings under these options."""
        if self.category or self.front:
            raise InputError("--category and --front are for models of shapes, not of scenes.")
        tile_voxels = inference.tile_voxels if self.tile_voxels is None else self.tile_voxels
        chosen = {"tile_voxels": tile_voxels, "vision": inference.vision and self.vision}
        return InferenceSettings.parse(chosen, "Options")

    def for_viewer(self, viewer: Viewer) -> Viewer:
        """Return a viewer under these options, or refuse if its vision model is missing."""
        model = viewer.model
        if self.vision_model and (name := anchored_model(self.vision_model)) != model.name:
            model = VisionModel(name, model.device)
        _ = model.folder
        pictures = Path(self.pictures) if self.pictures else None
        return Viewer(model, tuple(map(Path, self.stores)), pictures)

    def refuse_sight(self) -> None:
        """Refuse the options of a vision model, for a model that uses none."""
        if self.vision_model or self.pictures:
            raise InputError("--vision-model and --save-views go with --classes or --vision.")


class Model(Protocol):
    @property
    def card(self) -> ModelCard: ...

    @property
    def voxel_size(self) -> float | None:
        """The coarsest detail that it works with, in metres, or None for a model of shapes."""

    def with_options(self, options: ModelOptions) -> "Model": ...

    def with_classes(self, classes: Sequence[ClassEntry], viewer: Viewer) -> "Model":
        """Return a new model that also finds these classes, by sight."""

    def predict(
        self,
        cloud: Cloud,
        out: np.ndarray | None = None,
        advance: Advance | None = None,
        scope: Scope = Scope(),
    ) -> CloudPrediction:
        """Check that the cloud suits the model, and label its points. Their records
        are written into `out`, if it is given."""

    def teach(self, clicked: Iterable[ClickedCloud]) -> "Model":
        """Return a new model that has also learnt from the clicks."""

    def shape_up(self, cloud: Cloud) -> list[float] | None:
        """Return the direction in which a single object stands, or None for a scene."""

    def checkpoint(self) -> Checkpoint:
        """Return all that an exported file holds."""
