"""Units and axes: how a file's coordinates become metres with z up."""

from dataclasses import dataclass

import numpy as np

from stages.runtime.errors import unknown

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937, "in": 0.0254}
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


@dataclass(frozen=True)
class Frame:
    """What a file or its user has stated. What nobody has stated is None, and is taken to be
    metres and z up until a model's checks say otherwise."""

    metres: tuple[float, float] | None = None
    """The lengths of the horizontal and the vertical unit."""
    up: str | None = None

    @classmethod
    def stated(cls, units: str | None, up: str | None) -> "Frame":
        """Return the frame of `--units` and `--up`."""
        if units is not None and units not in METRES:
            raise unknown("unit", units, METRES)
        metres = None if units is None else (METRES[units], METRES[units])
        return cls(metres, None if up is None else axis_name(up))

    @property
    def matrix(self) -> np.ndarray:
        """The (3, 3) matrix that takes rows of the file's coordinates to a cloud's."""
        across, up = self.metres or (1.0, 1.0)
        axes = map(axis_vector, UPRIGHT_AXES[self.up or "+z"])
        return np.column_stack(list(axes)) * [across, across, up]

    def apply(self, xyz: np.ndarray) -> np.ndarray:
        """Return (N, 3) coordinates of the file in metres with z up."""
        matrix = self.matrix
        if xyz.dtype.kind == "f" and np.array_equal(matrix, np.eye(3)):
            return xyz
        sources = np.abs(matrix).argmax(axis=0)
        return xyz.take(sources, axis=1) * matrix[sources, range(3)]


UPRIGHT_METRES = Frame((1.0, 1.0), "+z")
