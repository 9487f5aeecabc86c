"""Max-pooling over neighbours, without the (N, k, C) tensor that makes it slow on a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from stages.runtime.compiled import compiled


def neighbour_max(values: Tensor, neighbours: Tensor) -> Tensor:
    """Return the (N, C) maxima over (N, k) rows of (M, C) values."""
    if not values.is_cpu:
        return values[neighbours].max(1).values  # A GPU has the bandwidth, and prefers few kernels.
    return _NeighbourMax.apply(values.float(), neighbours).to(values.dtype)


class _NeighbourMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, neighbours: Tensor) -> Tensor:
        source, rows = values.detach().contiguous().numpy(), neighbours.numpy()
        best = torch.empty(len(rows), source.shape[1], dtype=values.dtype)
        out = best.numpy()
        if ctx.needs_input_grad[0]:
            ctx.shape, ctx.winners = source.shape, np.empty(out.shape, np.int32)
            _track_maxima(source, rows, out, ctx.winners)
        else:
            _maxima(source, rows, out)
        return best

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        sums = gradient.new_zeros(ctx.shape)
        _add_to_winners(gradient.contiguous().numpy(), ctx.winners, sums.numpy())
        return sums, None


@compiled
def _maxima(values: np.ndarray, neighbours: np.ndarray, out: np.ndarray) -> None:
    last = neighbours.shape[1] - 1
    out.fill(-np.inf)
    for i in range(len(neighbours)):
        for j in range(0, last + 1, 4):  # Four at once save most of the loads and stores.
            a, b = neighbours[i, j], neighbours[i, min(j + 1, last)]
            c, d = neighbours[i, min(j + 2, last)], neighbours[i, min(j + 3, last)]
            for n in range(values.shape[1]):
                out[i, n] = max(values[a, n], values[b, n], values[c, n], values[d, n], out[i, n])


@compiled
def _track_maxima(
    values: np.ndarray, neighbours: np.ndarray, out: np.ndarray, winners: np.ndarray
) -> None:
    """Also note the row that each maximum came from."""
    for i in range(len(neighbours)):
        row = np.int32(neighbours[i, 0])
        for c in range(values.shape[1]):
            out[i, c], winners[i, c] = values[row, c], row
        for j in range(1, neighbours.shape[1]):
            row = np.int32(neighbours[i, j])
            for c in range(values.shape[1]):
                best, other, winner = out[i, c], values[row, c], winners[i, c]
                out[i, c] = max(best, other)
                winners[i, c] = winner ^ (winner ^ row) & -np.int32(other > best)


@compiled
def _add_to_winners(gradient: np.ndarray, winners: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(winners)):
        for c in range(winners.shape[1]):
            sums[np.uint32(winners[i, c]), c] += gradient[i, c]
