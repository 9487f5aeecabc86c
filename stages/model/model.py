"""The trained parts together: a cloud in, a verdict for each point out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from stages.artifacts.checkpoint import Checkpoint
from stages.artifacts.manifest import FORMAT_VERSION
from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import Cloud
from stages.config.settings import InferenceSettings
from stages.encoders.backbone import Backbone
from stages.geometry.voxels import Voxels, voxel_tiles
from stages.model.card import ModelCard
from stages.model.parts import load_checkpoint, load_examples
from stages.model.verdict import NO_VERDICT, VERDICT
from stages.runtime.allocator import release_freed_memory
from stages.runtime.device import pick_device
from stages.zero_shot.classifier import Classifier
from stages.zero_shot.evidential_calibration import EvidentialCalibration
from stages.zero_shot.examples import Examples
from stages.zero_shot.novelty_calibration import NoveltyCalibration
from stages.zero_shot.view import View

RECORD = np.dtype((np.void, VERDICT.itemsize))
PART_STAGES = {
    "encoder": "train-encoder",
    "classifier": "train-classifier",
    "calibration": "calibrate",
}


@dataclass(frozen=True)
class Model:
    card: ModelCard
    backbone: Backbone
    classifier: Classifier
    calibration: NoveltyCalibration | EvidentialCalibration
    examples: Examples
    """What the classifier learnt from. Teaching adds to them."""
    inference: InferenceSettings

    def label(
        self,
        cloud: Cloud,
        out: np.ndarray | None = None,
        advance: Callable[[int], None] = lambda points: None,
    ) -> np.ndarray:
        """(N,) of VERDICT."""
        verdicts = np.empty(len(cloud), VERDICT) if out is None else out
        # As plain bytes, NumPy copies a record at once instead of field by field.
        records = verdicts.view(RECORD)
        records[:] = NO_VERDICT.view(RECORD)
        for tile in voxel_tiles(cloud, self.backbone.spec, self.inference.tile_voxels):
            judged = self._judge(tile.voxels).view(RECORD)
            if len(tile.rows) == len(cloud):
                judged.take(tile.voxel_of_row, out=records, mode="clip")
            else:
                records[tile.rows] = judged.take(tile.voxel_of_row)
                release_freed_memory()
            advance(len(tile.rows))
        return verdicts

    def _judge(self, voxels: Voxels) -> np.ndarray:
        classifier, count, seen_count = self.classifier, len(self.card.names), self.card.seen_count
        view = View(self.backbone, voxels, self.calibration.options.segments)
        logits = classifier.logits(view.described)
        scores, uncertainty = self.calibration.scores(view, classifier, logits, count)
        verdicts = np.full(len(voxels), NO_VERDICT)
        verdicts["label"] = scores.argmax(axis=1)
        positive = scores.clip(1e-9)
        verdicts["confidence"] = positive.max(axis=1) / positive.sum(axis=1)
        verdicts["uncertainty"] = uncertainty
        plain = classifier.probabilities(logits, classifier.labels >= 0, count)
        seen, unseen = plain[:, :seen_count], plain[:, seen_count:]
        verdicts["best_seen"] = seen.argmax(axis=1)
        if unseen.size:
            verdicts["best_unseen"] = seen_count + unseen.argmax(axis=1)
            verdicts["margin"] = seen.max(axis=1) - unseen.max(axis=1)
        return verdicts

    def checkpoint(self) -> Checkpoint:
        parts = {
            "encoder": self.backbone.checkpoint(),
            "classifier": self.classifier.checkpoint(),
            "calibration": self.calibration.checkpoint(),
            "examples": Checkpoint(
                {k: torch.from_numpy(v) for k, v in self.examples.arrays().items()}, {}
            ),
        }
        tensors = {f"{part}.{k}": t for part in parts for k, t in parts[part].tensors.items()}
        facts = {
            "format_version": FORMAT_VERSION,
            "card": self.card.model_dump(),
            "inference": self.inference.model_dump(),
        }
        return Checkpoint(tensors, facts | {part: parts[part].facts for part in PART_STAGES})

    @classmethod
    def restore(cls, whole: Checkpoint, device: torch.device) -> "Model":
        return cls._assemble(
            ModelCard(**whole.facts["card"]),
            {part: Checkpoint(whole.under(part), whole.facts[part]) for part in PART_STAGES},
            Examples.of_arrays({name: t.numpy() for name, t in whole.under("examples").items()}),
            InferenceSettings(**whole.facts["inference"]),
            device,
        )

    @classmethod
    def of_workdir(cls, workdir: Workdir) -> "Model":
        return cls._assemble(
            ModelCard.load(workdir.require("calibrate")),
            {part: load_checkpoint(workdir, stage) for part, stage in PART_STAGES.items()},
            load_examples(workdir),
            workdir.settings.inference,
            pick_device(workdir.device),
        )

    @classmethod
    def _assemble(
        cls,
        card: ModelCard,
        parts: dict[str, Checkpoint],
        examples: Examples,
        inference: InferenceSettings,
        device: torch.device,
    ) -> "Model":
        classifier = Classifier.restore(parts["classifier"], device)
        calibration: NoveltyCalibration | EvidentialCalibration
        if parts["calibration"].facts["options"]["method"] == "novelty":
            calibration = NoveltyCalibration.restore(parts["calibration"])
        else:
            calibration = EvidentialCalibration.restore(parts["calibration"], classifier)
        backbone = Backbone.restore(parts["encoder"], device)
        return cls(card, backbone, classifier, calibration, examples, inference)
