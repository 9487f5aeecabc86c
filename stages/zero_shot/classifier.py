"""The classifier C. The estimator U has the same architecture."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stages.config.sections import ClassifierSettings
from stages.encoders.features import FeatureBlock, VoxelFeatures
from stages.encoders.layers import mlp
from stages.evidence.examples import Examples
from stages.runtime.device import by_rows, to_device
from stages.runtime.randomness import seeded
from stages.storage.checkpoint import Checkpoint
from stages.training.folders import TrainingFolders
from stages.training.loop import train

NOISE_ROWS = 4096
SMALL_BATCH = 1024
ROWS_AT_ONCE = 2048


class StandardisedMLP(nn.Module):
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
    def logits(self, features: VoxelFeatures | np.ndarray) -> Tensor:
        """Return (V, outputs) logits, from as many leading columns as it was trained on."""
        blocks = (
            features.blocks if isinstance(features, VoxelFeatures) else [FeatureBlock(features)]
        )
        first: Any = self.layers[0]
        # Standardising is linear too, and a coarse block's share is found once for all its voxels.
        weight = first.weight / self.spread
        bias, parts, start = first.bias - weight @ self.mean, [], 0
        for block in blocks:
            if (own := weight[:, start : start + block.values.shape[1]].T.contiguous()).numel():
                values = torch.from_numpy(block.values[:, : len(own)]).to(own)
                parts.append(
                    (values, own)
                    if block.rows is None
                    else (values @ own, to_device(block.rows, own.device))
                )
            start += len(own)

        def work(rows: slice) -> Tensor:
            x = torch.addmm(bias, parts[0][0][rows], parts[0][1])
            for values, other in parts[1:]:
                x = (
                    x.addmm_(values[rows], other)
                    if other.ndim == 2
                    else x.add_(values.index_select(0, other[rows]))
                )
            return rest(x)

        rest = self.layers[1:]
        return by_rows(work, parts[0][0], ROWS_AT_ONCE).cpu()


def batches(
    examples: Examples, options: ClassifierSettings, seen_count: int, device: torch.device
) -> Callable[[np.random.Generator], tuple[Tensor, Tensor]]:
    """Return a function that draws (B, F) features and their (B,) rows.

    Classes are weighted by how often they are drawn, which is steadier than weighting the loss.
    """
    groups = np.unique(examples.labels * 2 + examples.synthetic, return_inverse=True)[1]
    probabilities = (
        examples.shares / np.bincount(groups, examples.shares)[groups] ** options.balance
    )
    probabilities[examples.labels >= seen_count] *= options.unseen_weight
    bounds = np.cumsum(probabilities)
    features = torch.from_numpy(examples.features).to(device)

    def draw(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        drawn = np.searchsorted(bounds, rng.random(options.batch_size) * bounds[-1])
        rows = torch.from_numpy(drawn).to(device)
        return features.index_select(0, rows).float(), rows

    return draw


@dataclass(frozen=True)
class ClassifierOutputs:
    """The classifier's logits for one tile, and what each of its outputs stands for."""

    logits: Tensor
    """(V, outputs)"""
    labels: np.ndarray
    """(outputs,) each one's class, or NO_CLASS."""
    synthetic: np.ndarray
    """(outputs,) true for those that were learnt from synthetic features."""
    class_count: int

    def lack_examples(self, labels: np.ndarray) -> np.ndarray:
        """Return a mask of those of these classes that have no real example."""
        return ~np.isin(labels, self.labels[~self.synthetic])

    def probabilities(self, among: np.ndarray | bool = True) -> np.ndarray:
        """Return the (V, classes) softmax over the outputs that a mask selects, summed by class."""
        chosen = among & (self.labels >= 0)
        # Stored class by class, sums and maxima over the classes run along long rows.
        shares = self.logits.T[torch.from_numpy(chosen)].contiguous().softmax(0)
        totals = shares.new_zeros(self.class_count, len(self.logits))
        return totals.index_add_(0, torch.from_numpy(self.labels[chosen]), shares).numpy().T


class Classifier(StandardisedMLP):
    """An MLP with one output for a class's real examples and another for its synthetic ones, so
    that a guess from a name does not blur what was learnt from real points."""

    def __init__(
        self, columns: int, options: ClassifierSettings, labels: list[int], synthetic: list[bool]
    ) -> None:
        super().__init__(columns, options, len(labels))
        self.options, self.labels, self.synthetic = options, np.array(labels), np.array(synthetic)

    @classmethod
    def fit(
        cls,
        examples: Examples,
        options: ClassifierSettings,
        seen_count: int,
        seed: int,
        device: torch.device,
        standardise: bool = True,
        folders: TrainingFolders | None = None,
    ) -> "Classifier":
        outputs, slots = np.unique(examples.labels * 2 + examples.synthetic, return_inverse=True)
        columns = examples.features.shape[1]
        seeded(seed)
        classifier = cls(columns, options, (outputs // 2).tolist(), (outputs % 2 == 1).tolist())
        if standardise:
            classifier.standardise_on(examples.features[~examples.synthetic])
        draw = batches(examples, options, seen_count, device)
        targets = torch.from_numpy(slots).to(device)
        # Drawing fresh noise would take longer than the rest of a step.
        noise = options.feature_noise * torch.randn(NOISE_ROWS, columns).to(device)

        def losses(rng: np.random.Generator) -> dict[str, Tensor]:
            features, rows = draw(rng)
            logits = classifier(features, noise[torch.randint_like(rows, NOISE_ROWS)])
            return {"cross-entropy": nn.functional.cross_entropy(logits, targets[rows])}

        train(
            classifier.to(device),
            losses,
            options,
            seed,
            "classifier",
            folders,
            is_small=options.batch_size <= SMALL_BATCH,
        )
        return classifier

    def outputs(self, features: VoxelFeatures | np.ndarray, class_count: int) -> ClassifierOutputs:
        return ClassifierOutputs(self.logits(features), self.labels, self.synthetic, class_count)

    def checkpoint(self) -> Checkpoint:
        facts = {
            "options": self.options.model_dump(mode="json"),
            "labels": self.labels.tolist(),
            "imagined": self.synthetic.tolist(),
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
