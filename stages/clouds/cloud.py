"""A point cloud, as every reader returns it."""

from dataclasses import dataclass, field

import numpy as np

CHANNEL_WIDTHS = {"color": 3, "intensity": 1, "returns": 2}
NO_ID = -1


@dataclass(frozen=True)
class Cloud:
    """Values stay as the file has them.

    Nothing is centred or scaled here, because an origin or a range taken from all points would
    carry the unseen ones into training.
    """

    xyz: np.ndarray
    """(N, 3) metres, z up. May hold NaN."""
    channels: dict[str, np.ndarray] = field(default_factory=dict)
    """Each (N, width). `returns` is the return number and the number of returns."""
    ids: np.ndarray | None = None
    """(N,) the dataset's own label ids, if it has labels."""

    def __len__(self) -> int:
        return len(self.xyz)

    def take(self, rows: np.ndarray | slice) -> "Cloud":
        channels = {name: values[rows] for name, values in self.channels.items()}
        return Cloud(self.xyz[rows], channels, None if self.ids is None else self.ids[rows])

    def finite(self) -> np.ndarray:
        """(N,) true for the points that have a position."""
        x, y, z = np.isfinite(self.xyz).T
        return x & y & z
