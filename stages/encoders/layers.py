"""Layers that several networks share."""

from collections.abc import Sequence
from itertools import pairwise

from torch import nn


def mlp(sizes: Sequence[int], leaky: bool = False) -> nn.Sequential:
    """ReLU between the layers or, as in KPConv's classifier, a leaky one after each."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.LeakyReLU(0.1) if leaky else nn.ReLU()]
    return nn.Sequential(*(layers if leaky else layers[:-1]))
