"""An encoder with the head that it was trained under, and how it wants its input."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import nn

from stages.artifacts.checkpoint import Checkpoint
from stages.config.settings import EncoderSettings
from stages.encoders.base import Encoder
from stages.encoders.pyramid import PyramidEncoder
from stages.geometry.voxels import InputSpec, Voxels


def make_encoder(options: EncoderSettings, spec: InputSpec) -> Encoder:
    return PyramidEncoder(spec.width, options.widths, options.depths, options.feature_size)


class Backbone(nn.Module):
    def __init__(self, options: EncoderSettings, spec: InputSpec, seen_count: int) -> None:
        super().__init__()
        self.options, self.spec = options, spec
        self.encoder = make_encoder(options, spec)
        self.head = nn.Linear(self.encoder.feature_size, seen_count)

    @property
    def learnt_size(self) -> int:
        return self.encoder.feature_size + self.encoder.context_size

    def columns(self, features: str) -> int:
        """How many leading columns of `describe` the `features` setting stands for."""
        return (
            self.learnt_size + self.spec.width if features == "all" else self.encoder.feature_size
        )

    @torch.no_grad()
    def describe(self, voxels: Voxels) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's feature, context and inputs side by side, and its (V, seen) logits."""
        learnt = self.encoder.encode(voxels)
        logits = self.head(learnt[:, : self.encoder.feature_size])
        return np.concatenate([learnt.cpu().numpy(), voxels.inputs], axis=1), logits.cpu().numpy()

    def checkpoint(self) -> Checkpoint:
        facts: dict[str, Any] = {
            "options": self.options.model_dump(mode="json"),
            "seen_count": self.head.out_features,
            **asdict(self.spec),
        }
        return Checkpoint(self.state_dict(), facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, device: torch.device) -> "Backbone":
        facts = checkpoint.facts
        spec = InputSpec(facts["voxel_size"], tuple(facts["channels"]))
        backbone = cls(EncoderSettings(**facts["options"]), spec, facts["seen_count"])
        backbone.load_state_dict(checkpoint.tensors)
        return backbone.to(device).eval()
