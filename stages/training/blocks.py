"""The training scenes as labelled voxels, kept on disk so that memory does not grow with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from stages.geometry.voxels import InputSpec, Voxels, voxel_tiles
from stages.training.seen_scenes import UNLABELLED, UNSEEN, SeenScene


@dataclass(frozen=True)
class Block:
    voxels: Voxels
    labels: np.ndarray
    """(V,)"""
    origins: np.ndarray
    """(V, 2) the scene, and the index there of one of the voxel's points."""

    def take(self, rows: np.ndarray) -> "Block":
        return Block(self.voxels.take(rows), self.labels[rows], self.origins[rows])


def scene_blocks(scene: SeenScene, spec: InputSpec) -> Iterator[Block]:
    for tile in voxel_tiles(scene.cloud, spec, spec.block_voxels):
        owned, first = np.unique(tile.voxel_of_row, return_index=True)
        points = scene.rows[tile.rows[first]]
        labels = tile.majority(scene.labels.clip(UNLABELLED), halo=UNLABELLED)
        labels[tile.voxel_of_row[scene.labels[tile.rows] == UNSEEN]] = UNSEEN
        yield Block(
            tile.voxels.take(owned),
            labels[owned],
            np.column_stack([np.full_like(points, scene.number), points]),
        )


class BlockStore:
    def __init__(self, file: IO[bytes], class_count: int) -> None:
        self._file = file
        self._offsets: list[int] = []
        self.counts = np.zeros((0, class_count), np.int64)
        """(blocks, classes) voxels."""

    def __len__(self) -> int:
        return len(self._offsets)

    def append(self, block: Block) -> None:
        self._offsets.append(self._file.seek(0, 2))
        for array in (*vars(block.voxels).values(), block.labels, block.origins):
            np.save(self._file, array)
        counts = np.bincount(block.labels[block.labels >= 0], minlength=self.counts.shape[1])
        self.counts = np.vstack([self.counts, counts])

    def __getitem__(self, number: int) -> Block:
        self._file.seek(self._offsets[number])
        xyz, inputs, neighbours, labels, origins = (np.load(self._file) for _ in range(5))
        return Block(Voxels(xyz, inputs, neighbours), labels, origins)
