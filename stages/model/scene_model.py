"""The model of scenes. It labels a tile in two steps: prepare, which is slow, and decide."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TypeVar

import numpy as np
import torch

from stages.clouds.cloud import Cloud
from stages.config.dataset_file import ClassEntry
from stages.config.description import Description
from stages.config.library import completed, log_library_use
from stages.config.sections import InferenceSettings
from stages.encoders.backbone import Backbone
from stages.encoders.encoded_tile import EncodedTile, encode_tile
from stages.evidence.examples import Examples
from stages.evidence.novelty import normal_scores
from stages.evidence.source import observe
from stages.evidence.things import is_thing
from stages.geometry.scope import Scope
from stages.geometry.voxels import Voxels, VoxelTile, tile_makers
from stages.model.card import ModelCard
from stages.model.misfit import FitTest, is_suspect
from stages.model.prediction import blank_predictions
from stages.model.profile import Profile
from stages.model.protocol import NEEDS_VISION, ModelOptions
from stages.model.scene_sight import SceneSight
from stages.model.suitability import check_cloud
from stages.model.tiled_model import DecidedTile, TiledModel, side_by_side
from stages.model.whole_objects import with_whole_things
from stages.runtime.errors import InputError
from stages.runtime.progress import log
from stages.storage.checkpoint import Checkpoint
from stages.storage.migrations import FORMAT_VERSION, Kind, migrated
from stages.vision.viewer import Looks, Viewer
from stages.zero_shot.calibration.protocol import Calibration
from stages.zero_shot.catalog import CALIBRATIONS
from stages.zero_shot.classifier import Classifier
from stages.zero_shot.novelty_calibration import NoveltyCalibration

R = TypeVar("R")
TESTED_TILES = 3
NETWORKS: tuple[Kind, ...] = ("encoder", "classifier", "calibration")


@dataclass(frozen=True)
class PreparedTile:
    """All that a tile's labels need apart from the classifier."""

    encoded: EncodedTile
    novelty: np.ndarray
    """(V,)"""
    looks: Looks | None = None


