"""Rigid KPConv (Thomas et al., 2019), the paper's encoder for SemanticKITTI.

Offsets are measured in the level's cells, so the radius and the extent are the same everywhere.
"""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from stages.config.sections import EncoderSettings
from stages.encoders.layers import mlp
from stages.encoders.paper.convolution import Neighbourhoods, PointConvolution
from stages.encoders.paper.residual import Bottleneck, decode
from stages.encoders.paper.windowed import SPHERE_VOXELS, WindowedEncoder, in_voxels, turned
from stages.encoders.search import nearest_on
from stages.geometry.grid import group_by_cell, group_means
from stages.geometry.voxels import InputSpec, Voxels
from stages.geometry.windows import Spheres, Windows

KERNEL_SIZE = 15
RADIUS, EXTENT = 2.5, 1.2
WIDTHS = (128, 256, 512, 1024, 2048)
MOST_NEIGHBOURS = 80
KEPT_PERCENTILE = 90
FAR = 1e3
"""The offset of a missing neighbour, which no kernel point reaches."""
NOISE_METRES = 0.001


@cache
def kernel_points() -> np.ndarray:
    """Return the (15, 3) kernel: the centre, and 14 points that it draws in while they repel."""
    points = np.random.default_rng(0).normal(size=(KERNEL_SIZE, 3))
    points[0] = 0
    for _ in range(2000):
        gaps = points[:, None] - points
        distances = np.linalg.norm(gaps, axis=2, keepdims=True) + np.eye(KERNEL_SIZE)[..., None]
        points[1:] += 0.02 * ((gaps / distances**3).sum(axis=1) - 2 * points).clip(-1, 1)[1:]
    return points * 0.66 * RADIUS / np.linalg.norm(points[1:], axis=1).mean()


class KPConvLayer(PointConvolution):
    kernel: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, KERNEL_SIZE)
        turn = Rotation.from_euler("z", 2 * np.pi * float(torch.rand(())))
        points = torch.from_numpy(turn.apply(kernel_points())).float()
        self.register_buffer("kernel", points + 0.01 * RADIUS * torch.randn(KERNEL_SIZE, 3))

    @torch.no_grad()
    def influences(self, near: Neighbourhoods) -> Tensor:
        offsets, kernel = near.offsets, self.kernel
        # |δ - κ|² expands to one matrix product, whose terms cancel too much for bfloat16.
        with torch.autocast(offsets.device.type, enabled=False):
            squared = torch.addmm(kernel.square().sum(1), offsets.flatten(0, 1), -2 * kernel.T)
        squared = squared.unflatten(0, offsets.shape[:2]).add_(
            offsets.square().sum(2, keepdim=True)
        )
        return squared.clamp_(0, EXTENT**2).sqrt_().div_(-EXTENT).add_(1).mT


def ball_neighbourhoods(
    sources: list[np.ndarray], supports: list[np.ndarray], device: torch.device
) -> Neighbourhoods:
    """Return the nearest points within the radius, as many as nine in ten supports have at most."""
    found = [
        nearest_on(device, a, b, MOST_NEIGHBOURS, RADIUS)
        for a, b in zip(sources, supports, strict=True)
    ]
    present = np.concatenate([rows < len(a) for rows, a in zip(found, sources, strict=True)])
    k = max(int(np.percentile(present.sum(axis=1), KEPT_PERCENTILE)), 1)
    # The nearest point stands in for a missing one, which changes no maximum.
    rows = [
        np.where(r[:, :k] < len(a), r[:, :k], r[:, :1]) for r, a in zip(found, sources, strict=True)
    ]
    near = Neighbourhoods.of(sources, supports, rows, device)
    near.offsets.masked_fill_(torch.from_numpy(~present[:, :k, None]).to(device), FAR)
    return near


class _BatchNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        # A lone sphere can shrink to one point, which has no variance.
        return super().forward(x.repeat(2, 1))[:1].clone() if len(x) == 1 else super().forward(x)


