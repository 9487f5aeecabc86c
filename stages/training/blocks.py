"""The training scenes as labelled voxels, kept on disk so that memory does not grow with them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from stages.geometry.voxels import InputSpec, Voxels, voxel_tiles
from stages.runtime.sampling import evenly_spaced
from stages.storage.journal import Journal
from stages.training.scenes import UNLABELLED, UNSEEN, SeenScene

TYPES = (np.float32, np.float32, np.int32, np.int16, np.int64, np.float32)
"""Of a block's arrays, in the order in which they are stored."""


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


def store_blocks(
    journal: Journal,
    number: int,
    blocks: Iterable[Block],
    class_count: int,
    variants: Iterable[Block] = (),
) -> None:
    """Append one scene's blocks to this writer's file. They count once the journal has them."""
    with (journal.folder / f"{journal.writer}.blocks").open("ab") as file:

        def written(block: Block) -> list[Any]:
            voxels, start = block.voxels, file.tell()
            arrays = [voxels.xyz, voxels.inputs, voxels.neighbours, block.labels, block.origins]
            arrays.append(np.empty(0) if voxels.ground is None else voxels.ground)
            counts = np.bincount(block.labels[block.labels >= 0], minlength=class_count)
            for array, kind in zip(arrays, TYPES, strict=True):
                file.write(np.ascontiguousarray(array, kind).data)
            return [start, [array.shape for array in arrays], counts.tolist()]

        entries = {"blocks": list(map(written, blocks)), "variants": list(map(written, variants))}
        file.flush()
        os.fsync(file.fileno())
    journal.append({"number": number, "writer": journal.writer} | entries)


class BlockStore:
    """What all writers have stored, in the order of the scenes. Threads may read it at once."""

    def __init__(
        self, journal: Journal, kind: Literal["blocks", "variants"] = "blocks", most: int = 2**31
    ) -> None:
        """Open the scenes' own blocks or their variants', or an even sample of `most` of them."""
        records = {record["number"]: record for record in journal.records()}
        self.scenes = set(records)
        entries: list[tuple[Any, ...]] = [
            (journal.folder / f"{record['writer']}.blocks", *entry)
            for _, record in sorted(records.items())
            for entry in record[kind]
        ]
        self._places = evenly_spaced(entries, most)
        self.counts = np.array([counts for *_, counts in self._places])
        """(blocks, classes) voxels."""

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, number: int) -> Block:
        path, offset, shapes, _ = self._places[number]
        with path.open("rb") as file:
            file.seek(offset)
            xyz, inputs, neighbours, labels, origins, ground = (
                np.fromfile(file, kind, np.prod(shape)).reshape(shape)
                for kind, shape in zip(TYPES, shapes, strict=True)
            )
        return Block(
            Voxels(xyz, inputs, neighbours, ground if len(ground) else None), labels, origins
        )
