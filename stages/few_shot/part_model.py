"""A fine-tuned segmenter as `predict` uses it, and as it is stored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from scipy.special import entr

from stages.artifacts.checkpoint import Checkpoint
from stages.artifacts.manifest import FORMAT_VERSION
from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK
from stages.config.settings import EmbeddingSettings
from stages.few_shot.segmenter import Segmenter
from stages.model.card import ModelCard
from stages.model.verdict import NO_VERDICT, VERDICT
from stages.runtime.errors import InputError
from stages.runtime.progress import log
from stages.shapes.parts import Parts, find_category
from stages.shapes.sample import Sample
from stages.shapes.shape import normalised

FILE_NAME = "model.e3dpc"
MAX_POINTS = 20_000_000
AXES = ("+x", "-x", "+y", "-y", "+z", "-z")


@dataclass(frozen=True)
class ShapeHints:
    """What a user may say of their shapes."""

    category: str | None = None
    up: str = "+y"
    front: str = "+x"

    @property
    def up_vector(self) -> list[float]:
        return self.rotation()[:, 1].tolist()

    def rotation(self) -> np.ndarray:
        """(3, 3) that takes rows of points to the training shapes' frame."""
        names = [name.strip().lower().rjust(2, "+") for name in (self.front, self.up)]
        if not set(names) <= set(AXES) or names[0][1] == names[1][1]:
            raise InputError(f"--up and --front need two different axes, from {', '.join(AXES)}.")
        front, up = (np.kron(np.eye(3), [[1], [-1]])[AXES.index(name)] for name in names)
        return np.column_stack([front, up, np.cross(front, up)])


@dataclass(frozen=True)
class PartModel:
    card: ModelCard
    segmenter: Segmenter
    hints: ShapeHints = field(default_factory=ShapeHints)

    @classmethod
    def of(cls, segmenter: Segmenter, dataset: str, setting: str, seed: int) -> "PartModel":
        """Its classes are the parts of the categories that it was fine-tuned on."""
        parts = segmenter.parts
        ids = [label for category in segmenter.known_categories for label in parts.labels[category]]
        card = ModelCard(
            dataset=dataset,
            setting=setting,
            seed=seed,
            names=[parts.names[label] for label in ids],
            ids=ids,
            seen_count=len(ids),
            taken_ids=ids,
        )
        return cls(card, segmenter)

    def with_hints(self, hints: ShapeHints) -> "PartModel":
        hints.rotation()
        known = self.segmenter.known_categories
        category = hints.category and find_category(hints.category, known)
        return PartModel(self.card, self.segmenter, ShapeHints(category, hints.up, hints.front))

    def label(
        self,
        cloud: Cloud,
        out: np.ndarray | None = None,
        advance: Callable[[int], None] = lambda points: None,
    ) -> np.ndarray:
        """(N,) of VERDICT. The uncertainty is the entropy, as a share of the greatest."""
        if len(cloud) > MAX_POINTS:
            raise InputError(f"A shape may have {MAX_POINTS:,} points. Thin it.")
        verdicts = np.empty(len(cloud), VERDICT) if out is None else out
        verdicts[:] = NO_VERDICT
        if not len(rows := np.flatnonzero(cloud.finite())):
            return verdicts
        xyz = normalised(cloud.xyz[rows] @ self.hints.rotation())
        sample = Sample.of(xyz, self.segmenter.size.voxels)
        ((logits, guesses),) = self.segmenter.describe([sample])
        category = self.hints.category or self.segmenter.categories[guesses.argmax()]
        if not self.hints.category and len(self.segmenter.known_categories) > 1:
            log.info("Taken for '%s'. If it is not, give --category.", category)
        by_voxel = self.segmenter.probabilities(logits, category)
        first = self.card.ids.index(self.segmenter.parts.labels[category].start)
        for start in range(0, len(rows), CHUNK):
            piece = rows[start : start + CHUNK]
            chances = sample.blend(xyz[start : start + CHUNK]).of(by_voxel)
            verdicts["label"][piece] = first + chances.argmax(axis=1)
            verdicts["confidence"][piece] = chances.max(axis=1).clip(max=1)
            verdicts["uncertainty"][piece] = entr(chances).sum(1) / np.log(max(chances.shape[1], 2))
            advance(len(piece))
        return verdicts

    def checkpoint(self) -> Checkpoint:
        facts = {
            "format_version": FORMAT_VERSION,
            "card": self.card.model_dump(),
            "embedding": self.segmenter.size.model_dump(mode="json"),
            "categories": self.segmenter.parts.categories,
        }
        return Checkpoint(self.segmenter.state_dict(), facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, device: torch.device) -> "PartModel":
        facts = checkpoint.facts
        segmenter = Segmenter(EmbeddingSettings(**facts["embedding"]), Parts(facts["categories"]))
        segmenter.load_state_dict(checkpoint.tensors)
        return cls(ModelCard(**facts["card"]), segmenter.to(device).eval())

    @classmethod
    def of_trial(cls, folder: Path, device: torch.device) -> "PartModel":
        return cls.restore(Checkpoint.load(folder / FILE_NAME), device)
