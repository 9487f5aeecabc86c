"""Naming the columns of a file that does not name them: as its user says, or by convention."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stages.clouds.fields import CHANNEL_FIELDS, find_field, is_whole
from stages.runtime.errors import InputError
from stages.runtime.progress import log

SAMPLED_ROWS, LEAST_ROWS = 20_000, 50
FAR = 10_000
LEAST_FULL_COLOR = 16
"""A column that stays below this holds return numbers, flags or labels."""


class UnnamedColumnsError(InputError):
    """A file cannot be read until its columns are named."""

    def __init__(self, path: Path, cause: str, example: Sequence[str]) -> None:
        super().__init__(path, cause, example)  # So that a worker process can send it back.
        self.path, self.cause, self.example = path, cause, example

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}. {how_to_name(self.example)}"


@dataclass(frozen=True)
class Columns:
    """The names that a user has given to a file's columns, if any."""

    names: tuple[str, ...] = ()
    last_is_optional: bool = False
    """Whether the last name is that of labels which the file may lack."""

    def check(self) -> None:
        """Refuse names that could fit no file."""
        listed = ",".join(self.names)
        if repeated := {name for name in self.names if self.names.count(name) > 1} - {"_"}:
            raise InputError(f"The columns {listed} name '{min(repeated)}' twice.")
        if self.names and not all(find_field(self.names, axis) for axis in "xyz"):
            raise InputError(f"The columns {listed} must include x, y and z.")

    @property
    def widths(self) -> tuple[int, ...]:
        """The numbers of columns that a file may have."""
        count = len(self.names)
        return (count, count - 1) if self.last_is_optional else (count,)

    def fitted(self, path: Path, width: int) -> list[str]:
        """Return a name for each of a file's columns. `_` leaves one with its number."""
        if width not in self.widths:
            raise InputError(
                f"{path} has {width} columns, but {len(self.names)} are named: "
                f"{','.join(self.names)}. Give each column one name, or _ if it needs none."
            )
        return numbered(["" if name == "_" else name for name in self.names[:width]])


def numbered(names: Sequence[str]) -> list[str]:
    """Return names in which an empty one has become `field_<position>`."""
    return [name or f"field_{place}" for place, name in enumerate(names, 1)]


def how_to_name(example: Sequence[str]) -> str:
    """Return the sentence that tells a user how to name columns."""
    return (
        f"Name the columns in order, as in --columns {','.join(example)} "
        "(in a dataset file, with the key 'columns')."
    )


def example_names(start: Sequence[str], width: int) -> list[str]:
    """Return `width` names for a message, of which the first are `start`."""
    return [*start, *"_" * width][:width]


def conventional_names(path: Path, columns: Sequence[np.ndarray]) -> list[str]:
    """Return the names of columns in a usual layout, and refuse those that could be several.

    Columns that are plainly neither intensity nor colour keep their numbers.
    """
    width = len(columns)
    sample = [column[:: len(column) // SAMPLED_ROWS + 1] for column in columns]
    sample = [
        values[~np.isnan(values)] if values.dtype.kind == "f" else values for values in sample
    ]
    if width > 3 and (_is_point_number(sample, len(columns[0])) or _is_time(sample)):
        raise UnnamedColumnsError(
            path,
            "its first column looks like a point number or a time, not x, and no header says "
            "whether easting (x) or northing (y) comes next",
            example_names(["id", *"xyz"], width),
        )
    names = ["x", "y", "z", *[""] * (width - 3)]
    start = _color_start(path, sample)
    if start:
        names[start : start + 3] = CHANNEL_FIELDS["color"]
    if (width == 4 or (start == 4 and width == 7)) and sample[3].dtype.kind in "iuf":
        names[3] = "intensity"
    if unused := [str(place) for place, name in enumerate(names, 1) if not name]:
        log.warning(
            "%s has no header, so %s kept but not used as input. %s",
            path,
            f"column {unused[0]} is" if len(unused) == 1 else f"columns {', '.join(unused)} are",
            how_to_name([name or "_" for name in names]),
        )
    return numbered(names)


def _is_time(sample: list[np.ndarray]) -> bool:
    """Return whether the first column never falls, and is not that of a cloud sorted by x.

    On a map, x and y are both far from zero, and z is not.
    """
    if any(part.dtype.kind not in "iuf" or len(part) < LEAST_ROWS for part in sample[:3]):
        return False
    x, y, z = (abs(part.astype(float)).min() > FAR for part in sample[:3])
    steps = np.diff(sample[0].astype(float))
    return bool(x and (z or not y) and (steps >= 0).all() and steps.any())


def _is_point_number(sample: list[np.ndarray], rows: int) -> bool:
    """Return whether the first column is whole though y is not, rises from each row to the next,
    or uses each number of a narrow range once."""
    first, second = sample[:2]
    if len(first) < 2 or not is_whole(first):
        return False
    steps = np.diff(first.astype(float))
    counts_up = (steps > 0).all() if len(steps) >= 10 else len(steps) > 1 and (steps == 1).all()
    is_shuffled = (
        LEAST_ROWS <= len(first) == len(np.unique(first)) and np.ptp(first.astype(float)) < 2 * rows
    )
    return bool(counts_up or is_shuffled) or not is_whole(second)


def _color_start(path: Path, sample: list[np.ndarray]) -> int | None:
    """Return the place of the three columns that hold colour, if there are any."""
    triples = {start: sample[start : start + 3] for start in range(3, len(sample) - 2)}
    triples = {start: parts for start, parts in triples.items() if _can_be_color(parts)}
    is_seven = len(sample) == 7
    if is_seven and 4 in triples and path.suffix.lower() == ".pts":  # The format fixes the order.
        return 4
    if len(triples) < 2:
        return next(iter(triples), None)
    unlike = {start: _unlikeness(parts) for start, parts in triples.items()}
    best, second = sorted(unlike, key=unlike.__getitem__)[:2]
    if 2 * unlike[best] < unlike[second]:
        return best
    if not is_seven:
        raise UnnamedColumnsError(
            path,
            f"it has no header, and its colour could start in column {best + 1} or {second + 1}",
            example_names("xyzrgb", len(sample)),
        )
    log.warning(
        "%s has no header, and is read as x y z intensity r g b. Is its colour first? %s",
        path,
        how_to_name([*"xyzrgb_"]),
    )
    return 4


def _can_be_color(parts: list[np.ndarray]) -> bool:
    if any(part.dtype.kind not in "iuf" or not len(part) or part.min() < 0 for part in parts):
        return False
    peaks = [float(part.max()) for part in parts]
    if all(map(is_whole, parts)):
        if set(peaks) == {0, 255}:  # Pure colours.
            return True
        return max(LEAST_FULL_COLOR, max(peaks) / 4) <= min(peaks) and max(peaks) <= 65535
    is_normal = np.allclose(np.linalg.norm(_side_by_side(parts), axis=1), 1, atol=0.02)
    has_flag = any(is_whole(part) and part.any() for part in parts)
    return max(peaks) <= 1.2 and not is_normal and not has_flag


def _unlikeness(parts: list[np.ndarray]) -> float:
    """Return how much three columns differ. A colour's parts have like values, and as many."""
    distinct = [len(np.unique(part)) for part in parts]
    rows = _side_by_side(parts)
    return float(rows.std(axis=1).mean() / rows.mean()) * max(distinct) / min(distinct)


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    count = min(map(len, parts))
    return np.column_stack([part[:count] for part in parts]).astype(float)
