"""The scenes, made ready for a model, and their labels under any clicks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from stages.model.prediction import NO_PREDICTION
from stages.model.taught_model import TaughtModel
from stages.report.scene_view import NONE, packed_labels
from stages.runtime.threads import threaded
from stages.studio.notebook import Base, Mark, Work
from stages.studio.scene import PreparedScene, Scene
from stages.teaching.learner import Decision
from stages.teaching.pieces import Pieces
from stages.teaching.suggestion import suggest


@dataclass(frozen=True)
class Prepared:
    model: TaughtModel
    """Without the studio's clicks."""
    base: Base
    scenes: list[PreparedScene]

    @classmethod
    def of(
        cls,
        model: TaughtModel,
        base: Base,
        scenes: Sequence[Scene],
        advance: Callable[[int], None],
    ) -> "Prepared":
        prepared = cls(model, base, [scene.prepared(model, advance) for scene in scenes])
        # Or the first click would wait for the forest to be compiled.
        mark = Mark(0, int(scenes[0].cells[0][0]), next(iter(model.card.names), "any"))
        trial = Labels(prepared, Work((mark,)).tidied()).model
        trial.decide(min(prepared.scenes[0].tiles, key=len))
        return prepared

    @cached_property
    def tiles(self) -> list[Pieces]:
        """Those of all the scenes."""
        return [tile for scene in self.scenes for tile in scene.tiles]

    @cached_property
    def firsts(self) -> np.ndarray:
        """The number of each scene's first tile."""
        return np.cumsum([0, *(len(scene.tiles) for scene in self.scenes)])

    def locate(self, marks: Sequence[Mark]) -> np.ndarray:
        """Return each mark's (K, 2) tile and piece. The tile is -1 for a point without a label."""
        numbers, rows = np.array([(m.scene, m.row) for m in marks], int).reshape(-1, 2).T
        places = np.zeros((len(marks), 2), int)
        for number in np.unique(numbers):
            is_own = numbers == number
            tiles, places[is_own, 1] = self.scenes[number].locate(rows[is_own])
            places[is_own, 0] = np.where(tiles < 0, -1, self.firsts[number] + tiles)
        return places


class Labels:
    """What one set of clicks makes of the scenes. Each is labelled when it is first asked for."""

    def __init__(self, prepared: Prepared, work: Work) -> None:
        self.prepared, self.work = prepared, work
        self._decided: dict[int, list[Decision]] = {}

    @cached_property
    def model(self) -> TaughtModel:
        prepared, marks = self.prepared, self.work.marks
        model = prepared.model.knowing(self.work.notes.names)
        label_of = cache(model.card.label_of)
        labels = np.array([label_of(mark.name) for mark in marks], int)
        return model.with_clicks(prepared.tiles, np.column_stack([prepared.locate(marks), labels]))

    def packed(self, scene: int) -> tuple[bytes, list[int]]:
        """Return the bytes of a scene's pieces, and how many points each class has in it."""
        decisions, tiles = self._decisions(scene), self.prepared.scenes[scene].tiles
        labels = np.vstack(
            [packed_labels(NO_PREDICTION[None]), *(packed_labels(d.records) for d in decisions)]
        )
        points = np.concatenate([[0], *(tile.points for tile in tiles)])
        counts = np.bincount(labels[:, 0], points, NONE)[: len(self.model.card.names)]
        return labels.tobytes(), counts.astype(int).tolist()

    def suggestion(self, scenes: Sequence[Scene], passed: Sequence[Mark]) -> Mark | None:
        """Return the point, of any scene, whose class it would help the most to know."""
        prepared, firsts = self.prepared.scenes, self.prepared.firsts
        places = self.prepared.locate([*self.work.marks, *passed]).tolist()
        covered = [(tile, piece) for tile, piece in places if tile >= 0]
        decisions = [own for number in range(len(prepared)) for own in self._decisions(number)]
        if not (found := suggest(self.prepared.tiles, decisions, covered)):
            return None
        number = int(np.searchsorted(firsts, found[0], side="right") - 1)
        piece = prepared[number].starts[found[0] - firsts[number]] + found[1]
        rows = np.flatnonzero(prepared[number].piece_of_row == piece)
        xyz = scenes[number].part.cloud.xyz[rows].astype(np.float64)
        return Mark(number, int(rows[np.linalg.norm(xyz - xyz.mean(axis=0), axis=1).argmin()]), "")

    def _decisions(self, scene: int) -> list[Decision]:
        if scene not in self._decided:
            self._decided[scene] = threaded(self.model.decide, self.prepared.scenes[scene].tiles)
        return self._decided[scene]
