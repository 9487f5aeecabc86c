"""Labelling a scan from the names of classes alone, by looking at pictures of it."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK
from stages.config.dataset_file import ClassEntry
from stages.config.sections import InferenceSettings
from stages.evidence.sight import Contenders, uses_library
from stages.geometry.channels import channel_ranges
from stages.geometry.partition import SegmentedTile, Surface
from stages.geometry.voxels import voxel_tiles
from stages.model.card import ModelCard
from stages.model.clicked_cloud import ClickedCloud
from stages.model.prediction import CloudPrediction, blank_predictions
from stages.model.protocol import Advance, ModelOptions
from stages.model.suitability import check_coordinates
from stages.runtime.errors import InputError
from stages.runtime.progress import log
from stages.storage.checkpoint import Checkpoint
from stages.storage.files import write_bytes
from stages.storage.migrations import FORMAT_VERSION
from stages.vision.looking import region_vectors
from stages.vision.places import recognise
from stages.vision.scenery import Scenery
from stages.vision.siglip import DEFAULT_VISION_MODEL, VisionModel

COARSEST_VOXEL = 0.5
"""Metres. A cloud that is too sparse even for these is probably in another unit."""
LEAST_POINTS = 1000


@dataclass(frozen=True)
class SightModel:
    card: ModelCard
    classes: tuple[ClassEntry, ...]
    vision: VisionModel
    inference: InferenceSettings
    views: Path | None = None
    """A folder for the pictures."""

    @classmethod
    def of(
        cls, classes: Sequence[ClassEntry], vision_model: str | None, device: torch.device
    ) -> "SightModel":
        if names := [entry.name for entry in classes if uses_library(entry)]:
            log.info("The library gives the places and sizes of: %s", ", ".join(names))
        vision = VisionModel(vision_model or DEFAULT_VISION_MODEL, device)
        return cls(ModelCard.of_classes(classes), tuple(classes), vision, InferenceSettings())

    def with_options(self, options: ModelOptions) -> "SightModel":
        inference = options.for_scenes(self.inference)
        return replace(
            self, inference=inference, views=Path(options.views) if options.views else None
        )

    def predict(
        self, cloud: Cloud, out: np.ndarray | None = None, advance: Advance | None = None
    ) -> CloudPrediction:
        check_coordinates(cloud, COARSEST_VOXEL)
        sample = cloud.take(slice(CHUNK))
        if len(sample := sample.take(sample.finite())) < LEAST_POINTS:
            raise InputError(f"{cloud.name} has under {LEAST_POINTS:,} points, too few to look at.")
        (place, spec), ranges = recognise(sample), channel_ranges(cloud)
        log.info("%s: taken for %s, with voxels of %g m", cloud.name, place, spec.voxel_size)
        contenders, numbers = Contenders.of(self.classes, place), count(1)
        words = self.vision.word_vectors(contenders.words)

        def show(image: np.ndarray) -> None:
            if self.views:
                name = f"{Path(cloud.name).name}.view-{next(numbers):03}.png"
                write_bytes(self.views / name, _png(image))

        predictions = blank_predictions(len(cloud), out)
        for tile in voxel_tiles(cloud, spec, self.inference.tile_voxels):
            surface = Surface.of(tile.voxels)
            segments = SegmentedTile(
                tile.voxels, spec.voxel_size, surface.graph, surface.partition()
            )
            scenery = Scenery.of(cloud, tile, spec, ranges, is_outdoors=place != "indoor")
            if (looks := region_vectors(segments, scenery, place, self.vision, show)) is not None:
                decided = self._decide(
                    contenders, contenders.probabilities(segments, looks @ words.T)
                )
                predictions[tile.rows] = decided[segments.partition.regions[tile.voxel_of_row]]
            if advance:
                advance(len(tile.rows))
        return CloudPrediction(predictions)

    def _decide(self, contenders: Contenders, probabilities: np.ndarray) -> np.ndarray:
        """Return (R,) PREDICTION records, from the contenders' (R, K) probabilities."""
        decided = blank_predictions(len(probabilities), None)
        decided["label"] = labels = contenders.labels[probabilities.argmax(axis=1)]
        own = (probabilities * (contenders.labels == labels[:, None])).sum(axis=1)
        decided["confidence"] = own.clip(0, 1)
        decided["uncertainty"] = probabilities[:, len(self.classes) :].sum(axis=1).clip(0, 1)
        return decided

    def teach(self, clicked: Iterable[ClickedCloud]) -> "SightModel":
        raise InputError("Only a trained model can be taught, and this one has only names.")

    def shape_up(self, cloud: Cloud) -> None:
        return None

    def checkpoint(self) -> Checkpoint:
        facts = {
            "format_version": FORMAT_VERSION,
            "card": self.card.model_dump(),
            "classes": [entry.model_dump(mode="json") for entry in self.classes],
            "vision_model": self.vision.name,
        }
        return Checkpoint({}, facts)

    @classmethod
    def restore(cls, whole: Checkpoint, path: Path, device: torch.device) -> "SightModel":
        classes = [ClassEntry(**entry) for entry in whole.facts["classes"]]
        return cls.of(classes, whole.facts["vision_model"], device)


def _png(image: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(np.round(255 * image).astype(np.uint8)).save(file, "png")
    return file.getvalue()