def _norm(width: int) -> nn.Sequential:
    return nn.Sequential(_BatchNorm(width, momentum=0.02), nn.LeakyReLU(0.1, inplace=True))


def _unary(inputs: int, outputs: int, activated: bool = True) -> nn.Sequential:
    norm = _norm(outputs)
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), norm if activated else norm[0])


def _block(inputs: int, outputs: int) -> Bottleneck:
    middle = outputs // 4
    return Bottleneck(
        _unary(inputs, middle),
        KPConvLayer(middle, middle),
        nn.Sequential(_norm(middle), _unary(middle, outputs, activated=False)),
        _unary(inputs, outputs, activated=False) if inputs != outputs else nn.Identity(),
        nn.LeakyReLU(0.1, inplace=True),
    )


class KPConv(WindowedEncoder):
    feature_size = WIDTHS[0]

    def __init__(self, options: EncoderSettings, spec: InputSpec) -> None:
        super().__init__(options, spec)
        self.stem, self.stem_norm = KPConvLayer(2 + self.channel_count, 64), _norm(64)
        self.widen = nn.ModuleList(_block(width // 2, width) for width in WIDTHS)
        self.repeat = nn.ModuleList(_block(width, width) for width in WIDTHS[1:-1])
        self.down = nn.ModuleList(_block(width, width) for width in WIDTHS[:-1])
        self.up = nn.ModuleList(_unary(fine + coarse, fine) for fine, coarse in pairwise(WIDTHS))

    def make_head(self, classes: int) -> nn.Module:
        return mlp([self.feature_size, self.feature_size, classes], leaky=True)

    @classmethod
    def make_windows(cls, options: EncoderSettings, voxel_size: float) -> Windows:
        return Spheres(
            in_voxels(options.window, voxel_size, SPHERE_VOXELS),
            options.points_per_crop,
            options.test_spheres,
        )

    def run(self, clouds: list[np.ndarray], channels: Tensor, rng: np.random.Generator) -> Tensor:
        heights = self.tensor(np.concatenate(clouds)[:, 2:] * self.spec.voxel_size)
        x = torch.cat([torch.ones_like(heights), heights, channels], dim=1)
        skips, parents = [], []
        for depth, widen in enumerate(self.widen):
            near = ball_neighbourhoods(clouds, clouds, x.device)
            x = widen(x if depth else self.stem_norm(self.stem(x, near)), near)
            if 0 < depth <= len(self.repeat):
                x = self.repeat[depth - 1](x, near)
            skips.append(x)
            if depth < len(self.down):
                coarse = [_coarser(cloud, rng) for cloud in clouds]
                x = self.down[depth](x, ball_neighbourhoods(clouds, coarse, x.device), True)
                parents.append(Neighbourhoods.nearest(coarse, clouds, 1, x.device).rows[:, 0])
                clouds = [cloud / 2 for cloud in coarse]
        return decode(self.up, skips, parents)

    def augmented(self, crop: Voxels, rng: np.random.Generator) -> Voxels:
        stretch = rng.uniform(0.8, 1.2, 3) * [rng.choice([-1, 1]), 1, 1]
        noise = rng.normal(0, NOISE_METRES / self.spec.voxel_size, crop.xyz.shape)
        # Stretched about its own middle, a sphere stays at its height.
        xyz = turned(crop, rng).xyz
        middle = xyz.mean(axis=0)
        return replace(crop, xyz=((xyz - middle) * stretch + middle + noise).astype(np.float32))

    def for_voting(self, crop: Voxels, rng: np.random.Generator) -> Voxels:
        return self.augmented(crop, rng)


def _coarser(cloud: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return barycentres on a randomly oriented grid of twice the cell."""
    return group_means(cloud, group_by_cell(Rotation.from_quat(rng.normal(size=4)).apply(cloud), 2))
