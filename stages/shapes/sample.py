"""A shape as a few hundred voxels: all that the network sees of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stages.geometry.grid import group_by_cell, group_means
from stages.geometry.neighbours import nearest
from stages.geometry.principal_axes import principal_axes
from stages.geometry.voxels import Voxels
from stages.shapes.shape import normalised

INPUTS = 18
NEIGHBOURS = 12
USUAL_POINTS = 2700
"""A much denser shape is thinned to this, so that its surface is judged at the same scale."""
FIRST_SIZE = 1 / 32
LEAST_SIZE = 1 / 512
BLENDED_VOXELS = 3


@dataclass(frozen=True)
class Blend:
    """The weights that carry voxels' values to points."""

    rows: np.ndarray
    """(N, k)"""
    weights: np.ndarray
    """(N, k)"""

    def of(self, values: np.ndarray) -> np.ndarray:
        """Return the points' (N, C) blend of the voxels' (V, C) values."""
        return np.einsum("nk,nkc->nc", self.weights, values.take(self.rows, axis=0))


@dataclass(frozen=True)
class Sample:
    xyz: np.ndarray
    """(V, 3) barycentres, in the normalised shape's frame."""
    size: float
    neighbours: np.ndarray
    """(V, NEIGHBOURS)"""
    normals: np.ndarray
    """(V, 3) of either sign."""
    flatness: np.ndarray
    """(V, 2) the two lesser spreads of the surface, over the greatest."""

    @classmethod
    def of(cls, xyz: np.ndarray, voxels: int) -> "Sample":
        """Sample a shape from its (N, 3) normalised points.

        Thin shapes get finer voxels, for about as many.
        """
        if len(xyz) > 1.5 * USUAL_POINTS:
            xyz = _thinned(xyz, max(USUAL_POINTS, voxels))[0]
        centres, size = _thinned(xyz, voxels)
        spreads, axes = principal_axes(xyz / np.float32(size), nearest(xyz, centres, NEIGHBOURS))
        neighbours = nearest(centres, centres, NEIGHBOURS).astype(np.int32)
        return cls(centres, size, neighbours, axes[:, :, 0].copy(), spreads[:, :2] / spreads[:, 2:])

    @classmethod
    def at_each(cls, xyz: np.ndarray, voxels: int, resolutions: Sequence[float]) -> list["Sample"]:
        """Sample a shape at each of these multiples of `voxels`."""
        return [cls.of(xyz, round(multiple * voxels)) for multiple in resolutions]

    def __len__(self) -> int:
        return len(self.xyz)

    def voxel_of(self, xyz: np.ndarray) -> np.ndarray:
        return nearest(self.xyz, xyz, 1)[:, 0]

    def blend(self, xyz: np.ndarray) -> Blend:
        rows = nearest(self.xyz, xyz, BLENDED_VOXELS)
        weights = (np.linalg.norm(self.xyz[rows] - xyz[:, None], axis=2) / self.size + 0.1) ** -2
        return Blend(rows.astype(np.int32), weights / weights.sum(axis=1, keepdims=True))

    def plain(self) -> Voxels:
        return self._voxels(self.xyz, self.normals, np.zeros(3))

    def varied(self, warp: float, rng: np.random.Generator) -> Voxels:
        """Return it mirrored, tapered, bent and stretched, but never turned: place says much of a
        part.
        """
        mirror = np.array([1, 1, rng.choice([-1, 1])])
        stretch = np.exp(rng.uniform(-warp, warp, 3) * 4 / 3)
        taper, shift, ripple = rng.normal(0, warp, (3, 3))
        half = np.abs(self.xyz).max(axis=0) + 1e-3
        u = self.xyz * mirror / half
        tapering = np.array([[0, 0, taper[1]], [taper[0], 0, taper[2]], [0, 0, 0]]) / 2
        u = (
            u * (1 + u @ tapering)
            + (1 - u * u) * shift * [0.7, 0.7, 0]
            + np.sin(np.pi * u) * ripple * 0.3
        )
        normals = self.normals * mirror / stretch
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        return self._voxels(normalised(u * half * stretch), normals, rng.uniform(0, 16, 3))

    def _voxels(self, xyz: np.ndarray, normals: np.ndarray, grid_shift: np.ndarray) -> Voxels:
        inputs = [
            4 * xyz,
            xyz / (np.abs(xyz).max(axis=0) + 0.02),
            6 * np.abs(xyz) - 1,
            2 * np.abs(normals) - 1,
            3 * normals * normals[:, [1, 2, 0]],
            4 * self.flatness - [1, 2.5],
            np.full((len(xyz), 1), 2 * np.log(self.size / FIRST_SIZE)),
        ]
        return Voxels(
            (xyz / self.size + grid_shift).astype(np.float32),
            np.concatenate(inputs, axis=1, dtype=np.float32),
            self.neighbours,
        )


def _thinned(xyz: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Return about `count` barycentres, and their voxel size."""
    size = FIRST_SIZE
    for _ in range(2):
        occupied = int(group_by_cell(xyz, size).max()) + 1
        size = max(size * (occupied / min(count, len(xyz))) ** 0.5, LEAST_SIZE)
    return group_means(xyz, group_by_cell(xyz, size)).astype(np.float32), size
