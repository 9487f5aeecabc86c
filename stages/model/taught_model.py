"""A model with clicks. The model under it stays as it was, and its labels are the draft."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from stages.clouds.cloud import Cloud
from stages.config.dataset_file import ClassEntry
from stages.geometry.partition import SegmentedTile, Surface
from stages.geometry.scope import Scope
from stages.model.card import ModelCard
from stages.model.clicked_cloud import ClickedCloud
from stages.model.protocol import ModelOptions
from stages.model.tiled_model import DecidedTile, TiledModel
from stages.storage.checkpoint import Checkpoint
from stages.teaching.learner import Decision, Learner, undecided
from stages.teaching.lessons import Lessons
from stages.teaching.pieces import Pieces
from stages.vision.viewer import Viewer

R = TypeVar("R")


@dataclass(frozen=True)
class PiecedTile:
    """A tile that is ready for any clicks."""

    pieces: Pieces
    rows: np.ndarray
    """(N,) the cloud's points that it owns."""
    piece_of_row: np.ndarray
    """(N,)"""


@dataclass(frozen=True)
class TaughtModel(TiledModel):
    card: ModelCard
    base: TiledModel
    lessons: Lessons | None = None
    _learners: dict[bytes, Learner] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, model: TiledModel) -> "TaughtModel":
        """Return a model as one that takes clicks, beside any that it has."""
        return model if isinstance(model, TaughtModel) else cls(model.card, model)

    @property
    def voxel_size(self) -> float:
        return self.base.voxel_size

    @property
    def trained(self) -> Collection[int]:
        return self.base.trained

    def with_options(self, options: ModelOptions) -> "TaughtModel":
        return replace(self, base=self.base.with_options(options))

    def with_classes(self, classes: Sequence[ClassEntry], viewer: Viewer) -> "TaughtModel":
        base = self.base.with_classes(classes, viewer)
        return replace(self, card=self.card.with_sight(classes), base=base)

    def suited_to(self, cloud: Cloud) -> "TaughtModel":
        return replace(self, base=self.base.suited_to(cloud))

    def tiles(
        self, cloud: Cloud, finish: Callable[[DecidedTile], R], scope: Scope = Scope()
    ) -> Iterator[R]:
        def taught(draft: DecidedTile) -> R:
            pieces, piece_of_voxel = self._cut(draft)
            return finish(replace(draft, records=self.decide(pieces).records[piece_of_voxel]))

        return self.base.tiles(cloud, taught, scope)

    def prepare(self, cloud: Cloud, scope: Scope = Scope()) -> Iterator[PiecedTile]:
        """Do the slow half of labelling a cloud, which no click changes."""

        def pieced(draft: DecidedTile) -> PiecedTile:
            pieces, piece_of_voxel = self._cut(draft)
            return PiecedTile(pieces, draft.tile.rows, piece_of_voxel[draft.tile.voxel_of_row])

        return self.base.tiles(cloud, pieced, scope)

    def decide(self, pieces: Pieces) -> Decision:
        """Do the quick half."""
        if not self.lessons:
            return undecided(pieces)
        is_known = self.lessons.is_known & pieces.is_known
        learner = Learner(self.lessons, is_known, self.trained)
        return self._learners.setdefault(is_known.tobytes(), learner).decide(pieces)

    def teach(self, clicked: Iterable[ClickedCloud]) -> "TaughtModel":
        model, lessons, count = self, list[tuple[Lessons, np.ndarray]](), 0
        for one in clicked:
            model = model.suited_to(one.cloud).knowing(click.name for click in one.clicks)
            labels = np.array([model.card.label_of(click.name) for click in one.clicks])
            turns = np.array([click.turn for click in one.clicks])
            rows, wanted = one.rows(model.voxel_size), np.zeros(len(one.cloud), bool)
            wanted[rows] = True
            for tile in model.prepare(one.cloud, Scope(wanted, one.anchor)):
                is_own, order = np.isin(rows, tile.rows), np.argsort(tile.rows, kind="stable")
                if is_own.any():
                    places = order[np.searchsorted(tile.rows, rows[is_own], sorter=order)]
                    pieces = tile.piece_of_row[places]
                    own = Lessons.of(tile.pieces, pieces, labels[is_own], one.is_repeat)
                    lessons.append((own, turns[is_own]))
            count += len(one.clicks) * (not one.is_repeat)
        return model._with_lessons(lessons, count)

    def with_clicks(self, tiles: Sequence[Pieces], clicks: ArrayLike) -> "TaughtModel":
        """Return a model that has also learnt from clicks on tiles that are prepared already.

        The (K, 3) clicks come oldest first. Each is a tile, a piece and a label, and one whose
        tile is -1 is only counted.
        """
        numbers, pieces, labels = np.reshape(clicks, (-1, 3)).T
        lessons = []
        for number in np.unique(numbers[numbers >= 0]):
            turns = np.flatnonzero(numbers == number)
            lessons.append((Lessons.of(tiles[number], pieces[turns], labels[turns]), turns))
        return self._with_lessons(lessons, len(numbers))

    def knowing(self, names: Iterable[str]) -> "TaughtModel":
        """Return a model whose card has these classes."""
        card = self.card
        for name in dict.fromkeys(names):
            card = card.with_class(name)
        return replace(self, card=card)

    def _with_lessons(
        self, lessons: Sequence[tuple[Lessons, np.ndarray]], clicks: int
    ) -> "TaughtModel":
        """Return a model that has also learnt from that many clicks. Each tile's lessons come with
        their clicks' (K,) turns, since copies of a scan share pieces, on which the newest holds."""
        if not lessons:
            return self
        parts, turns = zip(*lessons, strict=True)
        new = Lessons.joined(parts)
        new = replace(new, clicks=new.clicks[np.argsort(np.concatenate(turns), kind="stable")])
        card = self.card.model_copy(update={"clicks": self.card.clicks + clicks})
        joined = Lessons.joined([self.lessons, new]) if self.lessons else new
        return replace(self, card=card, lessons=joined)

    def _cut(self, draft: DecidedTile) -> tuple[Pieces, np.ndarray]:
        """Return a tile's pieces, and the (V,) piece of each voxel."""
        if not (segments := draft.segments):
            voxels = draft.tile.voxels.with_neighbours()
            surface = Surface.of(voxels)
            segments = SegmentedTile(
                voxels, draft.spec.voxel_size, surface.graph, surface.partition()
            )
        records = draft.records.copy()
        labels = [*map(self.card.label_of, self.base.card.names), -1]
        records["label"] = np.array(labels)[records["label"]]
        points = np.bincount(draft.tile.voxel_of_row, minlength=len(records))
        return Pieces.of(segments, draft.spec, records, points)

    def checkpoint(self) -> Checkpoint:
        base = self.base.checkpoint()
        if not self.lessons:
            return base
        own = {f"lessons.{name}": t for name, t in self.lessons.checkpoint().tensors.items()}
        cards = {"card": self.card.model_dump(), "base_card": base.facts["card"]}
        return Checkpoint(base.tensors | own, base.facts | cards)

    @classmethod
    def restore(cls, whole: Checkpoint, base: TiledModel) -> "TaughtModel":
        lessons = Lessons.restore(Checkpoint(whole.under("lessons"), {}))
        return cls(ModelCard(**whole.facts["card"]), base, lessons)
