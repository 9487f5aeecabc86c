"""The state of a studio: the work and its history, and the slow jobs that follow from it.

The server's threads edit the work, which is on disk before they answer. The main thread does the
slow jobs, so that a signal stops them.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from threading import Event, Lock, RLock
from typing import Any

from stages.config.dataset_file import class_name
from stages.model.card import ModelCard
from stages.model.clicked_cloud import MAX_CLICKS
from stages.outputs.colors import class_colors
from stages.runtime.allocator import release_freed_memory
from stages.runtime.errors import InputError, PipelineError
from stages.studio.bases import Bases
from stages.studio.labeller import Labels, Prepared
from stages.studio.notebook import Base, Mark, Notebook, Work
from stages.studio.results import Results
from stages.studio.scene import Scene

TRAINING = "Training a network, which takes minutes"


class Session:
    def __init__(
        self, bases: Bases, scenes: Sequence[Scene], notebook: Notebook, results: Results
    ) -> None:
        self.scenes, self.results, self.clicks_path = scenes, results, notebook.path
        self._bases, self._notebook = bases, notebook
        self._work = notebook.read(bases.start.voxel_size)
        with self._blamed_on_notes():
            if self._work.base.network and not bases.is_from_nothing:
                raise InputError(f"{results.out} was started with no --model.")
            self._card(self._work)
        self._past, self._future, self._passed = list[Work](), list[Work](), list[Mark]()
        self.prepared: Prepared | None = None
        self._labels: Labels | None = None
        self._revision = self._generation = 0
        self._job: dict[str, Any] | None = {"title": "Preparing", "done": 0}
        self._wanted = deque[tuple[str, Callable[[Labels, int], None]]]()
        self._saved, self._problem = -1, ""
        self._editing, self._labelling, self._has_job = RLock(), Lock(), Event()

    def state(self) -> dict[str, Any]:
        """Return all that the page shows, apart from the points, the labels and the clicks."""
        with self._editing:
            work, card = self._work, self._card(self._work)
            clicks = Counter(mark.name.casefold() for mark in work.marks)
            colors = class_colors(card.names, card.seen_count).tolist()
            classes = [
                {
                    "name": name,
                    "color": colors[label],
                    "clicks": clicks[name.casefold()],
                    "isOwn": label >= len(self._bases.card(work.base).names),
                    "isGuessed": name in work.base.guessed,
                    "isSeen": label < card.seen_count,
                }
                for label, name in enumerate(card.names)
            ]
            return {
                "revision": self._revision,
                "generation": self._generation,
                "isReady": self._is_ready,
                "classes": classes,
                "canUndo": bool(self._past or work.marks or work.notes.network),
                "canTrain": self._bases.is_from_nothing,
                "isTraining": self._is_training,
                "canRedo": bool(self._future),
                "job": self._job,
                "problem": self._problem,
                "files": [str(path) for path in self.results.written],
                "isSaved": self._saved == self._revision,
            }

    def marks(self, scene: int) -> list[dict[str, Any]]:
        with self._editing:
            work, label_of = self._work, cache(self._card(self._work).label_of)
        own = [mark for mark in work.marks if mark.scene == scene]
        return [self._place(mark) | {"label": label_of(mark.name)} for mark in own]

    def labels(self, scene: int) -> tuple[bytes, dict[str, Any]]:
        """Return a scene's packed labels, and what they belong to."""
        with self._labelling:
            labels, facts = self._current()
            packed, counts = labels.packed(scene)
        return packed, facts | {"counts": counts}

    def suggest(self) -> dict[str, Any]:
        """Return the next place to click. One that was not clicked does not come again."""
        with self._labelling:
            if not (mark := self._current()[0].suggestion(self.scenes, self._passed)):
                raise InputError("Nothing is left in doubt.")
            self._passed.append(mark)
        return self._place(mark)

    def click(self, scene: int, rows: Sequence[int], name: str) -> None:
        with self._editing:
            name, rows = self._spelling(name), list(dict.fromkeys(rows))
            new = tuple(Mark(scene, row, name) for row in rows)
            self._edit(replace(self._work, marks=self._without(scene, rows) + new).naming(name))

    def erase(self, scene: int, rows: Sequence[int]) -> None:
        with self._editing:
            self._edit(replace(self._work, marks=self._without(scene, rows)))

    def forget(self, name: str) -> None:
        """Take away a class's clicks and its guess."""
        with self._editing:
            work, key = self._work, name.casefold()
            names, guessed = (
                tuple(own for own in listed if own.casefold() != key)
                for listed in (work.notes.names, work.notes.guessed)
            )
            marks = tuple(mark for mark in work.marks if mark.name.casefold() != key)
            self._edit(replace(work, marks=marks).noting(names=names, guessed=guessed))

    def rename(self, name: str, new: str) -> None:
        """Give a class another name. If a class has that already, the two become one."""
        with self._editing:
            self._refuse_while_training("rename a class")
            work, key = self._work, name.casefold()
            if self._bases.card(work.base).label_of(name) is not None or name in work.base.guessed:
                raise InputError(f"The model knows '{name}' by that name, so it cannot change.")
            new = class_name(new) if new.casefold() == key else self._spelling(new)
            marks = tuple(
                replace(m, name=new) if m.name.casefold() == key else m for m in work.marks
            )
            names = dict.fromkeys(new if own.casefold() == key else own for own in work.notes.names)
            self._edit(replace(work, marks=marks).noting(names=tuple(names)))

    def guess(self, name: str) -> None:
        with self._editing:
            self._refuse_while_training("guess a class")
            name, work = self._spelling(name), self._work
            if (card := self._bases.card(work.base)).label_of(name) in range(card.seen_count):
                raise InputError(f"The model was trained on '{name}', and finds it already.")
            guessed = tuple(dict.fromkeys([*work.notes.guessed, name]))
            self._edit(work.noting(guessed=guessed).naming(name))

    def undo(self) -> None:
        with self._editing:
            work = self._work
            if self._past:
                before = self._past[-1]
            elif work.notes.network:  # Of an earlier sitting, this goes first, and then each click.
                before = work.noting(network=None)
            else:
                before = replace(work, marks=work.marks[:-1]).tidied()
            if self._past or before != work:
                self._step_to(before)
                self._past, self._future = self._past[:-1], [*self._future, work]

    def redo(self) -> None:
        with self._editing:
            if self._future:
                work = self._work
                self._step_to(self._future[-1])
                self._past, self._future = [*self._past, work], self._future[:-1]

    def _step_to(self, work: Work) -> None:
        if work.notes != self._work.notes:
            self._refuse_while_training("undo or redo a change of the classes")
        self._adopt(work)

    def save(self, with_objects: bool) -> None:
        def job(labels: Labels, revision: int) -> None:
            self.results.write(labels.model, with_objects)
            self._saved = revision

        self._ask_for("Saving", job)

    def train(self) -> None:
        def job(labels: Labels, revision: int) -> None:
            network = self._bases.trained_on(labels.model)
            with self._editing:
                self._edit(self._work.noting(network=network, guessed=()))

        if not self._bases.is_from_nothing:
            raise InputError("Only a studio without --model trains a network.")
        self._ask_for(TRAINING, job)

    @property
    def _is_training(self) -> bool:
        return (job := self._job) is not None and job["title"] == TRAINING

    def _refuse_while_training(self, action: str) -> None:
        """The network will bring back the names that it started with, and replace the guesses."""
        if self._is_training:
            raise InputError(f"You cannot {action} while a network is being trained.")

    def _ask_for(self, title: str, job: Callable[[Labels, int], None]) -> None:
        with self._editing:
            if not self._card(self._work).names:
                raise InputError("There is no class yet. Add one, and click it.")
            self._wanted.append((title, job))
            self._job, self._problem = self._job or {"title": title, "done": None}, ""
            self._has_job.set()

    def run_jobs(self) -> None:
        """Do the slow jobs as they come up, for ever."""
        while True:
            self.catch_up()
            self._has_job.wait(0.5)
            self._has_job.clear()

    def catch_up(self) -> None:
        """Do the jobs that are due. An error ends the studio only before any labels exist."""
        while True:
            with self._editing:
                if self._is_ready and not self._wanted:
                    self._job = None
                    return
                base, current = self._work.base, self._current() if self._is_ready else None
            try:
                if current:
                    title, job = self._wanted.popleft()
                    self._job = {"title": title, "done": None}
                    job(current[0], current[1]["revision"])
                else:
                    self._prepare(base)
            except (PipelineError, OSError) as error:
                # At the start there is nothing to go back to, and the files stay as they are.
                if not self.prepared:
                    with self._blamed_on_notes():
                        raise
                with self._editing:
                    self._problem = str(error)
                    if not current:
                        self._adopt(self._work.over(self.prepared.base))
                        if self._past[-1:] == [self._work]:  # The failed step is not one to undo.
                            self._past = self._past[:-1]

    @contextmanager
    def _blamed_on_notes(self) -> Iterator[None]:
        """Say how to open a studio whose guesses or network cannot be had."""
        try:
            yield
        except InputError as error:
            if self._work.base == Base():
                raise
            raise InputError(
                f"{error} To go on with the clicks alone, remove {self._notebook.notes_path}."
            ) from error

    @property
    def _is_ready(self) -> bool:
        return self.prepared is not None and self.prepared.base == self._work.base

    def _prepare(self, base: Base) -> None:
        total = sum(len(cell) for scene in self.scenes for cell in scene.cells)
        job: dict[str, Any] = {
            "title": "Looking at the scan" if base.guessed else "Preparing",
            "done": 0,
        }
        self._job = job

        def advance(points: int) -> None:
            job["done"] = min(job["done"] + points / total, 1)

        prepared = Prepared.of(self._bases.model(base), base, self.scenes, advance)
        with self._editing:
            self.prepared, self._generation = prepared, self._generation + 1
        release_freed_memory()

    def _current(self) -> tuple[Labels, dict[str, Any]]:
        with self._editing:
            if not (self.prepared and self._is_ready):
                raise InputError("The scan is still being prepared.")
            labels = self._labels
            if not labels or labels.prepared is not self.prepared or labels.work is not self._work:
                self._labels = labels = Labels(self.prepared, self._work)
            return labels, {"revision": self._revision, "generation": self._generation}

    def _card(self, work: Work) -> ModelCard:
        return self._bases.card(work.base, work.notes.names)

    def _spelling(self, name: str) -> str:
        card, name = self._card(self._work), class_name(name)
        return name if (label := card.label_of(name)) is None else card.names[label]

    def _without(self, scene: int, rows: Sequence[int]) -> tuple[Mark, ...]:
        gone = set(rows)
        return tuple(m for m in self._work.marks if m.scene != scene or m.row not in gone)

    def _place(self, mark: Mark) -> dict[str, Any]:
        scene = self.scenes[mark.scene]
        xyz = (scene.part.cloud.xyz[mark.row] - scene.origin).round(4).tolist()
        return {"scene": mark.scene, "row": mark.row, "xyz": xyz}

    def _edit(self, work: Work) -> None:
        if len(work.marks) > MAX_CLICKS:
            raise InputError(f"That would be more than the limit of {MAX_CLICKS:,} clicks.")
        if work != (before := self._work):
            self._card(work)
            self._adopt(work)
            self._past, self._future, self._problem = [*self._past, before], [], ""

    def _adopt(self, work: Work) -> None:
        self._notebook.write(work)
        self._work, self._revision = work, self._revision + 1
        if not self._is_ready:
            self._job = self._job or {"title": "Preparing", "done": 0}
            self._has_job.set()
