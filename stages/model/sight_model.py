"""Labelling a scan from the names of classes alone, by looking at pictures of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK
from stages.config.dataset_file import ClassEntry
from stages.config.library import completed, log_library_use
from stages.config.sections import InferenceSettings
from stages.evidence.sight import Contenders
from stages.evidence.things import is_from_above, is_thing, whole_things
from stages.geometry.partition import SegmentedTile
from stages.geometry.scope import Scope
from stages.geometry.voxels import voxel_tiles
from stages.model.card import ModelCard
from stages.model.clicked_cloud import ClickedCloud
from stages.model.prediction import CloudPrediction, blank_predictions
from stages.model.protocol import NEEDS_VISION, Advance, ModelOptions
from stages.model.suitability import check_coordinates
from stages.runtime.errors import InputError
from stages.runtime.progress import log
from stages.storage.checkpoint import Checkpoint
from stages.storage.migrations import FORMAT_VERSION
from stages.vision.places import recognise
from stages.vision.siglip import VisionModel
from stages.vision.viewer import Viewer

COARSEST_VOXEL = 0.5
"""Metres. A cloud that is too sparse even for these is probably in another unit."""
LEAST_POINTS = 1000
UNSEEN_SUPPORT = 0.8
"""What a thing of the right size counts for if sight took it for something else."""


@dataclass(frozen=True)
class SightModel:
    card: ModelCard
    classes: tuple[ClassEntry, ...]
    viewer: Viewer
    inference: InferenceSettings = field(default_factory=InferenceSettings)

    @classmethod
    def of(cls, classes: Sequence[ClassEntry], viewer: Viewer) -> "SightModel":
        log_library_use(classes)
        return cls(ModelCard.of_classes(classes), tuple(classes), viewer)

    @property
    def voxel_size(self) -> float:
        return COARSEST_VOXEL

    def with_options(self, options: ModelOptions) -> "SightModel":
        if not options.vision:
            raise InputError(NEEDS_VISION)
        inference, viewer = options.for_scenes(self.inference), options.for_viewer(self.viewer)
        return replace(self, inference=inference, viewer=viewer)

    def with_classes(self, classes: Sequence[ClassEntry], viewer: Viewer) -> "SightModel":
        added = [entry for entry in classes if self.card.label_of(entry.name) is None]
        log_library_use(added)
        return replace(self, card=self.card.with_sight(added), classes=(*self.classes, *added))

    def predict(
        self,
        cloud: Cloud,
        out: np.ndarray | None = None,
        advance: Advance | None = None,
        scope: Scope = Scope(),
    ) -> CloudPrediction:
        check_coordinates(cloud, COARSEST_VOXEL)
        if cloud.take(slice(CHUNK)).finite().sum() < LEAST_POINTS:
            raise InputError(f"{cloud.name} has under {LEAST_POINTS:,} points, too few to look at.")
        place, spec = recognise(cloud)
        log.info("%s: taken for %s, with voxels of %g m", cloud.name, place, spec.voxel_size)
        contenders = Contenders.of(self.classes, place)
        viewer = self.viewer.of_cloud(cloud, spec, place)
        predictions = blank_predictions(len(cloud), out)
        for tile in voxel_tiles(cloud, spec, self.inference.tile_voxels, scope):
            if looks := viewer.look(tile):
                probabilities = contenders.probabilities(looks, self.viewer.model)
                decided = self._decide(contenders, probabilities)[looks.tile.partition.regions]
                if is_from_above(looks.tile):
                    self._find_things(decided, looks.tile)
                predictions[tile.rows] = decided[tile.voxel_of_row]
            if advance:
                advance(len(tile.rows))
        return CloudPrediction(predictions, voxel_size=spec.voxel_size)

    def _decide(self, contenders: Contenders, probabilities: np.ndarray) -> np.ndarray:
        """Return (R,) PREDICTION records, from the contenders' (R, K) probabilities."""
        decided = blank_predictions(len(probabilities), None)
        decided["label"] = labels = contenders.labels[probabilities.argmax(axis=1)]
        own = (probabilities * (contenders.labels == labels[:, None])).sum(axis=1)
        decided["confidence"] = own.clip(0, 1)
        decided["uncertainty"] = probabilities[:, len(self.classes) :].sum(axis=1).clip(0, 1)
        return decided

    def _find_things(self, decided: np.ndarray, tile: SegmentedTile) -> None:
        """Find small things by their size, in the (V,) records of a scan from above. Pictures of
        one show them with too few pixels."""
        best = np.zeros(len(decided), np.float32)
        for label, entry in enumerate(self.classes):
            if is_thing(description := completed(entry).description):
                is_own = decided["label"] == label
                found = whole_things(tile, description, is_own, np.where(is_own, 1, UNSEEN_SUPPORT))
                decided["label"][found.is_false] = -1
                rows = found.fit > best
                decided["label"][rows], decided["thing"][rows] = label, found.marks[rows]
                decided["confidence"][rows] = best[rows] = found.fit[rows]

    def teach(self, clicked: Iterable[ClickedCloud]) -> "SightModel":
        raise InputError("Only a trained model can be taught, and this one has only names.")

    def shape_up(self, cloud: Cloud) -> None:
        return None

    def checkpoint(self) -> Checkpoint:
        facts = {
            "format_version": FORMAT_VERSION,
            "card": self.card.model_dump(),
            "classes": [entry.model_dump(mode="json") for entry in self.classes],
            "vision_model": self.viewer.model.name,
        }
        return Checkpoint({}, facts)

    @classmethod
    def restore(cls, whole: Checkpoint, path: Path, device: torch.device) -> "SightModel":
        classes = [ClassEntry(**entry) for entry in whole.facts["classes"]]
        return cls.of(classes, Viewer(VisionModel(whole.facts["vision_model"], device)))
