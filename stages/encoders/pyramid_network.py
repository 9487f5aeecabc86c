"""A U-Net over ever coarser voxels, for scenes and for shapes.

As in DeLA, a block transforms each point once and then only max-pools over its neighbours, so
no layer runs on every point-neighbour pair.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from stages.config.sections import Levels
from stages.encoders.features import FeatureBlock
from stages.encoders.layers import LinearNorm, Norm
from stages.encoders.neighbour_max import neighbour_max
from stages.encoders.search import nearest_on
from stages.geometry.grid import group_by_cell, group_means
from stages.geometry.voxels import Voxels
from stages.runtime.device import by_rows, has_bfloat16, to_device
from stages.runtime.threads import threaded

NEIGHBOURS = 12
CHILDREN = 8
ROWS_AT_ONCE = 4096
CONTEXT_LEVELS = (1, 2)
CROP_SPACING = 4096
"""Crops of a batch are stacked this many voxels apart, and share one neighbour search."""


@dataclass(frozen=True)
class Level:
    xyz: Tensor
    """(N, 3) in this level's cells."""
    neighbours: Tensor
    """(N, k)"""
    children: Tensor
    """(N, k) the nearest rows of the finer level."""
    parents: Tensor
    """(N of the finer level,) rows of this one."""


@dataclass(frozen=True)
class Pyramid:
    inputs: Tensor
    """(N, I), of which the first `count` rows are voxels and the others padding."""
    count: int
    levels: list[Level]


def build_levels(
    crops: Sequence[Voxels], count: int, device: torch.device, sent: Callable[[np.ndarray], Tensor]
) -> list[Level]:
    """Return that many levels. `sent` takes an array to the device."""
    sizes = [len(crop) for crop in crops]
    starts = np.cumsum(sizes) - sizes
    xyz = np.concatenate([crop.positions for crop in crops], dtype=np.float64)
    lift = np.repeat(np.arange(len(crops)) * float(CROP_SPACING), sizes)[:, None]
    positions, lifted, parents = [xyz], [_raised(xyz, lift)], [starts[:1]]
    for depth in range(1, count):
        # The half voxel keeps the ground, at height zero, inside one layer of cells.
        parents.append(group_by_cell(_raised(lifted[-1], 0.5), 2**depth))
        xyz, lift = group_means(xyz, parents[-1]), group_means(lift, parents[-1])
        positions.append(xyz)
        lifted.append(_raised(xyz, lift))

    def neighbours(depth: int) -> np.ndarray:
        if depth:
            return _nearest_in_crop(lifted[depth], lifted[depth], NEIGHBOURS, device)
        return np.concatenate(
            [
                c.neighbours[:, :NEIGHBOURS] + start
                for c, start in zip(crops, starts.tolist(), strict=True)
            ]
        )

    def children(depth: int) -> np.ndarray:
        if depth:
            return _nearest_in_crop(lifted[depth - 1], lifted[depth], CHILDREN, device)
        return starts[:1, None]

    def tensor(task: tuple[Callable[[int], np.ndarray], int]) -> Tensor:
        return sent(task[0](task[1]).astype(np.int32, copy=False))

    found = threaded(tensor, product((neighbours, children), range(count)))
    return [
        Level(
            sent((positions[depth] / 2**depth).astype(np.float32)),
            found[depth],
            found[count + depth],
            sent(parents[depth]),
        )
        for depth in range(count)
    ]


def _raised(xyz: np.ndarray, height: np.ndarray | float) -> np.ndarray:
    raised = xyz.copy()
    raised[:, 2:] += height
    return raised


def _nearest_in_crop(
    points: np.ndarray, queries: np.ndarray, k: int, device: torch.device
) -> np.ndarray:
    """Return each query's (Q, k) neighbours within its own crop.

    In a crop of fewer than k points, the nearest stands in for those of another crop.
    """
    rows = nearest_on(device, points, queries, k)
    if np.ptp(points[:, 2]) < CROP_SPACING / 2:
        return rows
    apart = np.abs(points[:, 2].take(rows) - queries[:, 2:]) > CROP_SPACING / 2
    return np.where(apart, rows[:, :1], rows)


def _padded(rows: np.ndarray) -> np.ndarray:
    """Repeat rows up to a round count. On a CPU, torch compiles a bfloat16 kernel for each new
    shape, which would take a third of every training step."""
    step = 2 ** max(len(rows).bit_length() - 4, 5)
    return np.resize(rows, (len(rows) + -len(rows) % step, *rows.shape[1:]))


