"""Units and axes: how a file's coordinates become metres with z up."""

from dataclasses import dataclass

import numpy as np

from stages.runtime.errors import unknown

METRES = {
    "m": 1.0,
    "dm": 0.1,
    "cm": 0.01,
    "mm": 0.001,
    "km": 1000.0,
    "ft": 0.3048,
    "us-ft": 1200 / 3937,
    "in": 0.0254,
}
MAP_COORDINATES = (1e5, 5e7)
"""Only eastings and northings lie between these numbers of metres from their origin."""
UPRIGHT_AXES = {
    "+z": ("+x", "+y", "+z"),
    "-z": ("+x", "-y", "-z"),
    "+y": ("+x", "-z", "+y"),
    "-y": ("+x", "+z", "-y"),
    "+x": ("+y", "+z", "+x"),
    "-x": ("+z", "+y", "-x"),
}
"""For each up axis, the file's axes that become x, y and z. Each is a rotation, not a mirror."""


def axis_name(text: str) -> str:
    """Return an axis in the form `+y`, from any of `y`, `+Y` and the like."""
    name = str(text).strip().lower().rjust(2, "+")
    if name not in UPRIGHT_AXES:
        raise unknown("axis", text, UPRIGHT_AXES)
    return name


def axis_vector(text: str) -> np.ndarray:
    """Return the (3,) unit vector along an axis such as `-y`."""
    sign, letter = tuple(axis_name(text))
    return np.array([float(f"{sign}1") if letter == other else 0.0 for other in "xyz"])


def unit_lengths(text: str) -> tuple[float, ...]:
    """Return the length of a unit such as `ft`, or of both in `m,ft`: horizontal and vertical."""
    names = [name.strip().lower() for name in str(text).split(",")]
    if len(names) > 2 or not METRES.keys() >= set(names):
        raise unknown("unit", text, METRES)
    return tuple(METRES[name] for name in names)


def unit_name(metres: tuple[float, float]) -> str:
    """Return the `--units` value of a horizontal and a vertical length."""
    names = (
        next((name for name, known in METRES.items() if abs(known / own - 1) < 1e-7), f"{own:g} m")
        for own in metres
    )
    return ",".join(dict.fromkeys(names))


@dataclass(frozen=True)
class Frame:
    """The units and the up axis that a cloud was read with, and which of them are only assumed."""

    metres: tuple[float, float] = (1.0, 1.0)
    """The lengths of the horizontal and the vertical unit."""
    up: str = "+z"
    assumed: frozenset[str] = frozenset()
    """Those of `horizontal`, `vertical` and `up` that neither the file nor its user has stated.
    A model's checks may doubt them."""
    insisted: bool = True
    """Whether the user has stated both the units and the axis. No check then refuses the cloud."""

    @property
    def matrix(self) -> np.ndarray:
        """The (3, 3) matrix that takes rows of the file's coordinates to a cloud's."""
        across, up = self.metres
        axes = map(axis_vector, UPRIGHT_AXES[self.up])
        return np.column_stack(list(axes)) * [across, across, up]

    def apply(self, xyz: np.ndarray) -> np.ndarray:
        """Return (N, 3) coordinates of the file in metres with z up."""
        matrix = self.matrix
        if xyz.dtype.kind == "f" and np.array_equal(matrix, np.eye(3)):
            return xyz
        sources = np.abs(matrix).argmax(axis=0)
        return xyz.take(sources, axis=1) * matrix[sources, range(3)]
