"""ConvPoint (Boulch, 2020), the paper's encoder for S3DIS."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from stages.config.sections import EncoderSettings
from stages.encoders.layers import mlp
from stages.encoders.paper.convolution import Neighbourhoods, PointConvolution
from stages.encoders.paper.windowed import WindowedEncoder, column_windows, turned
from stages.encoders.search import nearest_on
from stages.geometry.voxels import InputSpec, Voxels
from stages.geometry.windows import Windows

KERNEL_SIZE = 16
# For each level: the divisor of the point count, the neighbours, and the width.
DOWN = (
    (1, 16, 64),
    (4, 16, 64),
    (8, 16, 64),
    (32, 16, 64),
    (128, 8, 128),
    (512, 8, 128),
    (1024, 4, 128),
)
UP_NEIGHBOURS = (8, 8, 8, 4, 4, 4)
JITTER = 0.4
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class ConvPointLayer(PointConvolution):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, KERNEL_SIZE)
        bound = (6 / (inputs + outputs)) ** 0.5
        nn.init.uniform_(self.mix.weight, -bound, bound)
        in_ball = normalize(torch.randn(KERNEL_SIZE, 3)) * torch.rand(KERNEL_SIZE, 1) ** (1 / 3)
        self.centres = nn.Parameter(in_ball)
        self.first = nn.Linear(3 * KERNEL_SIZE, 32)
        self.rest = mlp([32, 16, KERNEL_SIZE])

    def influences(self, near: Neighbourhoods) -> Tensor:
        offsets = near.offsets
        radius = offsets.norm(dim=2, keepdim=True).amax(1, keepdim=True)
        unit = offsets / torch.where(radius > 0, radius, 1)
        # The first layer is linear in the 16 differences δ - c, so it folds into a 3 → 32 map.
        weight = self.first.weight.unflatten(1, (KERNEL_SIZE, 3))
        hidden = linear(unit, weight.sum(1), self.first.bias - (weight * self.centres).sum((1, 2)))
        return (self.rest(hidden.relu_()).relu_() / offsets.shape[1]).mT


def least_used_sample(neighbours: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Pick at random among the least-used points; a pick uses its neighbours once, and itself
    100 times. Going through the least used in a random order is the same process."""
    uses = np.zeros(len(neighbours), int)
    picked: list[int] = []
    while len(picked) < count:
        least = uses.min()
        for point in rng.permutation(np.flatnonzero(uses == least)).tolist():
            if uses[point] == least and len(picked) < count:
                picked.append(point)
                uses[neighbours[point]] += 1
                uses[point] += 100
    return np.array(picked)


class ConvPoint(WindowedEncoder):
    feature_size = 128

    def __init__(self, options: EncoderSettings, spec: InputSpec) -> None:
        super().__init__(options, spec)
        widths = [width for _, _, width in DOWN]
        self.down = nn.ModuleList(map(ConvPointLayer, [self.channel_count or 3, *widths], widths))
        joined = [2 * width for width in widths[1:-1]] + widths[-1:]
        self.up = nn.ModuleList(map(ConvPointLayer, joined, widths))
        self.down_norms = nn.ModuleList(map(nn.BatchNorm1d, widths))
        self.up_norms = nn.ModuleList(map(nn.BatchNorm1d, widths[:-1]))

    @classmethod
    def make_windows(cls, options: EncoderSettings, voxel_size: float) -> Windows:
        return column_windows(options, voxel_size, always_replace=True)

    def run(self, clouds: list[np.ndarray], channels: Tensor, rng: np.random.Generator) -> Tensor:
        x = channels if self.channel_count else channels.new_ones(len(channels), 3)
        size, levels, skips = len(clouds[0]), [], []
        rows = [nearest_on(x.device, cloud, cloud, DOWN[0][1]) for cloud in clouds]
        for depth, (divisor, k, _) in enumerate(DOWN):
            sources = clouds
            if depth:
                if depth > 1:
                    rows = [nearest_on(x.device, cloud, cloud, k) for cloud in sources]
                picks = [least_used_sample(own, max(size // divisor, 2), rng) for own in rows]
                clouds = [cloud[pick] for cloud, pick in zip(sources, picks, strict=True)]
                rows = [own[pick] for own, pick in zip(rows, picks, strict=True)]
            near = Neighbourhoods.of(sources, clouds, rows, x.device)
            x = self.down_norms[depth](self.down[depth](x, near)).relu_()
            levels.append(clouds)
            skips.append(x)
        for depth, k in reversed(list(enumerate(UP_NEIGHBOURS))):
            near = Neighbourhoods.nearest(levels[depth + 1], levels[depth], k, x.device)
            x = torch.cat([self.up_norms[depth](self.up[depth](x, near)).relu_(), skips[depth]], 1)
        return x

    def augmented(self, crop: Voxels, rng: np.random.Generator) -> Voxels:
        inputs = crop.inputs.copy()
        if "color" in self.spec.channels:
            channel = inputs[:, self.spec.columns("color")]
            color = channel[:, :3] / 4 + 0.5
            # Brightness, contrast and saturation blend with black, the mean grey and the own grey.
            for kind in rng.permutation(3):
                grey = (color @ LUMA)[:, None]
                anchor = (0 * grey, grey.mean(keepdims=True), grey)[kind]
                color = (anchor + rng.uniform(1 - JITTER, 1 + JITTER) * (color - anchor)).clip(0, 1)
            channel[:, :3] = (4 * color - 2) * channel[:, 3:]
        return turned(replace(crop, inputs=inputs), rng)
