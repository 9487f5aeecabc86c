"""What the pipeline asks of an encoder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from stages.config.sections import EncoderSettings
from stages.encoders.features import FeatureBlock
from stages.geometry.voxels import InputSpec, Voxels
from stages.geometry.windows import Windows


class Encoder(nn.Module, ABC):
    """A network that gives each voxel a feature.

    It does its own cropping, augmentation, neighbour search and batching, so stages know nothing
    of those. A subclass is constructed from the same two arguments as this class.
    """

    feature_size: int
    context_size: int = 0
    """The number of further columns, from middle layers, that `encode` gives."""
    first_size: int = 0
    """The number of columns that `first_layer` gives."""
    sees_whole_tiles: ClassVar[bool]
    """Whether `encode` is one pass over a tile, and not a slow vote over many windows."""

    def __init__(self, options: EncoderSettings, spec: InputSpec) -> None:
        super().__init__()
        self.options, self.spec = options, spec
        self.windows = self.make_windows(options, spec.voxel_size)

    @classmethod
    @abstractmethod
    def make_windows(cls, options: EncoderSettings, voxel_size: float) -> Windows:
        """Return the shape of its training crops."""

    @abstractmethod
    def augmented(self, crop: Voxels, rng: np.random.Generator) -> Voxels:
        """Return a randomly varied copy of a training crop."""

    @abstractmethod
    def forward(self, prepared: Any) -> Tensor:
        """Return the (V, F) features of every voxel of a prepared batch, crop after crop."""

    @abstractmethod
    def encode(self, voxels: Voxels) -> tuple[Tensor, list[FeatureBlock]]:
        """Return the (V, F) features of a whole tile, once trained, and any context."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def tolerates_missing_channels(self) -> bool:
        """Whether it was trained to label clouds that lack some of its channels."""
        return False

    def prepare(self, crops: Sequence[Voxels]) -> Any:
        """Do the work that needs no weights, which training may do ahead in another thread."""
        return crops

    def first_layer(self, inputs: Tensor) -> Tensor:
        """Return the (V, first_size) output of a first layer that needs only (V, I) inputs."""
        return inputs[:, :0]

    def make_head(self, classes: int) -> nn.Module:
        """Return the classifier that it is trained under."""
        return nn.Linear(self.feature_size, classes)
