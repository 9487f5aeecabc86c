"""A fine-tuned segmenter as `predict` uses it, and as it is stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from scipy.special import entr

from stages.clouds.cloud import Cloud
from stages.clouds.frame import axis_name, axis_vector
from stages.clouds.source import CHUNK
from stages.config.dataset_file import ClassEntry
from stages.config.sections import EmbeddingSettings
from stages.few_shot.segmenter import Segmenter
from stages.geometry.scope import Scope
from stages.model.card import ModelCard
from stages.model.clicked_cloud import ClickedCloud
from stages.model.prediction import CloudPrediction, blank_predictions
from stages.model.protocol import Advance, ModelOptions
from stages.runtime.errors import InputError
from stages.runtime.progress import log
from stages.shapes.parts import Parts, find_category
from stages.shapes.sample import Sample
from stages.shapes.shape import normalised
from stages.storage.checkpoint import Checkpoint
from stages.storage.migrations import FORMAT_VERSION, migrated
from stages.vision.viewer import Viewer

MAX_POINTS = 20_000_000

NOT_OF_SCENES = "This model segments parts of shapes. Only scenes' models are taught."


@dataclass(frozen=True)
class PartModel:
    card: ModelCard
    segmenter: Segmenter
    resolutions: Sequence[float]
    """The multiples of the segmenter's voxels at which a shape is labelled."""
    category: str | None = None
    """Without one, the model guesses each shape's."""
    front: str = "+x"
    """The axis of its file that a shape faces."""

    @classmethod
    def of(
        cls,
        segmenter: Segmenter,
        resolutions: Sequence[float],
        dataset: str,
        setting: str,
        seed: int,
    ) -> "PartModel":
        """Return the model whose classes are the parts of the segmenter's known categories."""
        parts = segmenter.parts
        ids = tuple(label for name in segmenter.known_categories for label in parts.labels[name])
        card = ModelCard(
            dataset=dataset,
            setting=setting,
            seed=seed,
            names=tuple(parts.names[label] for label in ids),
            ids=ids,
            seen_count=len(ids),
            taken_ids=ids,
        )
        return cls(card, segmenter, resolutions)

    @property
    def voxel_size(self) -> None:
        return None

    def with_options(self, options: ModelOptions) -> "PartModel":
        options.refuse_sight()
        known = self.segmenter.known_categories
        category = find_category(options.category, known) if options.category else None
        return replace(self, category=category, front=axis_name(options.front or "+x"))

    def with_classes(self, classes: Sequence[ClassEntry], viewer: Viewer) -> "PartModel":
        raise InputError("--classes is for models of scenes, not of shapes.")

    def predict(
        self,
        cloud: Cloud,
        out: np.ndarray | None = None,
        advance: Advance | None = None,
        scope: Scope = Scope(),
    ) -> CloudPrediction:
        """Label a shape's points. It is scaled to fit, so any unit will do. The
        uncertainty is the entropy, as a share of the greatest."""
        if len(cloud) > MAX_POINTS:
            raise InputError(f"{cloud.name}: a shape may have {MAX_POINTS:,} points. Thin it.")
        predictions = blank_predictions(len(cloud), out)
        if not len(rows := np.flatnonzero(cloud.finite())):
            return CloudPrediction(predictions)
        xyz = normalised(cloud.xyz[rows] @ self._rotation(cloud))
        samples = Sample.at_each(xyz, self.segmenter.size.voxels, self.resolutions)
        logits, guesses = zip(*self.segmenter.logits(s.plain() for s in samples), strict=True)
        category = self.category or self.segmenter.likeliest_category(guesses)
        if not self.category and len(self.segmenter.known_categories) > 1:
            log.info("Taken for '%s'. If it is not, give --category.", category)
        first = self.card.ids.index(self.segmenter.parts.labels[category].start)
        for start in range(0, len(rows), CHUNK):
            piece = rows[start : start + CHUNK]
            blends = [sample.blend(xyz[start : start + CHUNK]) for sample in samples]
            probabilities = self.segmenter.of_points(logits, blends, category)
            predictions["label"][piece] = first + probabilities.argmax(axis=1)
            predictions["confidence"][piece] = probabilities.max(axis=1).clip(max=1)
            predictions["uncertainty"][piece] = entr(probabilities).sum(1) / np.log(
                max(probabilities.shape[1], 2)
            )
            if advance:
                advance(len(piece))
        return CloudPrediction(predictions)

    def teach(self, clicked: Iterable[ClickedCloud]) -> "PartModel":
        raise InputError(NOT_OF_SCENES)

    def shape_up(self, cloud: Cloud) -> list[float]:
        """Return z if an up axis was stated, and so turned to it, and else the training shapes' y.

        Otherwise it is y, as in the training shapes.
        """
        return axis_vector("+y" if "up" in cloud.frame.assumed else "+z").tolist()

    def _rotation(self, cloud: Cloud) -> np.ndarray:
        """Return the (3, 3) matrix that takes the cloud's rows to the training shapes' frame."""
        front = np.sign(axis_vector(self.front) @ cloud.frame.matrix)
        up = np.array(self.shape_up(cloud))
        if front @ up:
            raise InputError("--up and --front need two different axes.")
        return np.column_stack([front, up, np.cross(front, up)])

    def checkpoint(self) -> Checkpoint:
        facts = {
            "format_version": FORMAT_VERSION,
            "card": self.card.model_dump(),
            "embedding": self.segmenter.size.model_dump(mode="json"),
            "categories": self.segmenter.parts.categories,
            "resolutions": list(self.resolutions),
        }
        return Checkpoint(self.segmenter.state_dict(), facts)

    @classmethod
    def restore(cls, whole: Checkpoint, path: Path, device: torch.device) -> "PartModel":
        """Return the model in an exported file of any format version."""
        version = whole.facts["format_version"]
        card = ModelCard(**migrated("card", whole.facts["card"], version, path))
        whole = migrated("segmenter", whole, version, path)
        size, parts = (
            EmbeddingSettings(**whole.facts["embedding"]),
            Parts(whole.facts["categories"]),
        )
        segmenter = Segmenter(size, parts)
        segmenter.load_state_dict(whole.tensors)
        return cls(card, segmenter.to(device).eval(), whole.facts["resolutions"])
