"""The windows that encoders see a scene through. Lengths are in voxels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from scipy.spatial import KDTree

from stages.geometry.grid import group_by_cell


class Windows(Protocol):
    """The shape of an encoder's training crops, and how a scene is covered with them."""

    width: float
    """The width that a tile's halo must have room for."""
    centre_power: ClassVar[float | None]
    """A centre's class is drawn by its share to this power. With None, any voxel will do."""

    def around(self, xyz: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """Return the rows of the (V, 3) voxels that lie in the window at `centre`."""

    def sample(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return those of a window's rows that the encoder gets."""

    def inspected(self, rows: np.ndarray, sample: np.ndarray) -> np.ndarray:
        """Return the rows whose labels decide whether a training window is rejected."""
        return rows

    def cover(self, xyz: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield the rows of windows that together hold all (V, 3) voxels."""


@dataclass(frozen=True)
class Cylinders(Windows):
    """Upright cylinders of at most `points` voxels in training, and the whole tile afterwards."""

    points: int
    width: float = 0.0

    centre_power = 0.5

    def around(self, xyz: np.ndarray, centre: np.ndarray) -> np.ndarray:
        x, y = (xyz[:, :2] - centre[:2]).T
        return np.sort(np.argpartition(x * x + y * y, min(self.points, len(x)) - 1)[: self.points])

    def sample(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rows

    def cover(self, xyz: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        yield np.arange(len(xyz))


@dataclass(frozen=True)
class Columns(Windows):
    """Full-height square columns of exactly `points` points."""

    width: float
    points: int
    always_replace: bool
    test_width: float
    test_stride: float

    centre_power = None

    def around(self, xyz: np.ndarray, centre: np.ndarray) -> np.ndarray:
        x, y = np.abs(xyz[:, :2] - centre[:2]).T
        return np.flatnonzero(np.maximum(x, y) <= self.width / 2)

    def sample(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(rows, self.points, replace=self.always_replace or len(rows) < self.points)

    def inspected(self, rows: np.ndarray, sample: np.ndarray) -> np.ndarray:
        return sample if self.always_replace else rows  # ConvPoint's authors look only at those.

    def cover(self, xyz: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield one column centred on every occupied cell."""
        first = np.unique(group_by_cell(xyz[:, :2], self.test_stride), return_index=True)[1]
        tree = KDTree(xyz[:, :2], leafsize=256, balanced_tree=False)
        reach = max(self.test_width, self.test_stride) / 2 + 1e-3
        for centre in (xyz[first, :2] // self.test_stride + 0.5) * self.test_stride:
            if rows := tree.query_ball_point(centre, reach, p=np.inf):
                yield self.sample(np.array(rows), rng)


@dataclass(frozen=True)
class Spheres(Windows):
    """Spheres of at most `points` points."""

    width: float
    points: int
    test_count: int

    TEST_POINTS = 7823 / 5768
    """The paper's cap on a test sphere, over its cap on a training sphere."""
    CORE = 0.7
    centre_power = 0.0

    def around(self, xyz: np.ndarray, centre: np.ndarray) -> np.ndarray:
        offsets = xyz - centre
        return np.flatnonzero(np.einsum("ij,ij->i", offsets, offsets) <= (self.width / 2) ** 2)

    def sample(self, rows: np.ndarray, rng: np.random.Generator, scale: float = 1) -> np.ndarray:
        return np.sort(rng.permutation(rows)[: round(scale * self.points)])

    def cover(self, xyz: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield spheres until every point has been well inside one, then random ones up to the
        count.
        """
        covered, count = np.zeros(len(xyz), bool), 0
        for centre in rng.permutation(len(xyz)).tolist():
            if not covered[centre]:
                rows = self.around(xyz, xyz[centre])
                distances = np.linalg.norm(xyz[rows] - xyz[centre], axis=1)
                covered[rows[distances <= self.CORE * self.width / 2]] = True
                count += 1
                yield self.sample(rows, rng, self.TEST_POINTS)
        for centre in rng.choice(len(xyz), max(self.test_count - count, 0)):
            yield self.sample(self.around(xyz, xyz[centre]), rng, self.TEST_POINTS)
