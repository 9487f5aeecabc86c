"""An encoder with the head that it was trained under, and how it wants its input."""

from typing import Any

import numpy as np
import torch
from torch import nn

from stages.config.sections import EncoderSettings
from stages.encoders.catalog import input_spec, make_encoder
from stages.encoders.features import FeatureBlock, VoxelFeatures
from stages.geometry.voxels import InputSpec, Voxels
from stages.runtime.device import to_device
from stages.storage.checkpoint import Checkpoint


class Backbone(nn.Module):
    def __init__(
        self,
        options: EncoderSettings,
        spec: InputSpec,
        seen_count: int,
        joins_first_layer: bool = False,
    ) -> None:
        super().__init__()
        self.options, self.spec, self.seen_count = options, spec, seen_count
        self.joins_first_layer = joins_first_layer
        """Whether the features have the encoder's first layer right after its last."""
        self.encoder = make_encoder(options, spec)
        self.head = self.encoder.make_head(seen_count)

    @property
    def learnt_size(self) -> int:
        return self._outer_size + self.encoder.context_size

    @property
    def _outer_size(self) -> int:
        return self.encoder.feature_size + self.joins_first_layer * self.encoder.first_size

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    def columns(self, features: str) -> int:
        """Return how many leading columns of the features the setting `features` stands for."""
        return self.learnt_size + self.spec.width if features == "all" else self._outer_size

    @torch.no_grad()
    def extract_features(
        self, voxels: Voxels, is_window: bool = False
    ) -> tuple[VoxelFeatures, np.ndarray]:
        """Return each voxel's feature, context and inputs, and its (V, seen) logits."""
        encoder = self.encoder
        if is_window:
            features, context = encoder(encoder.prepare([voxels])), list[FeatureBlock]()
        else:
            features, context = encoder.encode(voxels)
        logits = self.head(features).cpu().numpy()
        return self.joined(features.cpu().numpy(), context, voxels.inputs), logits

    @torch.no_grad()
    def joined(
        self, last: np.ndarray, context: list[FeatureBlock], inputs: np.ndarray
    ) -> VoxelFeatures:
        """Return the features of voxels from their (V, F) last layer, context and (V, I) inputs."""
        blocks = [FeatureBlock(last), *context, FeatureBlock(inputs)]
        if self.joins_first_layer:
            first = self.encoder.first_layer(to_device(inputs, self.device).float())
            blocks.insert(1, FeatureBlock(first.cpu().numpy()))
        return VoxelFeatures(blocks)

    def checkpoint(self) -> Checkpoint:
        facts: dict[str, Any] = {
            "options": self.options.model_dump(mode="json"),
            "seen_count": self.seen_count,
            "voxel_size": self.spec.voxel_size,
            "channels": self.spec.channels,
            "relief": self.spec.relief,
            "joins_first_layer": self.joins_first_layer,
        }
        return Checkpoint(self.state_dict(), facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, device: torch.device) -> "Backbone":
        facts = checkpoint.facts
        options = EncoderSettings(**facts["options"])
        spec = input_spec(options, facts["voxel_size"], tuple(facts["channels"]), facts["relief"])
        backbone = cls(options, spec, facts["seen_count"], facts["joins_first_layer"])
        backbone.load_state_dict(checkpoint.tensors)
        return backbone.to(device).eval()
