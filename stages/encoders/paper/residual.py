"""The bottleneck block and the decoder of FKAConv and KPConv."""

import torch
from torch import Tensor, nn

from stages.encoders.neighbour_max import neighbour_max
from stages.encoders.paper.convolution import Neighbourhoods, PointConvolution


class Bottleneck(nn.Module):
    def __init__(
        self,
        narrow: nn.Module,
        convolution: PointConvolution,
        widen: nn.Module,
        shortcut: nn.Module,
        activation: nn.Module,
    ) -> None:
        """`widen` starts with the convolution's normalisation and activation."""
        super().__init__()
        self.narrow, self.convolution, self.widen = narrow, convolution, widen
        self.shortcut, self.activation = shortcut, activation

    def forward(self, x: Tensor, neighbours: Neighbourhoods, strided: bool = False) -> Tensor:
        kept = neighbour_max(x, neighbours.rows) if strided else x
        changed = self.widen(self.convolution(self.narrow(x), neighbours))
        return self.activation(changed + self.shortcut(kept))


def decode(steps: nn.ModuleList, skips: list[Tensor], parents: list[Tensor]) -> Tensor:
    """Go up from the coarsest level: copy the nearest coarse point, join the skip, apply a step."""
    x = skips[-1]
    for depth in reversed(range(len(steps))):
        x = steps[depth](torch.cat([x.index_select(0, parents[depth]), skips[depth]], dim=1))
    return x