@dataclass(frozen=True)
class SceneModel(TiledModel):
    card: ModelCard
    backbone: Backbone
    classifier: Classifier
    calibration: Calibration
    examples: Examples
    """What the classifier learnt from."""
    inference: InferenceSettings
    sight: SceneSight | None = None

    @property
    def voxel_size(self) -> float:
        return self.backbone.spec.voxel_size

    @property
    def trained(self) -> list[int]:
        real = self.classifier.labels[~self.classifier.synthetic]
        return np.union1d(real[real >= 0], np.arange(self.card.seen_count)).tolist()

    def with_options(self, options: ModelOptions) -> "SceneModel":
        inference, sight = options.for_scenes(self.inference), self.sight
        if sight and not inference.vision:
            if sight.named:
                raise InputError(NEEDS_VISION)
            sight = None
        if not sight:
            options.refuse_sight()
        return replace(self, inference=inference, sight=sight and sight.with_options(options))

    def with_classes(self, classes: Sequence[ClassEntry], viewer: Viewer) -> "SceneModel":
        """Return a model that also finds these classes, by sight alone. It uses the viewer unless
        it has one."""
        if not self.backbone.spec.geometry:
            raise InputError("--classes needs a model that was trained with encoder.geometry.")
        card, sight = self.card.with_sight(classes), self.sight or SceneSight(viewer)
        named = {entry.name: entry for entry in sight.named}
        for entry in classes:
            if (label := card.label_of(entry.name)) is not None and label >= card.seen_count:
                named[card.names[label]] = entry.model_copy(update={"name": card.names[label]})
            else:
                log.info("The model was trained on '%s', and finds it as before.", entry.name)
        log_library_use(named.values())
        inference = self.inference.model_copy(update={"vision": True})
        sight = replace(sight, named=tuple(named.values()))
        return replace(self, card=card, inference=inference, sight=sight)

    def tiles(
        self, cloud: Cloud, finish: Callable[[DecidedTile], R], scope: Scope = Scope()
    ) -> Iterator[R]:
        def decided(tile: VoxelTile, prepared: PreparedTile, misfit: float | None) -> R:
            segments = prepared.encoded.segments if self.calibration.options.segments else None
            records = self.decide(prepared)
            return finish(DecidedTile(tile, self.backbone.spec, records, segments, misfit))

        return self.prepared_tiles(cloud, decided, scope)

    def prepared_tiles(
        self,
        cloud: Cloud,
        finish: Callable[[VoxelTile, PreparedTile, float | None], R],
        scope: Scope = Scope(),
    ) -> Iterator[R]:
        """Check a cloud, and yield `finish` of each tile, its preparation and its misfit."""
        check_cloud(cloud, self.backbone)
        test, spec, unchecked = self._fit_test, self.backbone.spec, Lock()
        viewer = self.sight.viewer_of(cloud, spec) if self.sight else None

        def work(voxelise: Callable[[], VoxelTile]) -> R:
            tile = voxelise()
            prepared, misfit = self.prepare(tile.voxels), None
            if test:
                misfit = test.misfit(tile.voxels, self.calibration.mean_novelty(prepared.novelty))
                is_tested = is_suspect(tile, misfit) and voxelise in tested
                # The first to come checks the whole cloud, and the others go on meanwhile.
                if is_tested and unchecked.acquire(blocking=False):
                    test.refuse_misfit(cloud)
            looks = viewer.look(tile) if viewer else None
            return finish(tile, replace(prepared, looks=looks), misfit)

        makers = list(tile_makers(cloud, spec, self.inference.tile_voxels, scope))
        tested = makers[:TESTED_TILES]  # A wrong frame shows in any tile.
        # The vision model and the paper's encoders keep every CPU busy with a single tile.
        return side_by_side(work, makers, not viewer and self.backbone.encoder.sees_whole_tiles)

    @cached_property
    def _fit_test(self) -> FitTest | None:
        """The test of a cloud's fit, if the examples hold the encoder's geometric inputs."""
        examples, spec = self.examples, self.backbone.spec
        inputs = examples.features[:, self.backbone.learnt_size :]
        if not (spec.geometry and inputs.size):
            return None
        real = ~examples.synthetic
        return FitTest(
            spec,
            Profile.of(inputs[real], examples.shares[real]),
            lambda voxels: self.calibration.mean_novelty(self.prepare(voxels).novelty),
        )

    def prepare(self, voxels: Voxels) -> PreparedTile:
        """Extract a tile's features, partition it, and measure its novelty."""
        encoded = encode_tile(self.backbone, voxels, self.calibration.options.segments)
        return PreparedTile(encoded, self.calibration.novelty(encoded))

    def decide(self, tile: PreparedTile) -> np.ndarray:
        """Weigh the evidence, and return the tile's (V,) PREDICTION records."""
        outputs = self.classifier.outputs(tile.encoded.features, len(self.card.names))
        scores, uncertainty = self.calibration.scores(tile.encoded, tile.novelty, outputs)
        if self.sight and tile.looks:
            observation = replace(observe(tile.encoded), novelty=normal_scores(uncertainty))
            scores = self.sight.rescored(
                _positive(scores), tile.looks, observation, outputs, self.card
            )
        predictions = blank_predictions(len(scores), None)
        if self._things:
            novelty = normal_scores(uncertainty)
            scores, predictions["thing"] = with_whole_things(
                scores, tile.encoded.segments, self._things, novelty, self.card.seen_count
            )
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

    @cached_property
    def _things(self) -> dict[int, Description]:
        """The classes that are labelled as whole objects, with what is known of their sizes."""
        calibration, seen_count = self.calibration, self.card.seen_count
        if not (isinstance(calibration, NoveltyCalibration) and calibration.options.segments):
            return {}
        described = dict(enumerate(calibration.knowledge.descriptions, seen_count))
        for entry in self.sight.named if self.sight else ():
            described[self.card.names.index(entry.name)] = completed(entry).description
        return {label: own for label, own in described.items() if is_thing(own)}

    def checkpoint(self) -> Checkpoint:
        parts = {
            "encoder": self.backbone.checkpoint(),
            "classifier": self.classifier.checkpoint(),
            "calibration": self.calibration.checkpoint(),
            "examples": Checkpoint.of_arrays(self.examples.arrays(), {}),
        }
        if self.sight:
            parts["sight"] = self.sight.checkpoint()
        tensors = {f"{part}.{k}": t for part in parts for k, t in parts[part].tensors.items()}
        facts = {
            "format_version": FORMAT_VERSION,
            "card": self.card.model_dump(),
            "inference": self.inference.model_dump(),
        }
        return Checkpoint(
            tensors, facts | {name: part.facts for name, part in parts.items() if part.facts}
        )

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
        model = cls.assemble(card, parts, examples, InferenceSettings(**facts["inference"]), device)
        sight = None
        if "sight" in facts:
            sight = SceneSight.restore(Checkpoint(whole.under("sight"), facts["sight"]), device)
        return replace(model, sight=sight)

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


def _positive(scores: np.ndarray) -> np.ndarray:
    """Return (V, classes) scores without the negative ones that the paper's calibration leaves."""
    return scores - scores.min(axis=1, keepdims=True).clip(max=0)
