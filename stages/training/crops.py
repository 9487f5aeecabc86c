"""Random, augmented crops for training an encoder."""

from dataclasses import replace

import numpy as np

from stages.encoders.base import Encoder
from stages.geometry.windows import Windows
from stages.runtime.errors import InputError
from stages.training.blocks import Block, BlockStore
from stages.training.scenes import UNLABELLED, UNSEEN

REJECTED = {"never": [], "unseen": [UNSEEN], "unseen or unlabelled": [UNSEEN, UNLABELLED]}
MOST_TRIES = 5000


def draw_crops(
    blocks: BlockStore, encoder: Encoder, count: int, rng: np.random.Generator
) -> list[Block]:
    rejected = REJECTED[encoder.options.reject_crops]
    crops = [_crop(blocks, encoder.windows, rejected, rng) for _ in range(count)]
    return [replace(crop, voxels=encoder.augmented(crop.voxels, rng)) for crop in crops]


def _centre(
    blocks: BlockStore, power: float | None, rng: np.random.Generator
) -> tuple[Block, np.ndarray]:
    """Draw a voxel of a class that is drawn by its share to that power, or else any voxel."""
    if power is None:
        # By size, since a few stray points are a block of their own.
        sizes = blocks.counts.sum(axis=1)
        block = blocks[rng.choice(len(blocks), p=sizes / sizes.sum())]
        return block, rng.choice(block.voxels.xyz)
    totals = blocks.counts.sum(axis=0)
    weights = totals**power * (totals > 0)
    label = rng.choice(len(weights), p=weights / weights.sum())
    block = blocks[rng.choice(len(blocks), p=blocks.counts[:, label] / totals[label])]
    return block, block.voxels.xyz[rng.choice(np.flatnonzero(block.labels == label))]


def _crop(
    blocks: BlockStore, windows: Windows, rejected: list[int], rng: np.random.Generator
) -> Block:
    for _ in range(MOST_TRIES):
        block, centre = _centre(blocks, windows.centre_power, rng)
        rows = windows.around(block.voxels.xyz, centre)
        sample = windows.sample(rows, rng)
        inspected = block.labels[windows.inspected(rows, sample)]
        if not np.isin(inspected, rejected).any() and (block.labels[sample] >= 0).any():
            return block.take(sample)
    raise InputError(
        f"All of {MOST_TRIES} training windows were rejected for their labels. "
        "Use a smaller encoder.window, or encoder.reject_crops=never."
    )
