"""The model that has had no training. It labels a scan from the names of classes alone, by looking
at pictures of it. With no names it labels nothing, and is where teaching from nothing starts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK
from stages.config.dataset_file import ClassEntry
from stages.config.library import Place, completed, log_library_use
from stages.config.sections import InferenceSettings
from stages.evidence.sight import Contenders
from stages.evidence.things import is_from_above, is_thing
from stages.geometry.scope import Scope
from stages.geometry.voxels import InputSpec, VoxelTile, tile_makers
from stages.model.card import ModelCard
from stages.model.prediction import blank_predictions
from stages.model.protocol import NEEDS_VISION, ModelOptions
from stages.model.suitability import check_coordinates, warn_of_missing_channels
from stages.model.tiled_model import DecidedTile, TiledModel, side_by_side
from stages.model.whole_objects import label_whole_things
from stages.runtime.errors import InputError
from stages.runtime.progress import log
from stages.storage.checkpoint import Checkpoint
from stages.storage.migrations import FORMAT_VERSION, migrated
from stages.vision.places import recognise
from stages.vision.siglip import VisionModel
from stages.vision.viewer import Viewer

R = TypeVar("R")
COARSEST_VOXEL = 0.5
"""Metres. A cloud that is too sparse even for these is probably in another unit."""
LEAST_POINTS, LEAST_CLICKED_POINTS = 1000, 100


@dataclass(frozen=True)
class SightModel(TiledModel):
    card: ModelCard
    classes: tuple[ClassEntry, ...]
    viewer: Viewer
    inference: InferenceSettings = field(default_factory=InferenceSettings)
    scene: tuple[Place, InputSpec] | None = None
    """The kind of place and its voxels, once clicks depend on them. Else each cloud's own."""

    @classmethod
    def of(cls, classes: Sequence[ClassEntry], viewer: Viewer) -> "SightModel":
        log_library_use(classes)
        return cls(ModelCard.of_classes(classes), tuple(classes), viewer)

    @property
    def voxel_size(self) -> float:
        return self.scene[1].voxel_size if self.scene else COARSEST_VOXEL

    def with_options(self, options: ModelOptions) -> "SightModel":
        if not self.classes:
            options.refuse_sight()
            return replace(self, inference=options.for_scenes(self.inference))
        if not options.vision:
            raise InputError(NEEDS_VISION)
        inference, viewer = options.for_scenes(self.inference), options.for_viewer(self.viewer)
        return replace(self, inference=inference, viewer=viewer)

    def with_classes(self, classes: Sequence[ClassEntry], viewer: Viewer) -> "SightModel":
        added = [entry for entry in classes if self.card.label_of(entry.name) is None]
        log_library_use(added)
        card, viewer = self.card.with_sight(added), self.viewer if self.classes else viewer
        return replace(self, card=card, classes=(*self.classes, *added), viewer=viewer)

    def suited_to(self, cloud: Cloud) -> "SightModel":
        if self.scene:
            return self
        place, spec = _recognised(cloud, LEAST_POINTS if self.classes else LEAST_CLICKED_POINTS)
        return replace(self, scene=(place, replace(spec, relief=place != "indoor")))

    def tiles(
        self, cloud: Cloud, finish: Callable[[DecidedTile], R], scope: Scope = Scope()
    ) -> Iterator[R]:
        if self.scene:
            check_coordinates(cloud, self.voxel_size)
            warn_of_missing_channels(cloud, self.scene[1])
        place, spec = self.scene or _recognised(cloud, LEAST_POINTS)
        contenders = Contenders.of(self.classes, place)
        described = enumerate(completed(entry).description for entry in self.classes)
        things = {label: own for label, own in described if is_thing(own)}
        viewer = self.viewer.of_cloud(cloud, spec, place) if self.classes else None

        def work(voxelise: Callable[[], VoxelTile]) -> R:
            tile = voxelise()
            decided = blank_predictions(len(tile.voxels), None)
            if viewer and (looks := viewer.look(tile)):
                probabilities = contenders.probabilities(looks, self.viewer.model)
                decided = self._decide(contenders, probabilities)[looks.tile.partition.regions]
                if is_from_above(looks.tile):  # Its pictures show small things with too few pixels.
                    label_whole_things(decided, looks.tile, things)
            return finish(DecidedTile(tile, spec, decided))

        makers = list(tile_makers(cloud, spec, self.inference.tile_voxels, scope))
        return side_by_side(work, makers, is_shared=not viewer)

    def _decide(self, contenders: Contenders, probabilities: np.ndarray) -> np.ndarray:
        """Return (R,) PREDICTION records, from the contenders' (R, K) probabilities."""
        decided = blank_predictions(len(probabilities), None)
        decided["label"] = labels = contenders.labels[probabilities.argmax(axis=1)]
        own = (probabilities * (contenders.labels == labels[:, None])).sum(axis=1)
        decided["confidence"] = own.clip(0, 1)
        decided["uncertainty"] = probabilities[:, len(self.classes) :].sum(axis=1).clip(0, 1)
        return decided

    def checkpoint(self) -> Checkpoint:
        facts = {
            "format_version": FORMAT_VERSION,
            "card": self.card.model_dump(),
            "classes": [entry.model_dump(mode="json") for entry in self.classes],
            "vision_model": self.viewer.model.name,
        }
        if self.scene:
            facts |= {"place": self.scene[0], "spec": asdict(self.scene[1])}
        return Checkpoint({}, facts)

    @classmethod
    def restore(cls, whole: Checkpoint, path: Path, device: torch.device) -> "SightModel":
        facts, scene = whole.facts, None
        classes = tuple(ClassEntry(**entry) for entry in facts["classes"])
        if spec := facts.get("spec"):
            scene = facts["place"], InputSpec(**spec | {"channels": tuple(spec["channels"])})
        card = ModelCard(**migrated("card", facts["card"], facts["format_version"], path))
        return cls(card, classes, Viewer(VisionModel(facts["vision_model"], device)), scene=scene)


def _recognised(cloud: Cloud, least_points: int) -> tuple[Place, InputSpec]:
    check_coordinates(cloud, COARSEST_VOXEL)
    if cloud.take(slice(CHUNK)).finite().sum() < least_points:
        raise InputError(f"{cloud.name} has under {least_points:,} points, too few to look at.")
    place, spec = recognise(cloud)
    log.info("%s: taken for %s, with voxels of %g m", cloud.name, place, spec.voxel_size)
    return place, spec
