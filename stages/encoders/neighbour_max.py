"""Max-pooling over neighbours, without the (N, k, C) tensor that makes it slow on a CPU."""

from typing import Any

import torch
from torch import Tensor

CACHED_VALUES = 2**20
"""A piece of this size stays in the cache while all of its neighbours are visited."""


def neighbour_max(values: Tensor, neighbours: Tensor) -> Tensor:
    """Return the (N, C) maxima over (k, N) rows of (M, C) values."""
    if values.requires_grad:
        return _NeighbourMax.apply(values, neighbours)
    return _running_max(values, neighbours)


def _running_max(values: Tensor, neighbours: Tensor) -> Tensor:
    if not values.is_cpu:
        return values[neighbours].amax(0)  # A GPU has the bandwidth, and prefers few kernels.
    best = values.new_empty(neighbours.shape[1], values.shape[1])
    count = max(CACHED_VALUES // values.shape[1], 1)
    for own, (first, *others) in zip(best.split(count), neighbours.split(count, 1), strict=True):
        other = torch.empty_like(torch.index_select(values, 0, first, out=own))
        for rows in others:
            torch.maximum(own, torch.index_select(values, 0, rows, out=other), out=own)
    return best


class _NeighbourMax(torch.autograd.Function):
    """The maximum over neighbours, with a gradient.

    Widening a float leaves its low bits zero. Each value carries its row number there, so the
    maximum itself says where its gradient goes, and no argmax is needed.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, neighbours: Tensor) -> Tensor:
        if values.dtype == torch.bfloat16 and len(values) <= 2**16:
            wide, bits, mask = torch.float32, torch.int32, 2**16 - 1
        else:
            wide, bits, mask = torch.float64, torch.int64, 2**29 - 1
        rows = torch.arange(len(values), dtype=bits, device=values.device)
        tagged = values.to(wide, copy=True).view(bits).bitwise_or_(rows[:, None])
        best = _running_max(tagged.view(wide), neighbours).view(bits)
        ctx.save_for_backward(best & mask)
        ctx.shape = values.shape
        return best.bitwise_and_(~mask).view(wide).to(values.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (winners,) = ctx.saved_tensors
        return gradient.new_zeros(ctx.shape).scatter_add_(0, winners.long(), gradient), None
