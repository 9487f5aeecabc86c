"""Random, augmented crops for training an encoder."""

from dataclasses import replace

import numpy as np

from stages.encoders.backbone import Backbone
from stages.encoders.paper.windowed import WindowedEncoder
from stages.geometry.voxels import InputSpec, Voxels
from stages.geometry.windows import Columns, Spheres
from stages.runtime.errors import InputError
from stages.training.blocks import Block, BlockStore
from stages.training.seen_scenes import UNLABELLED, UNSEEN

REJECTED = {"never": [], "unseen": [UNSEEN], "unseen or unlabelled": [UNSEEN, UNLABELLED]}
MOST_TRIES = 5000


def draw_crops(
    blocks: BlockStore, backbone: Backbone, count: int, rng: np.random.Generator
) -> list[Block]:
    options, encoder = backbone.options, backbone.encoder
    if isinstance(encoder, WindowedEncoder):
        crops = [
            _window(blocks, encoder, REJECTED[options.reject_crops], rng) for _ in range(count)
        ]
        crops = [replace(crop, voxels=encoder.augmented(crop.voxels, rng)) for crop in crops]
    else:
        size = options.points_per_step // options.crops_per_step
        crops = [_cylinder(blocks, size, rng) for _ in range(count)]
        crops = [
            replace(crop, voxels=_varied(crop.voxels, backbone.spec, options.channel_dropout, rng))
            for crop in crops
        ]
    return crops


def _centre(blocks: BlockStore, power: float, rng: np.random.Generator) -> tuple[Block, np.ndarray]:
    """A random voxel, of a class drawn by its share to that power."""
    totals = blocks.counts.sum(axis=0)
    chances = totals**power * (totals > 0)
    label = rng.choice(len(chances), p=chances / chances.sum())
    block = blocks[rng.choice(len(blocks), p=blocks.counts[:, label] / totals[label])]
    return block, block.voxels.xyz[rng.choice(np.flatnonzero(block.labels == label))]


def _cylinder(blocks: BlockStore, size: int, rng: np.random.Generator) -> Block:
    """An upright cylinder of at most `size` voxels. Its centre favours rare classes."""
    block, centre = _centre(blocks, 0.5, rng)
    x, y = (block.voxels.xyz[:, :2] - centre[:2]).T
    return block.take(np.sort(np.argpartition(x * x + y * y, min(size, len(x)) - 1)[:size]))


def _window(
    blocks: BlockStore, encoder: WindowedEncoder, rejected: list[int], rng: np.random.Generator
) -> Block:
    windows = encoder.windows
    for _ in range(MOST_TRIES):
        if isinstance(windows, Spheres):
            block, centre = _centre(blocks, 0.0, rng)
        else:
            block = blocks[rng.choice(len(blocks))]
            centre = rng.choice(block.voxels.xyz)
        rows = windows.around(block.voxels.xyz, centre)
        sample = windows.sample(rows, rng)
        # ConvPoint's authors look only at the sampled points.
        checked = sample if isinstance(windows, Columns) and windows.always_replace else rows
        if not np.isin(block.labels[checked], rejected).any() and (block.labels[sample] >= 0).any():
            return block.take(sample)
    raise InputError(
        f"All of {MOST_TRIES} training windows were rejected for their labels. "
        "Use a smaller encoder.window, or encoder.reject_crops=never."
    )


def _varied(crop: Voxels, spec: InputSpec, dropout: float, rng: np.random.Generator) -> Voxels:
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
