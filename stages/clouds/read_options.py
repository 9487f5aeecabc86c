"""What a user, a dataset file or a model says about how to read files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stages.clouds.frame import Frame, axis_name, unit_lengths, unit_name
from stages.config.dataset_file import ClassEntry
from stages.config.settings import Settings
from stages.runtime.progress import log

NOISE_CLASSES = (7, 18)
"""The LAS standard's low and high noise."""


@dataclass(frozen=True)
class Conventions:
    """What holds for a dataset's files. A model assumes the same of the files that it labels."""

    units: str = "m"
    up: str = "+z"
    noise_classes: tuple[int, ...] = NOISE_CLASSES
    """The values of LAS `classification` that mark noise, and are not classes of the dataset."""


@dataclass(frozen=True)
class ReadOptions:
    units: str | None = None
    up: str | None = None
    columns: tuple[str, ...] = ()
    """The names of the columns of text, `.npy` and `.bin` files, in order."""
    conventions: Conventions = Conventions()

    def __post_init__(self) -> None:
        self.frame("", None)

    def frame(self, name: object, in_file: tuple[float, float | None] | None) -> Frame:
        """Return the frame of a file that states the horizontal and vertical lengths `in_file`.

        Its own units hold against one given unit, which is meant for the files of a batch that
        state none. They give way to a given pair. Without a `name`, no warning says so.
        """
        given = unit_lengths(self.units) if self.units is not None else ()
        lengths = given or unit_lengths(self.conventions.units)
        metres, assumed = (lengths[0], lengths[-1]), set() if given else {"horizontal", "vertical"}
        if in_file:
            own = (in_file[0], in_file[1] or in_file[0])
            if name and given and not np.allclose(own, metres, rtol=1e-7, atol=0):
                outcome = f"--units {self.units} holds"
                if len(given) == 1:
                    outcome = f"that holds. To overrule it, give --units {self.units},{self.units}"
                log.warning("%s states its units as %s, and %s.", name, unit_name(own), outcome)
            if len(given) < 2:
                metres, assumed = own, set() if in_file[1] or given else {"vertical"}
        up = self.conventions.up if self.up is None else self.up
        if self.up is None:
            # A file that states its units has a coordinate system, in which z is up.
            up, assumed = "+z" if in_file else up, assumed | {"up"}
        insisted = self.units is not None and self.up is not None
        return Frame(metres, axis_name(up), frozenset(assumed), insisted)


def dataset_conventions(settings: Settings) -> Conventions:
    """Return a dataset's conventions."""
    table = settings.table
    return Conventions(
        settings.units or table.units or "m",
        settings.up or table.up or "+z",
        noise_classes(table.classes, table.label_field),
    )


def noise_classes(classes: Sequence[ClassEntry], label_field: str) -> tuple[int, ...]:
    """Return the LAS classes that mark noise. DALES, for one, has its own use for class 7."""
    own = {id_ for entry in classes for id_ in entry.ids}
    uses_las_classes = label_field.casefold() == "classification"
    return tuple(id_ for id_ in NOISE_CLASSES if not (uses_las_classes and id_ in own))
