"""One training step of the decoder."""

import numpy as np
import torch
from torch import Tensor, nn

from stages.config.sections import DecoderSettings
from stages.zero_shot.synthesis import decoder_losses as terms
from stages.zero_shot.synthesis.decoder import Decoder

UNSEEN_SAMPLES = 8
MEAN_MOMENTUM = 0.1


class DecoderTrainer(nn.Module):
    """A module, so that the running means are saved and resumed with the weights."""

    unseen_means: Tensor

    def __init__(
        self,
        decoder: Decoder,
        features: Tensor,
        labels: np.ndarray,
        compositions: np.ndarray,
        seen_count: int,
        options: DecoderSettings,
    ) -> None:
        """(N, F) real features, with their (N,) labels and (N, classes) compositions."""
        super().__init__()
        self.decoder, self.features, self.labels, self.options = decoder, features, labels, options
        self.compositions = compositions
        self.classes = np.unique(labels)
        self.unseen = torch.arange(seen_count, len(decoder.vectors), device=features.device)
        self.register_buffer(
            "unseen_means", features.new_zeros(len(self.unseen), features.shape[1])
        )

    def losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        options, decoder = self.options, self.decoder
        label = rng.choice(self.classes)
        composition, own, others = self._draw(label, rng)
        real = self.features[own]
        scene = torch.from_numpy(composition[None]).to(real)
        labels = torch.full((1,), int(label), device=real.device)
        made = decoder(labels, scene, len(own), options.text_masking)[0]
        offset = decoder.offset(labels)

        losses = {"discrepancy": terms.discrepancy(made + offset, real)}
        if weight := options.contrastive_weight:
            negatives = self.features[others]
            losses["contrastive"] = weight * terms.contrastive(
                made, real, negatives, options.temperature
            )
        if weight := options.prototype_weight:
            losses["prototype"] = weight * terms.prototype_alignment(real, offset[0])
        if weight := options.relation_weight:
            means = torch.cat([made.mean(0, keepdim=True), self._update_unseen_means(scene)])
            vectors = decoder.vectors[torch.cat([labels, self.unseen])]
            losses["relation"] = weight * terms.relation(means, vectors)
        return losses

    def _draw(self, label: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Return the composition of a column that holds the class, with rows of the class and rows
        of other classes from surroundings like it."""
        size = self.options.points_per_class
        own, others = np.flatnonzero(self.labels == label), np.flatnonzero(self.labels != label)
        anchor = self.compositions[rng.choice(own)]

        def alike(rows: np.ndarray) -> np.ndarray:
            rows = rng.choice(rows, 8 * size) if len(rows) else rows
            return rows[np.argsort(-(self.compositions[rows] @ anchor), kind="stable")[:size]]

        return anchor, alike(own), alike(others)

    @torch.no_grad()
    def _update_unseen_means(self, scene: Tensor) -> Tensor:
        scenes = scene.repeat(len(self.unseen), 1).scatter_(1, self.unseen[:, None], 1.0)
        made = self.decoder(self.unseen, scenes, UNSEEN_SAMPLES)
        return self.unseen_means.lerp_(made.mean(1), MEAN_MOMENTUM)
