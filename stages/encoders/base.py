"""What the pipeline asks of an encoder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from stages.encoders.described import Part
from stages.geometry.voxels import Voxels


class Encoder(nn.Module, ABC):
    """An encoder does its own neighbour search and batching, so stages know nothing of either."""

    feature_size: int
    context_size: int = 0
    """Columns of context that `encode` gives."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def prepare(self, crops: Sequence[Voxels]) -> Any:
        """The work that needs no weights, which training may do ahead in another thread."""
        return crops

    @abstractmethod
    def forward(self, prepared: Any) -> Tensor:
        """(V, F) features of every voxel, crop after crop."""

    def make_head(self, classes: int) -> nn.Module:
        """What it is trained under."""
        return nn.Linear(self.feature_size, classes)

    @torch.no_grad()
    def encode(self, voxels: Voxels) -> tuple[Tensor, list[Part]]:
        """The (V, F) features of a whole tile, once trained, and any context."""
        return self.eval()(self.prepare([voxels])), []
