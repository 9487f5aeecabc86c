"""What is known of each voxel of a tile: its feature, its context and its inputs."""

from dataclasses import dataclass

import numpy as np

from stages.geometry.segments import membership


@dataclass(frozen=True)
class Part:
    """Some of the columns."""

    values: np.ndarray
    rows: np.ndarray | None = None
    """(V,) each voxel's row of `values`, where the voxels of a coarser cell share one."""


@dataclass(frozen=True)
class Described:
    """A (V, C) array that is put together only in the rows asked for. Whole, it would be a
    tile's largest."""

    parts: list[Part]

    @property
    def features(self) -> np.ndarray:
        return self.parts[0].values

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.hstack(
            [
                part.values[rows]
                if part.rows is None
                else part.values.take(part.rows[rows], axis=0)
                for part in self.parts
            ]
        )

    def means(self, segments: np.ndarray) -> np.ndarray:
        """(S, C)"""
        members, sums = membership(segments), []
        for part in self.parts:
            shared = members if part.rows is None else members @ membership(part.rows).T
            sums.append(shared @ part.values[: shared.shape[1]])
        return np.hstack(sums) / np.bincount(segments).astype(np.float32)[:, None]
