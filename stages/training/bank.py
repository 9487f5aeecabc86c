"""The bank: a bounded, class-balanced sample of the trained encoder's features."""

import tempfile
from itertools import chain
from pathlib import Path

import numpy as np

from stages.encoders.backbone import Backbone
from stages.runtime.progress import progress
from stages.storage.journal import Journal
from stages.training.blocks import BlockStore, store_blocks
from stages.training.crops import draw_crops

BANK_FILE = "bank.zarr.zip"


def draw_bank(
    backbone: Backbone, blocks: BlockStore, scratch: Path, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    if backbone.encoder.sees_whole_tiles:
        return _sample(backbone, blocks, False, rng)
    # As in the paper, from training windows. Voting over whole scenes would take hours.
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        windows = Journal(Path(folder), "windows")
        crops = (
            draw_crops(blocks, backbone.encoder, 1, rng) for _ in range(backbone.options.bank_crops)
        )
        store_blocks(windows, 0, chain.from_iterable(crops), backbone.seen_count)
        return _sample(backbone, BlockStore(windows), True, rng)


def _sample(
    backbone: Backbone, blocks: BlockStore, are_windows: bool, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    totals = blocks.counts.sum(axis=0)
    sizes = np.minimum(totals, backbone.options.bank_per_class)
    # (blocks, classes): how many voxels each block gives.
    quotas = np.column_stack(
        [rng.multivariate_hypergeometric(c, n) for c, n in zip(blocks.counts.T, sizes, strict=True)]
    )
    parts = []
    numbers = np.flatnonzero(quotas.any(axis=1)).tolist()
    with progress("feature bank", len(numbers)) as advance:
        for number in numbers:
            block = blocks[number]
            rows = np.concatenate(
                [
                    rng.choice(np.flatnonzero(block.labels == label), quota, replace=False)
                    for label, quota in enumerate(quotas[number])
                ]
            )
            features = backbone.extract_features(block.voxels, are_windows)[0][rows].astype(
                np.float16
            )
            parts.append((features, block.labels[rows], block.origins[rows]))
            advance()
    features, labels, origins = map(np.concatenate, zip(*parts, strict=True))
    return {
        "features": features[:, : backbone.learnt_size],
        "inputs": features[:, backbone.learnt_size :],
        "labels": labels,
        "shares": (totals[labels] / totals.sum() / sizes[labels]).astype(np.float32),
        "scene": origins[:, 0].astype(np.int32),
        "point": origins[:, 1],
    }
