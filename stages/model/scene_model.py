"""The model of scenes. It labels a tile in two steps: prepare, which is slow, and decide."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from stages.clouds.cloud import Cloud
from stages.config.settings import InferenceSettings
from stages.encoders.backbone import Backbone
from stages.encoders.encoded_tile import EncodedTile, encode_tile
from stages.evidence.clicks import ClickedCloud, patch_sample
from stages.evidence.examples import Examples
from stages.geometry.voxels import Voxels, VoxelTile, voxel_tiles
from stages.model.card import ModelCard
from stages.model.prediction import RECORD, CloudPrediction, blank_predictions
from stages.model.protocol import Advance, ModelOptions
from stages.model.suitability import check_cloud
from stages.model.teaching import with_clicks
from stages.runtime.allocator import release_freed_memory
from stages.runtime.errors import InputError, naming
from stages.storage.checkpoint import Checkpoint
from stages.storage.migrations import FORMAT_VERSION, Kind, migrated
from stages.zero_shot.calibration.protocol import Calibration
from stages.zero_shot.catalog import CALIBRATIONS
from stages.zero_shot.classifier import Classifier

NETWORKS: tuple[Kind, ...] = ("encoder", "classifier", "calibration")


@dataclass(frozen=True)
class PreparedTile:
    """All that a tile's labels need apart from the classifier. Teaching leaves it valid."""

    encoded: EncodedTile
    novelty: np.ndarray
    """(V,)"""


@dataclass(frozen=True)
class SceneModel:
    card: ModelCard
    backbone: Backbone
    classifier: Classifier
    calibration: Calibration
    examples: Examples
    """What the classifier learnt from. Teaching adds to them."""
    inference: InferenceSettings

    def with_options(self, options: ModelOptions) -> "SceneModel":
        if options.category or options.front:
            raise InputError("--category and --front are for models of shapes, not of scenes.")
        if options.tile_voxels is None:
            return self
        inference = InferenceSettings.parse({"tile_voxels": options.tile_voxels}, "Options")
        return replace(self, inference=inference)

    def predict(
        self, cloud: Cloud, out: np.ndarray | None = None, advance: Advance | None = None
    ) -> CloudPrediction:
        predictions = blank_predictions(len(cloud), out)
        records = predictions.view(RECORD)
        for tile in self.tiles(cloud):
            decided = self.decide(self.prepare(tile.voxels)).view(RECORD)
            if len(tile.rows) == len(cloud):
                decided.take(tile.voxel_of_row, out=records, mode="clip")
            else:
                records[tile.rows] = decided.take(tile.voxel_of_row)
                release_freed_memory()
            if advance:
                advance(len(tile.rows))
        return CloudPrediction(predictions)

    def tiles(self, cloud: Cloud, wanted: np.ndarray | None = None) -> Iterator[VoxelTile]:
        """Check a cloud, and yield its tiles, or only those that own one of the `wanted` rows."""
        check_cloud(cloud, self.backbone)
        with naming(cloud.name):
            yield from voxel_tiles(cloud, self.backbone.spec, self.inference.tile_voxels, wanted)

    def prepare(self, voxels: Voxels) -> PreparedTile:
        """Extract a tile's features, partition it, and measure its novelty."""
        encoded = encode_tile(self.backbone, voxels, self.calibration.options.segments)
        return PreparedTile(encoded, self.calibration.novelty(encoded))

    def decide(self, tile: PreparedTile) -> np.ndarray:
        """Weigh the evidence, and return the tile's (V,) PREDICTION records."""
        outputs = self.classifier.outputs(tile.encoded.features, len(self.card.names))
        scores, uncertainty = self.calibration.scores(tile.encoded, tile.novelty, outputs)
        predictions = blank_predictions(len(scores), None)
        predictions["label"] = scores.argmax(axis=1)
        positive = scores.clip(1e-9)
        predictions["confidence"] = positive.max(axis=1) / positive.sum(axis=1)
        predictions["uncertainty"] = uncertainty
        seen, unseen = np.hsplit(outputs.probabilities(), [self.card.seen_count])
        predictions["best_seen"] = seen.argmax(axis=1)
        if unseen.size:
            predictions["best_unseen"] = self.card.seen_count + unseen.argmax(axis=1)
            predictions["margin"] = seen.max(axis=1) - unseen.max(axis=1)
        return predictions

    def teach(self, clicked: Iterable[ClickedCloud]) -> "SceneModel":
        """Return a model whose classifier is retrained on all its examples, old and new."""
        rng = np.random.default_rng([self.card.seed, self.card.clicks])
        samples = [sample for one in clicked for sample in self._patch_samples(one, rng)]
        card, examples = with_clicks(self.card, self.examples, samples)
        old = self.classifier
        classifier = Classifier.fit(
            examples, old.options, card.seen_count, card.seed, old.mean.device, old.standardises
        )
        return replace(self, card=card, classifier=classifier, examples=examples)

    def _patch_samples(
        self, clicked: ClickedCloud, rng: np.random.Generator
    ) -> Iterator[tuple[str, np.ndarray]]:
        rows = clicked.rows(self.backbone.spec.voxel_size)
        for tile in self.tiles(clicked.cloud, rows):
            encoded = encode_tile(self.backbone, tile.voxels)
            for row, click in zip(rows, clicked.clicks, strict=True):
                for voxel in tile.voxel_of_row[tile.rows == row]:
                    yield click.name, patch_sample(encoded, voxel, rng)

    def shape_up(self, cloud: Cloud) -> None:
        return None

    def checkpoint(self) -> Checkpoint:
        parts = {
            "encoder": self.backbone.checkpoint(),
            "classifier": self.classifier.checkpoint(),
            "calibration": self.calibration.checkpoint(),
            "examples": Checkpoint.of_arrays(self.examples.arrays(), {}),
        }
        tensors = {f"{part}.{k}": t for part in parts for k, t in parts[part].tensors.items()}
        facts = {
            "format_version": FORMAT_VERSION,
            "card": self.card.model_dump(),
            "inference": self.inference.model_dump(),
        }
        return Checkpoint(tensors, facts | {part: parts[part].facts for part in NETWORKS})

    @classmethod
    def restore(cls, whole: Checkpoint, path: Path, device: torch.device) -> "SceneModel":
        """Return the model in an exported file of any format version."""
        facts, version = whole.facts, whole.facts["format_version"]
        card = ModelCard(**migrated("card", facts["card"], version, path))
        parts = {
            part: migrated(part, Checkpoint(whole.under(part), facts[part]), version, path)
            for part in NETWORKS
        }
        examples = Examples.of_arrays(Checkpoint(whole.under("examples"), {}).arrays())
        return cls.assemble(card, parts, examples, InferenceSettings(**facts["inference"]), device)

    @classmethod
    def assemble(
        cls,
        card: ModelCard,
        parts: Mapping[Kind, Checkpoint],
        examples: Examples,
        inference: InferenceSettings,
        device: torch.device,
    ) -> "SceneModel":
        """Return the model whose NETWORKS are in these checkpoints."""
        classifier = Classifier.restore(parts["classifier"], device)
        method = CALIBRATIONS[parts["calibration"].facts["options"]["method"]]
        calibration = method.restore(parts["calibration"], classifier)
        backbone = Backbone.restore(parts["encoder"], device)
        return cls(card, backbone, classifier, calibration, examples, inference)
