"""What the three encoders share: batching, and voting over windows."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from stages.clouds.cloud import CHANNEL_WIDTHS
from stages.config.sections import EncoderSettings
from stages.encoders.base import Encoder
from stages.encoders.features import FeatureBlock
from stages.geometry.neighbours import nearest
from stages.geometry.voxels import InputSpec, Voxels
from stages.geometry.windows import Columns
from stages.runtime.device import to_device

WINDOWS_PER_BATCH = 4
COLUMN_VOXELS, SPHERE_VOXELS = 40, 128
"""The default widths of a window."""
CHANNEL_SCALE = 0.25
"""Takes colour from the pipeline's range to the paper's RGB/255 - 0.5."""


class WindowedEncoder(Encoder):
    sees_whole_tiles = False

    def __init__(self, options: EncoderSettings, spec: InputSpec) -> None:
        super().__init__(options, spec)
        self.channel_count = sum(CHANNEL_WIDTHS[name] for name in spec.channels)

    @abstractmethod
    def run(self, clouds: list[np.ndarray], channels: Tensor, rng: np.random.Generator) -> Tensor:
        """Return (N, F) features from each window's (n, 3) coordinates and all (N, C) channels."""

    def for_voting(self, crop: Voxels, rng: np.random.Generator) -> Voxels:
        return crop

    def forward(self, prepared: Sequence[Voxels]) -> Tensor:
        inputs = np.concatenate([crop.inputs for crop in prepared])
        columns = [inputs[:, self.spec.columns(name)][:, :-1] for name in self.spec.channels]
        channels = CHANNEL_SCALE * np.concatenate([inputs[:, :0], *columns], axis=1)
        # Sampling follows the step's seed in training, and is fixed afterwards.
        rng = np.random.default_rng(int(torch.randint(2**62, ())) if self.training else 0)
        return self.run([crop.xyz for crop in prepared], self.tensor(channels), rng)

    def tensor(self, array: np.ndarray) -> Tensor:
        return to_device(array, self.device)

    @torch.no_grad()
    def encode(self, voxels: Voxels) -> tuple[Tensor, list[FeatureBlock]]:
        """Return each voxel's mean feature over the windows that hold it.

        One in none copies its nearest in any.
        """
        self.eval()
        rng = np.random.default_rng(0)
        votes = self.tensor(np.zeros(len(voxels), np.float32))
        sums = votes.new_zeros(len(voxels), self.feature_size)
        windows = self.windows.cover(voxels.xyz, rng)
        while batch := list(islice(windows, WINDOWS_PER_BATCH)):
            rows = self.tensor(np.concatenate(batch))
            sums.index_add_(0, rows, self([self.for_voting(voxels.take(r), rng) for r in batch]))
            votes += torch.bincount(rows, minlength=len(votes))
        means = sums.div_(votes.clamp(min=1)[:, None])
        voted, missed = (np.flatnonzero(mask.cpu()) for mask in (votes > 0, votes == 0))
        if len(missed):
            sources = voted[nearest(voxels.xyz[voted], voxels.xyz[missed], 1)[:, 0]]
            means[self.tensor(missed)] = means[self.tensor(sources)]
        return means, []


def column_windows(options: EncoderSettings, voxel_size: float, always_replace: bool) -> Columns:
    width = in_voxels(options.window, voxel_size, COLUMN_VOXELS)
    test_width = in_voxels(options.test_window, voxel_size, width)
    test_stride = in_voxels(options.test_stride, voxel_size, width / 2)
    return Columns(width, options.points_per_crop, always_replace, test_width, test_stride)


def in_voxels(metres: float | None, voxel_size: float, default: float) -> float:
    return metres / voxel_size if metres else default


def turned(crop: Voxels, rng: np.random.Generator) -> Voxels:
    """Return a crop centred in x and y, and rotated about z at random."""
    angle = rng.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle), np.sin(angle)
    xyz = crop.xyz.copy()
    xyz[:, :2] = (xyz[:, :2] - xyz[:, :2].mean(axis=0)) @ np.array([[cos, sin], [-sin, cos]])
    return replace(crop, xyz=xyz)
