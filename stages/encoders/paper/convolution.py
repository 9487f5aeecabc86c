"""The convolution that all three encoders use. They differ only in its weights a."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from stages.encoders.search import nearest_on
from stages.runtime.device import to_device

PIECE_VALUES = 2**21


@dataclass(frozen=True)
class Neighbourhoods:
    rows: Tensor
    """(N, k) each support point's neighbours among the source points of the whole batch."""
    offsets: Tensor
    """(N, k, 3) from the support point to each neighbour."""
    windows: int

    @classmethod
    def of(
        cls,
        sources: list[np.ndarray],
        supports: list[np.ndarray],
        rows: list[np.ndarray],
        device: torch.device,
    ) -> "Neighbourhoods":
        """Join the windows of a batch, given each one's own (n, k) `rows`."""
        starts = np.cumsum([0, *map(len, sources)])
        joined = np.concatenate([own + start for own, start in zip(rows, starts, strict=False)])
        points, centres, flat = (
            to_device(array, device)
            for array in (np.concatenate(sources), np.concatenate(supports), joined)
        )
        return cls(flat, (gather(points, flat) - centres[:, None]).float(), len(sources))

    @classmethod
    def nearest(
        cls, sources: list[np.ndarray], supports: list[np.ndarray], k: int, device: torch.device
    ) -> "Neighbourhoods":
        rows = [nearest_on(device, a, b, k) for a, b in zip(sources, supports, strict=True)]
        return cls.of(sources, supports, rows, device)


def gather(values: Tensor, rows: Tensor) -> Tensor:
    """Return the (N, k, C) values at (N, k) rows of (M, C).

    The backward pass of index_select is the fast one.
    """
    return values.index_select(0, rows.flatten()).unflatten(0, rows.shape)


class PointConvolution(nn.Module, ABC):
    """A convolution over neighbours j and kernel points m: y(q) = Σ_m W_mᵀ Σ_j a_jm x_j."""

    def __init__(self, inputs: int, outputs: int, kernel_size: int) -> None:
        super().__init__()
        self.mix = nn.Linear(kernel_size * inputs, outputs, bias=False)

    @abstractmethod
    def influences(self, near: Neighbourhoods) -> Tensor:
        """Return the (N, kernel, k) weights a."""

    def forward(self, x: Tensor, neighbours: Neighbourhoods) -> Tensor:
        weights = self.influences(neighbours)
        if torch.is_grad_enabled() or not x.is_cpu:
            return self._mixed(x, weights, neighbours.rows)
        # In pieces, the large intermediate stays in a CPU's cache. Training has to keep it all.
        size = max(PIECE_VALUES // self.mix.in_features, 256)
        pieces = zip(weights.split(size), neighbours.rows.split(size), strict=True)
        return torch.cat([self._mixed(x, *piece) for piece in pieces])

    def _mixed(self, x: Tensor, weights: Tensor, rows: Tensor) -> Tensor:
        return self.mix((weights @ gather(x, rows)).flatten(1))
