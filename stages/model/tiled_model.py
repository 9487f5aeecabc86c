"""What all models of scenes share: they label a cloud tile by tile, and can be taught."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from stages.clouds.cloud import Cloud
from stages.config.dataset_file import ClassEntry
from stages.geometry.partition import SegmentedTile
from stages.geometry.scope import Scope
from stages.geometry.voxels import InputSpec, VoxelTile
from stages.model.card import ModelCard
from stages.model.clicked_cloud import ClickedCloud
from stages.model.misfit import as_fit
from stages.model.prediction import RECORD, CloudPrediction, blank_predictions
from stages.model.protocol import Advance, ModelOptions
from stages.runtime.allocator import release_freed_memory
from stages.runtime.cpus import tiles_at_once
from stages.runtime.device import torch_threads
from stages.runtime.threads import ahead
from stages.storage.checkpoint import Checkpoint
from stages.vision.viewer import Viewer

if TYPE_CHECKING:
    from stages.model.taught_model import TaughtModel

T = TypeVar("T")
R = TypeVar("R")
TILES_BETWEEN_RELEASES = 12


@dataclass(frozen=True)
class DecidedTile:
    tile: VoxelTile
    spec: InputSpec
    records: np.ndarray
    """(V,) PREDICTION"""
    segments: SegmentedTile | None = None
    """Its patches and regions, if the model has made any."""
    misfit: float | None = None


class TiledModel(ABC):
    card: ModelCard

    @abstractmethod
    def tiles(
        self, cloud: Cloud, finish: Callable[[DecidedTile], R], scope: Scope = Scope()
    ) -> Iterator[R]:
        """Check a cloud, and yield `finish` of each of its tiles, which may run in threads."""

    @property
    @abstractmethod
    def voxel_size(self) -> float: ...

    @property
    def trained(self) -> Collection[int]:
        """The classes that it has learnt from real points."""
        return ()

    @abstractmethod
    def with_options(self, options: ModelOptions) -> Self: ...

    @abstractmethod
    def with_classes(self, classes: Sequence[ClassEntry], viewer: Viewer) -> Self: ...

    @abstractmethod
    def checkpoint(self) -> Checkpoint: ...

    def suited_to(self, cloud: Cloud) -> Self:
        """Return a model that voxelises every cloud as it would this one, as clicks need."""
        return self

    def predict(
        self,
        cloud: Cloud,
        out: np.ndarray | None = None,
        advance: Advance | None = None,
        scope: Scope = Scope(),
    ) -> CloudPrediction:
        predictions = blank_predictions(len(cloud), out)
        records, misfits, voxel_size = predictions.view(RECORD), [], 0.0
        for decided in self.tiles(cloud, lambda own: replace(own, segments=None), scope):
            tile, own, voxel_size = (
                decided.tile,
                decided.records.view(RECORD),
                decided.spec.voxel_size,
            )
            if len(tile.rows) == len(cloud):
                own.take(tile.voxel_of_row, out=records, mode="clip")
            else:
                records[tile.rows] = own.take(tile.voxel_of_row)
            if decided.misfit is not None and len(tile.rows):
                misfits.append((decided.misfit, len(tile.rows)))
            if advance:
                advance(len(tile.rows))
        values, points = np.reshape(misfits, (-1, 2)).T
        fit = as_fit(float(values @ points / points.sum())) if misfits else None
        return CloudPrediction(predictions, fit, voxel_size or self.voxel_size)

    def teach(self, clicked: Iterable[ClickedCloud]) -> "TaughtModel":
        from stages.model.taught_model import TaughtModel  # It is one of these itself.

        return TaughtModel.of(self).teach(clicked)

    def shape_up(self, cloud: Cloud) -> None:
        return None


def side_by_side(work: Callable[[T], R], tiles: Sequence[T], is_shared: bool) -> Iterator[R]:
    """Yield `work` of each tile. If `is_shared`, several are worked on at once, on a CPU each."""
    threads = tiles_at_once() if is_shared and len(tiles) > 1 else 0

    def on_one_cpu(tile: T) -> R:
        with torch_threads(1):
            return work(tile)

    with torch_threads(1) if threads else nullcontext():
        for number, result in enumerate(ahead(on_one_cpu if threads else work, tiles, threads), 1):
            yield result
            if number % TILES_BETWEEN_RELEASES == 0:
                release_freed_memory()
