"""The paper's calibration: η = u - ū from the evidential estimator."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from stages.config.sections import CalibrationSettings
from stages.encoders.encoded_tile import EncodedTile
from stages.encoders.features import VoxelFeatures
from stages.evidence.examples import NO_CLASS
from stages.geometry.segments import averaged_over
from stages.runtime.randomness import seeded
from stages.storage.checkpoint import Checkpoint
from stages.training.loop import train
from stages.zero_shot.calibration import dirichlet
from stages.zero_shot.calibration.protocol import Calibration, CalibrationInputs
from stages.zero_shot.classifier import Classifier, ClassifierOutputs, StandardisedMLP, batches


@dataclass(frozen=True)
class EvidentialCalibration(Calibration):
    options: CalibrationSettings
    seen_count: int
    estimator: StandardisedMLP
    """The estimator U."""
    reference: float
    """ū, as measured on the training features."""

    @classmethod
    def fit(cls, inputs: CalibrationInputs) -> "EvidentialCalibration":
        settings, examples, classifier = inputs.settings, inputs.examples, inputs.classifier
        options, seen_count = settings.calibration, len(settings.seen_classes)
        device = classifier.mean.device
        seeded(settings.seed)
        estimator = StandardisedMLP(len(classifier.mean), classifier.options, seen_count)
        if settings.standardise:
            estimator.standardise_on(examples.features[~examples.synthetic])
        # U weighs every point alike: the unseen classes' extra weight is C's alone.
        plain = classifier.options.model_copy(update={"unseen_weight": 1.0})
        draw = batches(examples, plain, seen_count, device)
        all_labels = torch.from_numpy(examples.labels).long().to(device)

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            features, rows = draw(rng)
            alpha, labels = dirichlet.concentrations(estimator(features)), all_labels[rows]
            unseen = (labels >= seen_count) | (labels == NO_CLASS)
            seen = alpha[~unseen], labels[~unseen]
            return {
                "segmentation": dirichlet.segmentation_loss(*seen),
                "divergence": options.divergence_weight
                * dirichlet.divergence_loss(*seen, alpha[unseen]),
                "binary": options.binary_weight
                * dirichlet.binary_loss(dirichlet.uncertainty(alpha), unseen),
            }

        train(estimator.to(device), losses, options, settings.seed, "calibration", inputs.folders)
        u = _uncertainty(estimator, examples.features)
        predicted = classifier.labels[classifier.logits(examples.features).argmax(1).numpy()]
        reference = dirichlet.reference_level(u, predicted, seen_count)
        # If C never says "unseen", only the most uncertain seen level is left to refer to.
        return cls(
            options, seen_count, estimator, float(u.max()) if reference is None else reference
        )

    def novelty(self, tile: EncodedTile) -> np.ndarray:
        """Return the estimator's (V,) uncertainty u."""
        u = _uncertainty(self.estimator, tile.features)
        return averaged_over(u, tile.segments.partition.patches)

    def scores(
        self, tile: EncodedTile, novelty: np.ndarray, outputs: ClassifierOutputs
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (V, classes) p', and (V,) u."""
        p = averaged_over(outputs.probabilities(), tile.segments.partition.patches)
        of_scene = dirichlet.reference_level(novelty, p.argmax(axis=1), self.seen_count)
        use_scene = self.options.reference == "scene" and of_scene is not None
        eta = novelty - (of_scene if use_scene else self.reference)
        return dirichlet.calibrated(p, eta, self.seen_count), novelty

    def checkpoint(self) -> Checkpoint:
        facts = {
            "options": self.options.model_dump(mode="json"),
            "seen_count": self.seen_count,
            "reference": self.reference,
        }
        return Checkpoint(self.estimator.state_dict(), facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, classifier: Classifier) -> "EvidentialCalibration":
        facts = checkpoint.facts
        estimator = StandardisedMLP(len(classifier.mean), classifier.options, facts["seen_count"])
        estimator.load_state_dict(checkpoint.tensors)
        estimator.to(classifier.mean.device).eval()
        options = CalibrationSettings(**facts["options"])
        return cls(options, facts["seen_count"], estimator, facts["reference"])


def _uncertainty(estimator: StandardisedMLP, features: VoxelFeatures | np.ndarray) -> np.ndarray:
    return dirichlet.uncertainty(dirichlet.concentrations(estimator.logits(features))).numpy()
