"""Random, augmented crops for training an encoder."""

import numpy as np

from stages.geometry.voxels import InputSpec, Voxels
from stages.training.blocks import BlockStore


def draw_crop(blocks: BlockStore, size: int, rng: np.random.Generator) -> tuple[Voxels, np.ndarray]:
    """An upright cylinder of at most `size` voxels, and their labels.

    Its centre favours rare classes, by the square root of their share.
    """
    shares = np.sqrt(blocks.counts.sum(axis=0))
    label = rng.choice(len(shares), p=shares / shares.sum())
    counts = blocks.counts[:, label]
    block = blocks[rng.choice(len(counts), p=counts / counts.sum())]
    xyz = block.voxels.xyz
    x, y = (xyz[:, :2] - xyz[rng.choice(np.flatnonzero(block.labels == label)), :2]).T
    rows = np.sort(np.argpartition(x * x + y * y, min(size, len(xyz)) - 1)[:size])
    return block.voxels.take(rows), block.labels[rows]


def augment(crop: Voxels, spec: InputSpec, dropout: float, rng: np.random.Generator) -> Voxels:
    """Turn, mirror, stretch and recolour. Each channel goes missing with chance `dropout`, so
    that the network can also label files without it."""
    angle = rng.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    stretch = rng.uniform(0.85, 1.15, 3) * [rng.choice([-1, 1]), 1, 1]
    transform = stretch[:, None] * np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    centre = np.append(crop.xyz[:, :2].mean(axis=0), 0)
    xyz = (crop.xyz - centre) @ transform + np.append(rng.uniform(0, 32, 2), rng.uniform(-0.3, 0.3))

    inputs = crop.inputs.copy()
    for name in spec.channels:
        channel = inputs[:, spec.columns(name)]
        values, present = channel[:, :-1], channel[:, -1:]
        if rng.random() < dropout:
            channel[:] = 0
        elif name != "returns":
            shift = rng.normal(0, 0.2) + rng.normal(0, 0.06, values.shape[1])
            values[:] = (values * rng.uniform(0.75, 1.25) + shift) * present
    return Voxels(xyz.astype(np.float32), inputs, crop.neighbours)
