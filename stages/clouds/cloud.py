"""A point cloud, as every reader returns it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from stages.clouds.frame import Frame
from stages.clouds.read_options import ReadOptions
from stages.config.dataset_file import ClassEntry
from stages.runtime.errors import InputError

CHANNEL_WIDTHS = {"color": 3, "intensity": 1, "returns": 2}
NO_ID = -1


@dataclass(frozen=True)
class Cloud:
    """Points in metres with z up, whose other values stay as the file has them.

    Nothing is centred or normalised here, because an origin or a range taken from all points
    would carry the unseen ones into training.
    """

    xyz: np.ndarray
    """(N, 3), which may hold NaN."""
    channels: dict[str, np.ndarray] = field(default_factory=dict)
    """Each (N, width). `returns` is the return number and the number of returns."""
    ids: np.ndarray | None = None
    """(N,) the dataset's own label ids, if it has labels."""
    frame: Frame = Frame()
    """How `xyz` came from the source's own coordinates."""
    name: str = "The cloud"
    """What messages call it."""

    @classmethod
    def from_arrays(
        cls, xyz: ArrayLike, channels: Mapping[str, ArrayLike | None], options: ReadOptions
    ) -> "Cloud":
        """Check a caller's arrays, and return them as a cloud. They are never written to."""
        points = _checked("xyz", xyz, 3)
        if not len(points):
            raise InputError("xyz is empty: it has no points.")
        given = {
            name: _checked(name, values, CHANNEL_WIDTHS[name])
            for name, values in channels.items()
            if values is not None
        }
        for name, values in given.items():
            if len(values) != len(points):
                raise InputError(f"{name} has {len(values):,} rows, but xyz has {len(points):,}.")
        frame = options.frame(cls.name, None)
        return cls(frame.apply(points), given, frame=frame)

    @classmethod
    def joined(cls, parts: Sequence["Cloud"]) -> "Cloud":
        """Return the chunks of one cloud as a whole."""
        first, ids = parts[0], [part.ids for part in parts if part.ids is not None]
        return replace(
            first,
            xyz=np.concatenate([part.xyz for part in parts]),
            channels={n: np.concatenate([p.channels[n] for p in parts]) for n in first.channels},
            ids=np.concatenate(ids) if ids else None,
        )

    def __len__(self) -> int:
        return len(self.xyz)

    def take(self, rows: np.ndarray | slice) -> "Cloud":
        channels = {name: values[rows] for name, values in self.channels.items()}
        ids = None if self.ids is None else self.ids[rows]
        return replace(self, xyz=self.xyz[rows], channels=channels, ids=ids)

    def finite(self) -> np.ndarray:
        """Return a (N,) mask of the points that have a position."""
        x, y, z = np.isfinite(self.xyz).T
        return x & y & z

    def labels(self, classes: Sequence[ClassEntry]) -> np.ndarray:
        """Return each point's (N,) position in `classes`, or -1."""
        labels = np.full(len(self), -1, np.int16)
        if self.ids is not None:
            for label, entry in enumerate(classes):
                labels[np.isin(self.ids, entry.ids)] = label
        return labels


def _checked(name: str, given: ArrayLike, width: int) -> np.ndarray:
    """Return (N, width) numbers in the machine's byte order."""
    try:
        values = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is not an array: {error}") from error
    if values.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold numbers, not {values.dtype}.")
    values = values[:, None] if width == values.ndim == 1 else values
    if values.ndim != 2 or values.shape[1] != width:
        raise InputError(f"{name} must have the shape (N, {width}), not {values.shape}.")
    return values.astype(values.dtype.newbyteorder("="), copy=False)
