"""The bank: a bounded, class-balanced sample of the trained encoder's features."""

import numpy as np

from stages.encoders.backbone import Backbone
from stages.runtime.progress import progress
from stages.training.blocks import BlockStore

BANK_FILE = "bank.zarr.zip"


def draw_bank(
    backbone: Backbone, blocks: BlockStore, per_class: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    totals = blocks.counts.sum(axis=0)
    sizes = np.minimum(totals, per_class)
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
            described = backbone.describe(block.voxels)[0][rows].astype(np.float16)
            parts.append((described, block.labels[rows], block.origins[rows]))
            advance()
    described, labels, origins = map(np.concatenate, zip(*parts, strict=True))
    return {
        "features": described[:, : backbone.learnt_size],
        "inputs": described[:, backbone.learnt_size :],
        "labels": labels,
        "shares": (totals[labels] / totals.sum() / sizes[labels]).astype(np.float32),
        "scene": origins[:, 0].astype(np.int32),
        "point": origins[:, 1],
    }
