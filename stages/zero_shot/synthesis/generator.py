"""The decoder with all that synthesis needs beside it."""

import torch
from torch import Tensor, nn

from stages.config.sections import DecoderSettings
from stages.evidence.examples import Examples
from stages.storage.checkpoint import Checkpoint
from stages.zero_shot.synthesis.decoder import Decoder

TYPICAL_SQUARED_NORM = 64
"""Features are scaled to this, whatever their size, to suit the discrepancy's fixed kernels."""


class Generator(nn.Module):
    contexts: Tensor
    shares: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(
        self,
        options: DecoderSettings,
        vectors: Tensor,
        contexts: Tensor,
        shares: Tensor,
        columns: int,
    ) -> None:
        super().__init__()
        self.options = options
        self.decoder = Decoder(vectors, columns, options.tuning, options.prototype_weight > 0)
        if self.decoder.prototype:
            self.decoder.prototype.requires_grad_(options.train_offset)
        self.register_buffer("contexts", contexts)
        self.register_buffer("shares", shares)
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("scale", torch.ones(()))

    def standardise_on(self, features: Tensor) -> Tensor:
        """Return (N, F) real features in the space where the decoder then works."""
        self.mean.copy_(features.mean(0))
        variance = (features - self.mean).square().sum(1).mean()
        self.scale.copy_((variance / TYPICAL_SQUARED_NORM).sqrt().clamp(min=1e-6))
        return (features - self.mean) / self.scale

    @torch.no_grad()
    def sample(self, per_class: int, seen_count: int) -> Examples:
        parts = [Examples.empty(len(self.mean))]
        for label in self.shares.nonzero()[:, 0].tolist():
            labels = torch.full((per_class,), label, device=self.mean.device)
            contexts = self.contexts[label, torch.randint_like(labels, self.contexts.shape[1])]
            made = self.decoder(labels, contexts, 1)[:, 0] + self.decoder.offset(labels)
            features = (made * self.scale + self.mean).cpu().numpy()
            share = float(self.shares[label])
            parts.append(Examples.of_class(features, label, share, synthetic=label >= seen_count))
        return Examples.joined(parts)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.state_dict(), {"options": self.options.model_dump(mode="json")})

    @classmethod
    def restore(cls, checkpoint: Checkpoint, device: torch.device) -> "Generator":
        tensors = checkpoint.tensors
        generator = cls(
            DecoderSettings(**checkpoint.facts["options"]),
            tensors["decoder.vectors"],
            tensors["contexts"],
            tensors["shares"],
            len(tensors["mean"]),
        )
        generator.load_state_dict(tensors)
        return generator.to(device).eval()