class Gather(nn.Module):
    """A layer that takes the maximum over neighbours j of W x_j + P (p_j - p_i).

    Both maps are linear, so each is applied once per point.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.values = nn.Linear(inputs, outputs, bias=False)
        self.offsets = nn.Linear(3, outputs, bias=False)
        self.norm = Norm(outputs)

    def forward(self, x: Tensor, sources: Tensor, targets: Tensor, neighbours: Tensor) -> Tensor:
        """Return the maxima at the targets, added to `x` if they are the sources."""

        def offsets(xyz: Tensor) -> Tensor:
            # Differences of coordinates need more precision than bfloat16 has.
            with torch.autocast(x.device.type, enabled=False):
                return self.offsets(xyz)

        def pooled(rows: slice) -> Tensor:
            maxima = neighbour_max(values, neighbours[rows]) - offsets(targets[rows])
            normed = self.norm(maxima.to(x.dtype))
            return normed.add_(x[rows]) if targets is sources else normed

        values = _by_rows(lambda rows: offsets(sources[rows]).add_(self.values(x[rows])), x)
        return _by_rows(pooled, targets)


class Block(nn.Module):
    """A point's contrast with its neighbours, then an MLP, each added to its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.values = nn.Linear(width, width, bias=False)
        self.norm = Norm(width)
        nn.init.constant_(self.norm.weight, 0.3)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(inplace=True), LinearNorm(2 * width, width, 0.3)
        )

    def forward(self, x: Tensor, neighbours: Tensor) -> Tensor:
        def updated(rows: slice) -> Tensor:
            y = x[rows] + self.norm(neighbour_max(values, neighbours[rows]) - values[rows])
            return self.mlp(y).add_(y)

        values = _by_rows(lambda rows: self.values(x[rows]), x)
        return _by_rows(updated, x)


def _by_rows(work: Callable[[slice], Tensor], like: Tensor) -> Tensor:
    return by_rows(work, like, ROWS_AT_ONCE)


class PyramidNetwork(nn.Module):
    def __init__(self, inputs: int, size: Levels, **others: Any) -> None:
        """`others` go to a subclass's other base."""
        super().__init__(**others)
        widths, depths, feature_size = size.widths, size.depths, size.feature_size
        self.feature_size = feature_size
        self.context_size = sum(w for depth, w in enumerate(widths) if depth in CONTEXT_LEVELS)
        self.stem = nn.Sequential(
            LinearNorm(inputs, widths[0]),
            nn.ReLU(inplace=True),
            LinearNorm(widths[0], widths[0]),
        )
        self.down = nn.ModuleList(Gather(finer, width) for finer, width in pairwise(widths))
        self.local = nn.ModuleList(Gather(width, width) for width in widths)
        self.blocks = [
            [Block(width) for _ in range(n)] for width, n in zip(widths, depths, strict=True)
        ]
        self.all_blocks = nn.ModuleList(block for level in self.blocks for block in level)
        up_widths = [max(width, feature_size) for width in widths]
        self.skips = nn.ModuleList(map(LinearNorm, widths, up_widths))
        self.up = nn.ModuleList(LinearNorm(coarse, fine) for fine, coarse in pairwise(up_widths))
        self.output = LinearNorm(up_widths[0], feature_size)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def prepare(self, crops: Sequence[Voxels]) -> Pyramid:
        inputs = np.concatenate([crop.inputs for crop in crops])
        device = self.device
        pads = self.training and device.type == "cpu" and has_bfloat16(device)

        def sent(array: np.ndarray) -> Tensor:
            return to_device(_padded(array) if pads else array, device)

        levels = build_levels(crops, len(self.local), device, sent)
        return Pyramid(sent(inputs), len(inputs), levels)

    def forward(self, prepared: Pyramid) -> Tensor:
        return self._run(prepared, with_context=False)[0]

    @torch.no_grad()
    def encode(self, voxels: Voxels) -> tuple[Tensor, list[FeatureBlock]]:
        """Return (V, F) features and the middle levels, which keep what the last layer forgets."""
        return self.eval()._run(self.prepare([voxels]), with_context=True)

    def _run(self, pyramid: Pyramid, with_context: bool) -> tuple[Tensor, list[FeatureBlock]]:
        levels, skips, context = pyramid.levels, [], []
        x = _by_rows(lambda rows: self.stem(pyramid.inputs[rows]), pyramid.inputs)
        ancestors = torch.arange(pyramid.count, device=self.device)
        for depth, level in enumerate(levels):
            if depth:
                x = self.down[depth - 1](x, levels[depth - 1].xyz / 2, level.xyz, level.children)
            x = self.local[depth](x, level.xyz, level.xyz, level.neighbours)
            for block in self.blocks[depth]:
                x = block(x, level.neighbours)
            skips.append(x)
            if with_context and depth in CONTEXT_LEVELS:
                ancestors = level.parents[ancestors]
                context.append(FeatureBlock(x.cpu().numpy(), ancestors.cpu().numpy()))
        coarse = None
        for depth in reversed(range(len(levels))):
            parents = None if coarse is None else (coarse, levels[depth + 1].parents)
            coarse = self._up(depth, skips.pop(), parents)
        return cast(Tensor, coarse)[: pyramid.count], context

    def _up(self, depth: int, skip: Tensor, coarse: tuple[Tensor, Tensor] | None) -> Tensor:
        """Return what a level hands to the finer one, or else the features. `coarse` is what the
        coarser level handed down, and each row's parent there."""

        def merged(rows: slice) -> Tensor:
            x = self.skips[depth](skip[rows])
            x = (x.add_(coarse[0].index_select(0, coarse[1][rows])) if coarse else x).relu_()
            return self.up[depth - 1](x) if depth else self.output(x).relu_()

        return _by_rows(merged, skip)
