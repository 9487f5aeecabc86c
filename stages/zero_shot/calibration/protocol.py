"""What a model asks of a calibration, and what a calibration may be fitted on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from stages.config.sections import CalibrationSettings
from stages.config.settings import Settings
from stages.encoders.encoded_tile import EncodedTile
from stages.evidence.examples import Examples
from stages.evidence.knowledge import Knowledge
from stages.storage.checkpoint import Checkpoint
from stages.training.folders import TrainingFolders
from stages.zero_shot.classifier import Classifier, ClassifierOutputs


@dataclass(frozen=True)
class ReferenceTile:
    tile: EncodedTile
    labels: np.ndarray
    """(V,)"""
    is_variant: bool


@dataclass(frozen=True)
class CalibrationInputs:
    """All that earlier stages offer. Each method takes what it needs."""

    settings: Settings
    classifier: Classifier
    examples: Examples
    knowledge: Knowledge
    tiles: Iterable[ReferenceTile]
    """Training tiles with their (V,) seen labels. They are encoded as they are asked for."""
    folders: TrainingFolders


class Calibration(Protocol):
    """Turns the classifier's logits into scores in which the unseen classes get their due."""

    options: CalibrationSettings

    @classmethod
    def fit(cls, inputs: CalibrationInputs) -> "Calibration": ...

    def novelty(self, tile: EncodedTile) -> np.ndarray:
        """Return (V,) values that say how unlike the seen classes each voxel is.

        This is the slow half. It does not depend on the classifier.
        """

    def mean_novelty(self, novelty: np.ndarray) -> float:
        """Return how many deviations a tile's (V,) novelty lies above that of the training
        voxels, or 0 if the method cannot tell."""
        return 0.0

    def scores(
        self, tile: EncodedTile, novelty: np.ndarray, outputs: ClassifierOutputs
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (V, classes) scores, of which the highest wins, and the (V,) uncertainty."""

    def checkpoint(self) -> Checkpoint: ...

    @classmethod
    def restore(cls, checkpoint: Checkpoint, classifier: Classifier) -> "Calibration": ...
