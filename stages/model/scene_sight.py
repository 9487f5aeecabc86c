"""What sight adds to a trained model: evidence for its classes, and classes named on the spot."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from stages.clouds.cloud import Cloud
from stages.config.dataset_file import ClassEntry
from stages.evidence.sight import Contenders
from stages.evidence.source import Observation
from stages.geometry.voxels import InputSpec
from stages.model.card import ModelCard
from stages.model.protocol import ModelOptions
from stages.runtime.errors import InputError
from stages.storage.checkpoint import Checkpoint
from stages.vision.siglip import VisionModel
from stages.vision.viewer import CloudViewer, Looks, Viewer
from stages.zero_shot.classifier import ClassifierOutputs
from stages.zero_shot.sight_fusion import SightFusion

SAME_MODEL = 0.99
"""Two copies of a vision model give a word vectors with at least this cosine."""


@dataclass(frozen=True)
class SceneSight:
    viewer: Viewer
    fusion: SightFusion | None = None
    """How a model that was trained under `--vision` weighs what it sees."""
    named: tuple[ClassEntry, ...] = ()
    """The classes that `--classes` has added."""

    @property
    def has_a_say(self) -> bool:
        """Whether sight changes any label. If not, the vision model is never loaded."""
        return bool(self.named or (self.fusion and self.fusion.sight.trust))

    def with_options(self, options: ModelOptions) -> "SceneSight":
        if not self.has_a_say:
            return self
        viewer = options.for_viewer(self.viewer)
        if self.fusion:
            own, other = self.fusion.sight.words[0], viewer.model.word_vectors([self.fusion.prompt])
            if own.shape != other[0].shape or own @ other[0] < SAME_MODEL:
                raise InputError(
                    f"{viewer.model.name} is not the vision model of this model's training. "
                    f"Give --vision-model a copy of what {self.viewer.model.name} then held."
                )
        return replace(self, viewer=viewer)

    def viewer_of(self, cloud: Cloud, spec: InputSpec) -> CloudViewer | None:
        return self.viewer.of_cloud(cloud, spec) if self.has_a_say else None

    def rescored(
        self,
        scores: np.ndarray,
        looks: Looks,
        observation: Observation,
        outputs: ClassifierOutputs,
        card: ModelCard,
    ) -> np.ndarray:
        """Return (V, classes) scores, from those without sight, none of which is negative."""
        if fusion := self.fusion:
            unseen = card.seen_count + np.arange(len(fusion.descriptions))
            scores = fusion.rescored(scores, looks, observation, outputs.lack_examples(unseen))
        return self._with_named(scores, looks, card) if self.named else scores

    def _with_named(self, scores: np.ndarray, looks: Looks, card: ModelCard) -> np.ndarray:
        """Give a named class the regions in which it beats all of the model and the library."""
        named = {card.names.index(entry.name): entry for entry in self.named}
        regions = looks.tile.partition.regions
        asked = [named.get(label) or ClassEntry(name=name) for label, name in enumerate(card.names)]
        contenders = Contenders.of(asked, looks.place)
        is_named = np.isin(np.arange(len(contenders.classes)), list(named))
        probabilities = contenders.probabilities(looks, self.viewer.model)
        best = probabilities.argmax(axis=1)
        second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
        rows = np.flatnonzero(is_named[best][regions])
        odds = (first / second.clip(1e-6))[regions[rows]]
        scores[rows, best[regions[rows]]] += odds * scores[rows].sum(axis=1)
        return scores

    def checkpoint(self) -> Checkpoint:
        fusion = self.fusion.checkpoint() if self.fusion else Checkpoint({}, {})
        facts = {
            "vision_model": self.viewer.model.name,
            "fusion": fusion.facts,
            "named": [entry.model_dump(mode="json") for entry in self.named],
        }
        return Checkpoint(fusion.tensors, facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, device: torch.device) -> "SceneSight":
        facts = checkpoint.facts
        fusion = Checkpoint(checkpoint.tensors, facts["fusion"])
        return cls(
            Viewer(VisionModel(facts["vision_model"], device)),
            SightFusion.restore(fusion) if fusion.facts else None,
            tuple(ClassEntry(**entry) for entry in facts["named"]),
        )
