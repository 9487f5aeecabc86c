"""Layers that several networks share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """In float32 torch multiplies with MKL, which on AMD's CPUs has half the speed of oneDNN.
    That is reached only through the operator which torch.compile emits, and has no gradient."""
    plain = not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    if HAS_ONEDNN and plain and x.is_cpu and x.dtype == torch.float32 and len(x):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return nn.functional.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class LinearNorm(nn.Sequential):
    """A linear layer and batch normalisation, which once trained are a single linear map."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs))
        nn.init.constant_(self[1].get_parameter("weight"), gain)

    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            return super().forward(input)
        layer: Any
        norm: Any
        layer, norm = self
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        return linear(input, layer.weight * scale[:, None], norm.bias - norm.running_mean * scale)


def mlp(sizes: Sequence[int], leaky: bool = False) -> nn.Sequential:
    """ReLU between the layers or, as in KPConv's classifier, a leaky one after each."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [Linear(inputs, outputs), nn.LeakyReLU(0.1) if leaky else nn.ReLU(inplace=True)]
    return nn.Sequential(*(layers if leaky else layers[:-1]))
