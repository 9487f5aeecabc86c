"""Layers that several networks share."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

_own = threading.local()


@contextmanager
def untracked_statistics() -> Iterator[None]:
    """Keep this thread's batches out of the running statistics, which another thread updates."""
    _own.is_untracked = True
    try:
        yield
    finally:
        _own.is_untracked = False


class Norm(nn.BatchNorm1d):
    """Batch normalisation that several threads may train at once."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training and len(input) == 1:  # The coarsest level of a tiny crop.
            return 0 * input * self.weight + self.bias
        if self.training and getattr(_own, "is_untracked", False):
            return nn.functional.batch_norm(input, None, None, self.weight, self.bias, True)
        return super().forward(input)


class LinearNorm(nn.Sequential):
    """A linear layer and batch normalisation, which once trained are a single linear map."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__(nn.Linear(inputs, outputs, bias=False), Norm(outputs))
        nn.init.constant_(self[1].get_parameter("weight"), gain)

    def forward(self, input: Tensor) -> Tensor:
        layer: Any
        norm: Any
        layer, norm = self
        if norm.training:
            return super().forward(input)
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        return nn.functional.linear(
            input, layer.weight * scale[:, None], norm.bias - norm.running_mean * scale
        )


def mlp(sizes: Sequence[int], leaky: bool = False) -> nn.Sequential:
    """Return an MLP with ReLU between its layers or, as in KPConv, a leaky one after each."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [
            nn.Linear(inputs, outputs),
            nn.LeakyReLU(0.1) if leaky else nn.ReLU(inplace=True),
        ]
    return nn.Sequential(*(layers if leaky else layers[:-1]))
