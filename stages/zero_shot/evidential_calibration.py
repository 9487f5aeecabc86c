"""The paper's calibration: η = u - ū from the evidential estimator, or a fixed η."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from stages.artifacts.checkpoint import Checkpoint
from stages.artifacts.job import Job
from stages.config.settings import CalibrationSettings
from stages.encoders.described import Described
from stages.training.loop import seeded, train
from stages.zero_shot import evidence
from stages.zero_shot.classifier import Classifier, Head, batches
from stages.zero_shot.examples import NO_CLASS, Examples
from stages.zero_shot.view import View, pooled


@dataclass(frozen=True)
class EvidentialCalibration:
    options: CalibrationSettings
    seen_count: int
    estimator: Head | None
    """None for a fixed η."""
    reference: float
    """ū"""

    @classmethod
    def fit(
        cls, examples: Examples, classifier: Classifier, job: Job, device: torch.device
    ) -> "EvidentialCalibration":
        settings, options = job.settings, job.settings.calibration
        seen_count = len(settings.seen_classes)
        if options.method == "fixed":
            return cls(options, seen_count, None, 0.0)
        seeded(settings.seed)
        estimator = Head(len(classifier.mean), classifier.options, seen_count)
        if settings.standardise:
            estimator.standardise_on(examples.features[~examples.imagined])
        # U weighs every point alike: the unseen classes' extra weight is C's alone.
        plain = classifier.options.model_copy(update={"unseen_weight": 1.0})
        draw = batches(examples, plain, seen_count, device)
        all_labels = torch.from_numpy(examples.labels).long().to(device)

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            features, rows = draw(rng)
            alpha, labels = evidence.concentrations(estimator(features)), all_labels[rows]
            unseen = (labels >= seen_count) | (labels == NO_CLASS)
            seen = alpha[~unseen], labels[~unseen]
            return {
                "segmentation": evidence.segmentation_loss(*seen),
                "divergence": options.divergence_weight
                * evidence.divergence_loss(*seen, alpha[unseen]),
                "binary": options.binary_weight
                * evidence.binary_loss(evidence.uncertainty(alpha), unseen),
            }

        train(estimator.to(device), losses, options, settings.seed, "calibration", job)
        u = _uncertainty(estimator, examples.features)
        predicted = classifier.labels[classifier.logits(examples.features).argmax(1).numpy()]
        reference = evidence.reference_level(u, predicted, seen_count)
        # If C never says "unseen", only the most uncertain seen level is left to refer to.
        return cls(
            options, seen_count, estimator, float(u.max()) if reference is None else reference
        )

    def scores(
        self, view: View, classifier: Classifier, logits: Tensor, class_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(V, classes) p', and (V,) uncertainty. Without an estimator that is 1 - max p."""
        p = pooled(
            classifier.probabilities(logits, classifier.labels >= 0, class_count), view.patches
        )
        if self.estimator is None:
            u = 1 - p.max(axis=1)
            eta = np.full_like(u, self.options.eta)
        else:
            u = pooled(_uncertainty(self.estimator, view.described), view.patches)
            of_scene = evidence.reference_level(u, p.argmax(axis=1), self.seen_count)
            use_scene = self.options.reference == "scene" and of_scene is not None
            eta = u - (of_scene if use_scene else self.reference)
        return evidence.calibrated(p, eta * (class_count > self.seen_count), self.seen_count), u

    def checkpoint(self) -> Checkpoint:
        facts = {
            "options": self.options.model_dump(mode="json"),
            "seen_count": self.seen_count,
            "reference": self.reference,
        }
        return Checkpoint(self.estimator.state_dict() if self.estimator else {}, facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, classifier: Classifier) -> "EvidentialCalibration":
        facts, estimator = checkpoint.facts, None
        if checkpoint.tensors:
            estimator = Head(len(classifier.mean), classifier.options, facts["seen_count"])
            estimator.load_state_dict(checkpoint.tensors)
            estimator.to(classifier.mean.device).eval()
        options = CalibrationSettings(**facts["options"])
        return cls(options, facts["seen_count"], estimator, facts["reference"])


def _uncertainty(estimator: Head, described: Described | np.ndarray) -> np.ndarray:
    return evidence.uncertainty(evidence.concentrations(estimator.logits(described))).numpy()
