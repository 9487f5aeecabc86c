"""The bank: a bounded, class-balanced sample of the trained encoder's features."""

import math
import tempfile
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

import numpy as np

from stages.encoders.backbone import Backbone
from stages.runtime.cpus import tiles_at_once
from stages.runtime.device import torch_threads
from stages.runtime.progress import progress
from stages.runtime.threads import ahead
from stages.storage.journal import Journal
from stages.training.blocks import BlockStore, store_blocks
from stages.training.crops import draw_crops

BANK_FILE = "bank.zarr.zip"
BANKED_VARIANTS = 48


def draw_bank(
    backbone: Backbone, journal: Journal, variation: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return the bank of a journal's blocks. The share `variation` is of their variants, so that
    the classifier travels as far as the encoder."""
    blocks, variants = BlockStore(journal), BlockStore(journal, "variants", BANKED_VARIANTS)
    if backbone.encoder.sees_whole_tiles:
        shares = [(blocks, 1 - variation), (variants, variation)] if variants else [(blocks, 1.0)]
        parts = [_sample(backbone, store, False, rng, share) for store, share in shares if share]
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    # As in the paper, from training windows. Voting over whole scenes would take hours.
    with tempfile.TemporaryDirectory(dir=journal.folder) as folder:
        windows = Journal(Path(folder), "windows")
        crops = (
            draw_crops(blocks, backbone.encoder, 1, rng) for _ in range(backbone.options.bank_crops)
        )
        store_blocks(windows, 0, chain.from_iterable(crops), backbone.seen_count)
        return _sample(backbone, BlockStore(windows), True, rng)


def _sample(
    backbone: Backbone,
    blocks: BlockStore,
    are_windows: bool,
    rng: np.random.Generator,
    share: float = 1,
) -> dict[str, np.ndarray]:
    totals = blocks.counts.sum(axis=0)
    sizes = np.minimum(totals, math.ceil(share * backbone.options.bank_per_class))
    # (blocks, classes): how many voxels each block gives.
    quotas = np.column_stack(
        [rng.multivariate_hypergeometric(c, n) for c, n in zip(blocks.counts.T, sizes, strict=True)]
    )
    numbers = np.flatnonzero(quotas.any(axis=1)).tolist()

    def drawn(task: tuple[int, np.random.Generator]) -> tuple[np.ndarray, ...]:
        number, own = task
        block = blocks[number]
        rows = np.concatenate(
            [
                own.choice(np.flatnonzero(block.labels == label), quota, replace=False)
                for label, quota in enumerate(quotas[number])
            ]
        )
        with torch_threads(1) if threads else nullcontext():
            features = backbone.extract_features(block.voxels, are_windows)[0][rows]
        return features.astype(np.float16), block.labels[rows], block.origins[rows]

    parts, threads = [], 0 if are_windows else tiles_at_once()
    with progress("feature bank", len(numbers)) as advance:
        for part in ahead(drawn, zip(numbers, rng.spawn(len(numbers)), strict=True), threads):
            parts.append(part)
            advance()
    features, labels, origins = map(np.concatenate, zip(*parts, strict=True))
    return {
        "features": features[:, : backbone.learnt_size],
        "inputs": features[:, backbone.learnt_size :],
        "labels": labels,
        "shares": (share * totals[labels] / totals.sum() / sizes[labels]).astype(np.float32),
        "scene": origins[:, 0].astype(np.int32),
        "point": origins[:, 1],
    }
