"""The baselines' calibration, which takes one fixed η from every seen class."""

from dataclasses import dataclass

import numpy as np

from stages.config.sections import CalibrationSettings
from stages.encoders.encoded_tile import EncodedTile
from stages.geometry.segments import averaged_over
from stages.storage.checkpoint import Checkpoint
from stages.zero_shot.calibration.dirichlet import calibrated
from stages.zero_shot.calibration.protocol import Calibration, CalibrationInputs
from stages.zero_shot.classifier import Classifier, ClassifierOutputs


@dataclass(frozen=True)
class FixedCalibration(Calibration):
    options: CalibrationSettings
    seen_count: int

    @classmethod
    def fit(cls, inputs: CalibrationInputs) -> "FixedCalibration":
        return cls(inputs.settings.calibration, len(inputs.settings.seen_classes))

    def novelty(self, tile: EncodedTile) -> np.ndarray:
        """Return zeros, since a fixed η measures nothing."""
        return np.zeros(len(tile.features), np.float32)

    def scores(
        self, tile: EncodedTile, novelty: np.ndarray, outputs: ClassifierOutputs
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (V, classes) p', and 1 - max p as the (V,) uncertainty."""
        p = averaged_over(outputs.probabilities(), tile.segments.partition.patches)
        return calibrated(p, np.float32(self.options.eta), self.seen_count), 1 - p.max(axis=1)

    def checkpoint(self) -> Checkpoint:
        facts = {"options": self.options.model_dump(mode="json"), "seen_count": self.seen_count}
        return Checkpoint({}, facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, classifier: Classifier) -> "FixedCalibration":
        facts = checkpoint.facts
        return cls(CalibrationSettings(**facts["options"]), facts["seen_count"])
