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
from stages.teaching.lessons import Lessons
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


class Labels:
    """What one set of clicks makes of the scenes. Each is labelled when it is first asked for."""

    def __init__(self, prepared: Prepared, work: Work) -> None:
        self.prepared, self.work = prepared, work
        self._decided: dict[int, list[Decision]] = {}

    @cached_property
    def model(self) -> TaughtModel:
        model, lessons = self.prepared.model.knowing(self.work.notes.names), []
        label_of = cache(model.card.label_of)
        for number, scene in enumerate(self.prepared.scenes):
            own = [mark for mark in self.work.marks if mark.scene == number]
            tiles, pieces = scene.locate([mark.row for mark in own])
            labels = np.array([label_of(mark.name) for mark in own])
            for tile in np.unique(tiles[tiles >= 0]):
                rows = tiles == tile
                lessons.append(Lessons.of(scene.tiles[tile], pieces[rows], labels[rows]))
        return model.with_lessons(lessons, len(self.work.marks))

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
        prepared, covered = self.prepared.scenes, list[tuple[int, int]]()
        firsts = np.cumsum([0, *(len(scene.tiles) for scene in prepared)])
        for number, scene in enumerate(prepared):
            tiles, pieces = scene.locate(
                [m.row for m in (*self.work.marks, *passed) if m.scene == number]
            )
            covered += zip((firsts[number] + tiles)[tiles >= 0], pieces[tiles >= 0], strict=True)
        decisions = [own for number in range(len(prepared)) for own in self._decisions(number)]
        if not (
            found := suggest([t for scene in prepared for t in scene.tiles], decisions, covered)
        ):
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
