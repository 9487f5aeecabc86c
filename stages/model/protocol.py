"""What `predict`, `evaluate`, `teach` and the Python API ask of whatever labels a cloud."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from stages.clouds.cloud import Cloud
from stages.config.sections import InferenceSettings
from stages.model.card import ModelCard
from stages.model.clicked_cloud import ClickedCloud
from stages.model.prediction import CloudPrediction
from stages.runtime.errors import InputError
from stages.storage.checkpoint import Checkpoint

Advance = Callable[[int], None]
"""Is told how many more points have been labelled."""


@dataclass(frozen=True)
class ModelOptions:
    """What a user may say about the labelling. A model refuses what does not apply to it."""

    tile_voxels: int | None = None
    category: str | None = None
    front: str | None = None
    views: str | None = None
    """A folder for the pictures that a vision model is shown."""

    def for_scenes(self, inference: InferenceSettings) -> InferenceSettings:
        """Return a scene model's settings under these options."""
        if self.category or self.front:
            raise InputError("--category and --front are for models of shapes, not of scenes.")
        if self.tile_voxels is None:
            return inference
        return InferenceSettings.parse({"tile_voxels": self.tile_voxels}, "Options")


class Model(Protocol):
    @property
    def card(self) -> ModelCard: ...

    def with_options(self, options: ModelOptions) -> "Model": ...

    def predict(
        self, cloud: Cloud, out: np.ndarray | None = None, advance: Advance | None = None
    ) -> CloudPrediction:
        """Check that the cloud suits the model, and label its points. Their records
        are written into `out`, if it is given."""

    def teach(self, clicked: Iterable[ClickedCloud]) -> "Model":
        """Return a new model that has also learnt from the clicks."""

    def shape_up(self, cloud: Cloud) -> list[float] | None:
        """Return the direction in which a single object stands, or None for a scene."""

    def checkpoint(self) -> Checkpoint:
        """Return all that an exported file holds."""
