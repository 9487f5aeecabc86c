"""What the studio keeps on disk as it goes: the clicks, and its notes on them."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Annotated

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field

from stages.config.dataset_file import ClassName
from stages.model.clicked_cloud import ClickedCloud
from stages.model.clicks_file import ListedClicks, clicks_csv, parse_clicks
from stages.runtime.errors import InputError, reading
from stages.runtime.progress import log
from stages.storage.files import write_bytes, write_json
from stages.studio.scene import Scene

NOTES_FILE = "notes.json"


@dataclass(frozen=True)
class Mark:
    """A click, as the point that it is on."""

    scene: int
    row: int
    name: str


@dataclass(frozen=True)
class Base:
    """What the clicks lie over, beside the starting model. A change prepares the scenes again."""

    network: str | None = None
    guessed: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """The user's classes up to the last that is guessed, which settle the guesses' labels."""


class Notes(BaseModel):
    """What the clicks file cannot say."""

    model_config = ConfigDict(frozen=True)

    names: tuple[ClassName, ...] = ()
    """The user's classes in the order of their first use, so that each keeps its id."""
    guessed: tuple[ClassName, ...] = ()
    network: Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")] | None = None
    """The fingerprint of a network that was trained on earlier clicks."""


@dataclass(frozen=True)
class Work:
    """All that the user has done, and one step of the history."""

    marks: tuple[Mark, ...] = ()
    notes: Notes = field(default_factory=Notes)

    @cached_property
    def base(self) -> Base:
        notes = self.notes
        return Base(notes.network, notes.guessed, _up_to_last(notes.names, notes.guessed))

    def noting(self, **notes: object) -> "Work":
        return replace(self, notes=self.notes.model_copy(update=notes))

    def naming(self, name: str) -> "Work":
        return self.noting(names=tuple(dict.fromkeys([*self.notes.names, name])))

    def tidied(self) -> "Work":
        """Return the work with a name for each click and guess, and no unused ones at the end.

        An unused name before a used one stays, or the later classes would get other ids.
        """
        used = dict.fromkeys([*self.notes.guessed, *(mark.name for mark in self.marks)])
        return self.noting(names=_up_to_last([*dict.fromkeys([*self.notes.names, *used])], used))

    def over(self, base: Base) -> "Work":
        """Return the same clicks over an earlier base."""
        names = (*base.names, *self.notes.names)
        return self.noting(network=base.network, guessed=base.guessed, names=names).tidied()


def _up_to_last(names: Sequence[str], wanted: Container[str]) -> tuple[str, ...]:
    ends = [place for place, name in enumerate(names, 1) if name in wanted]
    return tuple(names[: max(ends, default=0)])


class Notebook:
    def __init__(self, path: Path, out: Path, scenes: Sequence[Scene]) -> None:
        self.path, self.notes_path, self._scenes = path, out / NOTES_FILE, scenes
        self._notes = Notes()
        self._content, self._is_ours = self._on_disk(), True
        self._lines: dict[tuple[int, int], tuple[str, list[float]]] = {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second studio from the clicks and from the folder."""
        with ExitStack() as stack:
            for path in (self.notes_path, self.path):
                path.parent.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(FileLock(path.with_name(f".{path.name}.lock"), timeout=0))
                except Timeout as error:
                    raise InputError(
                        f"Another studio is using {path}. Close it, or give another --out."
                    ) from error
            yield

    def read(self, voxel_size: float) -> Work:
        marks: tuple[Mark, ...] = ()
        if self._content.strip() not in (b"", clicks_csv([]).strip()):
            marks = self._marks(parse_clicks(self.path), voxel_size)
            self._is_ours = self._csv(marks) == self._content
        if self.notes_path.exists():
            with reading(self.notes_path, "the studio's notes", "Remove it."):
                self._notes = Notes.model_validate_json(self.notes_path.read_bytes())
        return Work(marks, self._notes).tidied()

    def write(self, work: Work) -> None:
        if self._on_disk() != self._content:
            raise InputError(
                f"Another program has changed {self.path}. Start the studio again to read it."
            )
        if not self._is_ours:  # It may have remarks or columns of the user's own.
            copies = (self.path.with_name(f"{self.path.name}.{n}.bak") for n in count(1))
            write_bytes(copy := next(path for path in copies if not path.exists()), self._content)
            log.info("%s is rewritten as clicks are made. The original is %s", self.path, copy)
            self._is_ours = True
        if work.notes != self._notes:
            write_json(self.notes_path, work.notes.model_dump())
            self._notes = work.notes
        content = self._csv(work.marks)
        write_bytes(self.path, content)
        self._content = content

    def _on_disk(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""

    def _csv(self, marks: Sequence[Mark]) -> bytes:
        folder = self.path.parent.resolve()
        for number, row in {(mark.scene, mark.row) for mark in marks} - self._lines.keys():
            scene = self._scenes[number]
            cloud, path = scene.part.cloud, scene.path_of(row)
            file = Path(os.path.relpath(path.parent.resolve() / path.name, folder)).as_posix()
            file = f"./{file}" if file[0].isspace() else file
            xyz = cloud.xyz[row] @ np.linalg.inv(cloud.frame.matrix)
            self._lines[number, row] = file, xyz.tolist()
        return clicks_csv((*self._lines[mark.scene, mark.row], mark.name) for mark in marks)

    def _marks(self, listed: ListedClicks, voxel_size: float) -> tuple[Mark, ...]:
        scene_of = {
            path.resolve(): number
            for number, scene in enumerate(self._scenes)
            for path in scene.part.files
        }
        numbers = {path: scene_of.get(path.resolve()) for path in {p for p, _ in listed.rows}}
        if foreign := sorted(path for path, number in numbers.items() if number is None):
            raise InputError(
                f"{self.path} has clicks on {foreign[0]}, which is not among the files. "
                "Give that file too, or keep these clicks apart with another --out."
            )
        found = dict[int, Mark]()
        for number, scene in enumerate(self._scenes):
            cloud, paths = scene.part.cloud, [p for p in numbers if numbers[p] == number]
            if clicks := listed.on(paths, cloud):
                rows = ClickedCloud(cloud, clicks).rows(voxel_size).tolist()
                found |= {
                    c.turn: Mark(number, r, c.name) for c, r in zip(clicks, rows, strict=True)
                }
        return tuple(found[click.turn] for _, click in listed.rows)
