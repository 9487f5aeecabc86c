"""Muon: momentum whose matrix updates are orthogonalised. torch has it only from 2.9."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from stages.runtime.device import mixed_precision, torch_threads
from stages.runtime.threads import threaded

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """The Muon optimiser. Updates are scaled to AdamW's size, so the two share a learning rate."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            # The matrices are small, so one call for all of a shape saves most of the time.
            by_shape = defaultdict(list)
            for matrix in group["params"]:
                if matrix.grad is not None:
                    by_shape[tuple(sorted(matrix.shape))].append(matrix)
            update = partial(self._update, group["lr"], group["weight_decay"])
            lists = sorted(by_shape.values(), key=lambda own: -len(own) * own[0].numel() ** 1.5)
            with torch_threads(1):
                threaded(update, lists)

    @torch.no_grad()
    def _update(self, rate: float, decay: float, matrices: list[Tensor]) -> None:
        first = matrices[0]
        with mixed_precision(first.device), torch_threads(1):
            updates = orthogonalised(torch.stack([self._direction(m) for m in matrices]))
        for matrix, update in zip(matrices, updates.to(first.dtype), strict=True):
            matrix.mul_(1 - rate * decay)
            _wide(matrix).sub_(update, alpha=0.2 * max(first.shape) ** 0.5 * rate)

    def _direction(self, matrix: Any) -> Tensor:
        if not (state := self.state[matrix]):
            state["momentum"] = torch.zeros_like(matrix)
        momentum = state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM)
        return _wide(matrix.grad.lerp(momentum, MOMENTUM))


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


def orthogonalised(matrices: Tensor) -> Tensor:
    """Return (B, m, n) matrices with the same singular vectors, and singular values near 1.

    Fastest if m ≤ n.
    """
    a, b, c = NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
