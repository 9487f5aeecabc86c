"""The decoder D, which makes features of a class from its vector and a scene's composition."""

import torch
from torch import Tensor, nn

NOISE_SIZE = 300
HIDDEN_SIZE = 256
DROPOUT = 0.5


class Decoder(nn.Module):
    vectors: Tensor
    """(classes, T)"""

    def __init__(self, vectors: Tensor, feature_size: int, tuning: str, prototypes: bool) -> None:
        super().__init__()
        classes, text_size = vectors.shape
        self.register_buffer("vectors", vectors)
        self.tuning = tuning
        self.scene = nn.Linear(classes, text_size) if tuning == "composition" else None
        self.hidden = nn.Linear(NOISE_SIZE + text_size, HIDDEN_SIZE)
        self.output = nn.Linear(HIDDEN_SIZE, feature_size)
        self.prototype = nn.Linear(text_size, feature_size) if prototypes else None

    def forward(
        self, labels: Tensor, compositions: Tensor, count: int, masking: float = 0.0
    ) -> Tensor:
        """Return (K, count, F) features D(z, t * s) from (K,) classes and their (K, classes)
        compositions. The share `masking` of them is made without t."""
        text = self.vectors[labels]
        if self.scene is not None:
            text = text * self.scene(compositions).tanh()
        elif self.tuning == "random":
            text = text * torch.randn_like(text)
        noise = torch.rand(len(text), count, NOISE_SIZE, device=text.device)
        has_text = torch.rand_like(noise[..., :1]) >= masking
        # The layer is linear, so the share of t is found once for all the features of a class.
        of_noise, of_text = self.hidden.weight.split([NOISE_SIZE, text.shape[1]], dim=1)
        hidden = noise @ of_noise.T + self.hidden.bias + has_text * (text @ of_text.T)[:, None]
        # Dropout stays on in synthesis: it is a second source of variety.
        kept = (torch.rand_like(hidden) >= DROPOUT) / (1 - DROPOUT)
        return self.output(kept * nn.functional.leaky_relu(hidden, 0.2))

    def offset(self, labels: Tensor) -> Tensor:
        """Return the (N, F) offset v(t), which is added to D's output."""
        if self.prototype is None:
            return self.vectors.new_zeros(len(labels), self.output.out_features)
        return self.prototype(self.vectors)[labels]
