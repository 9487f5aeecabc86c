"""The decoder D, which makes features of a class from its vector and a scene's composition."""

import torch
from torch import Tensor, nn

NOISE_SIZE = 300
HIDDEN_SIZE = 256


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

    def forward(self, labels: Tensor, compositions: Tensor, masking: float = 0.0) -> Tensor:
        """Return (N, F) features D(z, t * s) from (N,) classes and (N, classes) compositions."""
        text = self.vectors[labels]
        if self.scene is not None:
            text = text * self.scene(compositions).tanh()
        elif self.tuning == "random":
            text = text * torch.randn_like(text)
        text = text * (torch.rand_like(text[:, :1]) >= masking)
        noise = torch.rand(len(text), NOISE_SIZE, device=text.device)
        hidden = nn.functional.leaky_relu(self.hidden(torch.cat([noise, text], dim=1)), 0.2)
        # Dropout stays on in synthesis: it is a second source of variety.
        return self.output(nn.functional.dropout(hidden, 0.5, training=True))

    def offset(self, labels: Tensor) -> Tensor:
        """Return the (N, F) offset v(t), which is added to D's output."""
        if self.prototype is None:
            return self.vectors.new_zeros(len(labels), self.output.out_features)
        return self.prototype(self.vectors)[labels]
