"""The features of a tile's voxels: the encoder's last layer, its context, and its inputs."""

from dataclasses import dataclass

import numpy as np

from stages.geometry.segments import membership


@dataclass(frozen=True)
class FeatureBlock:
    """Some adjoining columns of the features."""

    values: np.ndarray
    rows: np.ndarray | None = None
    """(V,) each voxel's row of `values`, where the voxels of a coarser cell share one."""


@dataclass(frozen=True)
class VoxelFeatures:
    """A (V, C) array that is put together only in the rows asked for. Whole, it would be a
    tile's largest."""

    blocks: list[FeatureBlock]

    @property
    def last_layer(self) -> np.ndarray:
        return self.blocks[0].values

    def __len__(self) -> int:
        return len(self.last_layer)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.hstack(
            [
                block.values[rows]
                if block.rows is None
                else block.values.take(block.rows[rows], axis=0)
                for block in self.blocks
            ]
        )

    def means(self, segments: np.ndarray) -> np.ndarray:
        """Return each segment's (S, C) mean."""
        members, sums = membership(segments), []
        for block in self.blocks:
            shared = members if block.rows is None else members @ membership(block.rows).T
            sums.append(shared @ block.values[: shared.shape[1]])
        return np.hstack(sums) / np.bincount(segments).astype(np.float32)[:, None]
