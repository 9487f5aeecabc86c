"""FKAConv (Boulch, Puy and Marlet, 2020), the paper's encoder for ScanNet."""

from itertools import pairwise

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from stages.config.sections import EncoderSettings
from stages.encoders.paper.convolution import Neighbourhoods, PointConvolution
from stages.encoders.paper.residual import Bottleneck, decode
from stages.encoders.paper.windowed import WindowedEncoder, column_windows, turned
from stages.geometry.grid import group_by_cell
from stages.geometry.voxels import InputSpec, Voxels
from stages.geometry.windows import Windows

KERNEL_SIZE = NEIGHBOURS = 16
WIDTHS = (64, 128, 256, 512, 1024)
RADIUS_MOMENTUM = 0.1
FINEST_CELL = 1e-4


class FKAConvLayer(PointConvolution):
    radius: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, KERNEL_SIZE)
        self.register_buffer("radius", torch.ones(()))
        self.alpha, self.beta = nn.Parameter(torch.ones(())), nn.Parameter(torch.ones(()))
        sizes = (3, 2 * KERNEL_SIZE, 2 * KERNEL_SIZE)
        self.a, self.b, self.c = (nn.Linear(size, KERNEL_SIZE, bias=False) for size in sizes)
        # One group a channel is instance normalisation.
        self.a_norm, self.b_norm = (nn.GroupNorm(KERNEL_SIZE, KERNEL_SIZE) for _ in range(2))

    def influences(self, near: Neighbourhoods) -> Tensor:
        # As (windows, channels, k, supports), sums and maxima over k run along whole rows.
        offsets = near.offsets.unflatten(0, (near.windows, -1)).permute(0, 3, 2, 1).contiguous()
        distances = offsets.square().sum(1, keepdim=True).sqrt()
        if self.training:
            self.radius.lerp_(distances.amax(2).mean(), RADIUS_MOMENTUM)
        s = torch.sigmoid(self.beta - self.alpha * distances)
        w = s.shape[2] * s / (s.sum(2, keepdim=True) + 1e-6)
        h = self.a_norm(_along_channels(self.a.weight, offsets / self.radius)).relu_()
        w = w.to(h.dtype)
        g = self.b_norm(_with_maximum(self.b.weight, h, w)).relu_()
        a = w * _with_maximum(self.c.weight, g, w).relu_()
        return a.permute(0, 3, 1, 2).flatten(0, 1).contiguous()


def _along_channels(weight: Tensor, x: Tensor) -> Tensor:
    return torch.bmm(weight.expand(len(x), -1, -1), x.flatten(2)).unflatten(2, x.shape[2:])


def _with_maximum(weight: Tensor, h: Tensor, w: Tensor) -> Tensor:
    """Return the linear map of [h_j, max_i w_i h_i], without copying the maximum for each
    neighbour.
    """
    own, shared = weight.chunk(2, dim=1)
    return _along_channels(own, h) + _along_channels(shared, (w * h).amax(2, keepdim=True))


def quantised_sample(cloud: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` rows: a point of each cell of a randomly turned grid, then of finer grids."""
    rotated = Rotation.from_quat(rng.normal(size=4)).apply(cloud)
    cell = float(np.linalg.norm(np.ptp(rotated, axis=0))) / count**0.5
    remaining, picked = rng.permutation(len(cloud)), np.empty(0, int)
    while len(picked) < count:
        cells = group_by_cell(rotated[remaining], max(cell, FINEST_CELL))
        first = np.sort(np.unique(cells, return_index=True)[1])
        picked = np.concatenate([picked, remaining[first]])
        remaining, cell = np.delete(remaining, first), cell / 2
    return picked[:count]


def _unary(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


def _block(inputs: int, outputs: int) -> Bottleneck:
    middle = inputs // 2
    return Bottleneck(
        _unary(inputs, middle),
        FKAConvLayer(middle, middle),
        nn.Sequential(nn.BatchNorm1d(middle), nn.ReLU(inplace=True), _unary(middle, outputs)[:2]),
        nn.Linear(inputs, outputs) if inputs != outputs else nn.Identity(),
        nn.ReLU(inplace=True),
    )


class FKAConv(WindowedEncoder):
    feature_size = WIDTHS[0]

    def __init__(self, options: EncoderSettings, spec: InputSpec) -> None:
        super().__init__(options, spec)
        self.stem = FKAConvLayer(self.channel_count or 3, WIDTHS[0])
        self.stem_norm = nn.BatchNorm1d(WIDTHS[0])
        self.down = nn.ModuleList(_block(fine, coarse) for fine, coarse in pairwise(WIDTHS))
        self.blocks = nn.ModuleList(_block(width, width) for width in WIDTHS)
        self.up = nn.ModuleList(_unary(fine + coarse, fine) for fine, coarse in pairwise(WIDTHS))

    @classmethod
    def make_windows(cls, options: EncoderSettings, voxel_size: float) -> Windows:
        return column_windows(options, voxel_size, always_replace=False)

    def run(self, clouds: list[np.ndarray], channels: Tensor, rng: np.random.Generator) -> Tensor:
        x = channels if self.channel_count else channels.new_ones(len(channels), 3)
        clouds = [cloud * self.spec.voxel_size for cloud in clouds]
        near = Neighbourhoods.nearest(clouds, clouds, NEIGHBOURS, x.device)
        skips = [self.blocks[0](self.stem_norm(self.stem(x, near)).relu_(), near)]
        parents = []
        for depth, down in enumerate(self.down, 1):
            finer, count = clouds, max(len(clouds[0]) // 4, 2)
            picks = [quantised_sample(cloud, count, rng) for cloud in finer]
            clouds = [cloud[pick] for cloud, pick in zip(finer, picks, strict=True)]
            # The picked points' neighbours among the finer ones are already known.
            rows = self.tensor(np.concatenate([p + n * len(finer[0]) for n, p in enumerate(picks)]))
            x = down(
                skips[-1], Neighbourhoods(near.rows[rows], near.offsets[rows], near.windows), True
            )
            near = Neighbourhoods.nearest(clouds, clouds, NEIGHBOURS, x.device)
            skips.append(self.blocks[depth](x, near))
            parents.append(Neighbourhoods.nearest(clouds, finer, 1, x.device).rows[:, 0])
        return decode(self.up, skips, parents)

    def augmented(self, crop: Voxels, rng: np.random.Generator) -> Voxels:
        return turned(crop, rng)
