"""An encoder with the head that it was trained under, and how it wants its input."""

from typing import Any

import numpy as np
import torch
from torch import nn

from stages.config.sections import EncoderSettings
from stages.encoders.catalog import input_spec, make_encoder
from stages.encoders.features import FeatureBlock, VoxelFeatures
from stages.geometry.voxels import InputSpec, Voxels
from stages.storage.checkpoint import Checkpoint


class Backbone(nn.Module):
    def __init__(self, options: EncoderSettings, spec: InputSpec, seen_count: int) -> None:
        super().__init__()
        self.options, self.spec, self.seen_count = options, spec, seen_count
        self.encoder = make_encoder(options, spec)
        self.head = self.encoder.make_head(seen_count)

    @property
    def learnt_size(self) -> int:
        return self.encoder.feature_size + self.encoder.context_size

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    def columns(self, features: str) -> int:
        """Return how many leading columns of the features the setting `features` stands for."""
        return (
            self.learnt_size + self.spec.width if features == "all" else self.encoder.feature_size
        )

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
        parts = [FeatureBlock(features.cpu().numpy()), *context, FeatureBlock(voxels.inputs)]
        return VoxelFeatures(parts), self.head(features).cpu().numpy()

    def checkpoint(self) -> Checkpoint:
        facts: dict[str, Any] = {
            "options": self.options.model_dump(mode="json"),
            "seen_count": self.seen_count,
            "voxel_size": self.spec.voxel_size,
            "channels": self.spec.channels,
            "relief": self.spec.relief,
        }
        return Checkpoint(self.state_dict(), facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, device: torch.device) -> "Backbone":
        facts = checkpoint.facts
        options = EncoderSettings(**facts["options"])
        spec = input_spec(options, facts["voxel_size"], tuple(facts["channels"]), facts["relief"])
        backbone = cls(options, spec, facts["seen_count"])
        backbone.load_state_dict(checkpoint.tensors)
        return backbone.to(device).eval()
