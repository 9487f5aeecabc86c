"""The classifier C. The estimator U has the same architecture."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from stages.artifacts.checkpoint import Checkpoint
from stages.artifacts.job import Job
from stages.config.settings import ClassifierSettings
from stages.encoders.described import Described
from stages.encoders.layers import mlp
from stages.training.loop import seeded, train
from stages.zero_shot.examples import Examples

NOISE_ROWS = 4096
ROWS_AT_ONCE = 2048


class Head(nn.Module):
    """An MLP on standardised features."""

    mean: Tensor
    spread: Tensor

    def __init__(self, columns: int, options: ClassifierSettings, outputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))
        self.layers = mlp([columns, *options.hidden, outputs], options.leaky)

    def standardise_on(self, features: np.ndarray) -> None:
        self.mean.copy_(torch.from_numpy(features.mean(axis=0, dtype=np.float64)))
        self.spread.copy_(torch.from_numpy(features.std(axis=0, dtype=np.float64) + 0.05))

    def forward(self, features: Tensor, noise: Tensor | None = None) -> Tensor:
        standardised = (features - self.mean).div_(self.spread)
        return self.layers(standardised if noise is None else standardised + noise)

    @torch.no_grad()
    def logits(self, described: Described | np.ndarray) -> Tensor:
        """It takes as many leading columns as it was trained on."""
        starts = range(0, max(len(described), 1), ROWS_AT_ONCE)
        rows = (described[start : start + ROWS_AT_ONCE] for start in starts)
        pieces = (torch.from_numpy(some[:, : len(self.mean)]) for some in rows)
        return torch.cat([self(piece.to(self.mean)) for piece in pieces]).cpu()


def batches(
    examples: Examples, options: ClassifierSettings, seen_count: int, device: torch.device
) -> Callable[[np.random.Generator], tuple[Tensor, Tensor]]:
    """A function that draws (B, F) features and their (B,) rows.

    Classes are weighted by how often they are drawn, which is steadier than weighting the loss.
    """
    groups = np.unique(examples.labels * 2 + examples.imagined, return_inverse=True)[1]
    chances = examples.shares / np.bincount(groups, examples.shares)[groups] ** options.balance
    chances[examples.labels >= seen_count] *= options.unseen_weight
    bounds = np.cumsum(chances)
    features = torch.from_numpy(examples.features).to(device)

    def draw(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        drawn = np.searchsorted(bounds, rng.random(options.batch_size) * bounds[-1])
        rows = torch.from_numpy(drawn).to(device)
        return features.index_select(0, rows).float(), rows

    return draw


class Classifier(Head):
    """It has one output for a class's real examples and another for its imagined ones, so that
    a guess from a name does not blur what was learnt from real points."""

    def __init__(
        self, columns: int, options: ClassifierSettings, labels: list[int], imagined: list[bool]
    ) -> None:
        super().__init__(columns, options, len(labels))
        self.options, self.labels, self.imagined = options, np.array(labels), np.array(imagined)

    @classmethod
    def fit(
        cls,
        examples: Examples,
        options: ClassifierSettings,
        seen_count: int,
        seed: int,
        device: torch.device,
        standardise: bool = True,
        job: Job | None = None,
    ) -> "Classifier":
        outputs, slots = np.unique(examples.labels * 2 + examples.imagined, return_inverse=True)
        columns = examples.features.shape[1]
        seeded(seed)
        classifier = cls(columns, options, (outputs // 2).tolist(), (outputs % 2 == 1).tolist())
        if standardise:
            classifier.standardise_on(examples.features[~examples.imagined])
        draw = batches(examples, options, seen_count, device)
        targets = torch.from_numpy(slots).to(device)
        # Drawing fresh noise would take longer than the rest of a step.
        noise = options.feature_noise * torch.randn(NOISE_ROWS, columns).to(device)

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            features, rows = draw(rng)
            logits = classifier(features, noise[torch.randint_like(rows, NOISE_ROWS)])
            return {"cross-entropy": nn.functional.cross_entropy(logits, targets[rows])}

        train(classifier.to(device), losses, options, seed, "classifier", job)
        return classifier

    def probabilities(self, logits: Tensor, outputs: np.ndarray, class_count: int) -> np.ndarray:
        """(V, classes): the softmax over the outputs that a mask selects, summed by class."""
        outputs = outputs & (self.labels >= 0)
        # Stored class by class, sums and maxima over the classes run along long rows.
        chances = logits.T[torch.from_numpy(outputs)].contiguous().softmax(0)
        totals = chances.new_zeros(class_count, len(logits))
        return totals.index_add_(0, torch.from_numpy(self.labels[outputs]), chances).numpy().T

    def checkpoint(self) -> Checkpoint:
        facts = {
            "options": self.options.model_dump(mode="json"),
            "labels": self.labels.tolist(),
            "imagined": self.imagined.tolist(),
        }
        return Checkpoint(self.state_dict(), facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, device: torch.device) -> "Classifier":
        facts = checkpoint.facts
        options = ClassifierSettings(**facts["options"])
        classifier = cls(
            len(checkpoint.tensors["mean"]), options, facts["labels"], facts["imagined"]
        )
        classifier.load_state_dict(checkpoint.tensors)
        return classifier.to(device).eval()
