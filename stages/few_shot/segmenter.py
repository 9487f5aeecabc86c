"""The embedding under a part head: fine-tuning it, and labelling shapes with it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from stages.config.sections import EmbeddingSettings, ShapeTraining
from stages.encoders.pyramid_network import Pyramid
from stages.few_shot.budget import LabelledShape
from stages.few_shot.embedding import drawing_probabilities, make_embedding
from stages.geometry.voxels import Voxels
from stages.runtime.device import mixed_precision, to_device
from stages.shapes.parts import Parts
from stages.shapes.sample import Blend, Sample
from stages.training.folders import TrainingFolders
from stages.training.loop import train

HEAD_GAIN = 3
"""The part head starts from zero, and would otherwise learn as slowly as the pre-trained layers."""
SMOOTHING = 0.1
SPECK_OF_PART, SPECK_OF_SHAPE = 0.25, 0.03
"""A predicted part is a speck if it is below both these shares: of its usual size, and of all."""
OTHER_CATEGORY = -1e4
SHAPES_AT_ONCE = 32
SHRINKAGE = 0.1
"""The share of the mean variance that is added to each, when categories are told apart."""

UnlabelledShape = tuple[Sample, str]
"""A shape's voxels and its category."""


class Segmenter(nn.Module):
    usual_shares: Tensor
    known: Tensor

    def __init__(self, size: EmbeddingSettings, parts: Parts) -> None:
        super().__init__()
        self.size, self.parts, self.categories = size, parts, list(parts.categories)
        self.embedding = make_embedding(size)
        self.part_head = nn.Linear(size.feature_size, len(parts.names))
        self.category_head = nn.Linear(2 * size.feature_size, len(self.categories))
        self.category_head.requires_grad_(False)
        for weights in (*self.part_head.parameters(), *self.category_head.parameters()):
            nn.init.zeros_(weights)
        self.register_buffer("usual_shares", torch.zeros(len(parts.names)))
        self.register_buffer("known", torch.zeros(len(self.categories), dtype=torch.bool))

    @property
    def known_categories(self) -> list[str]:
        return list(compress(self.categories, self.known.tolist()))

    def forward(self, pyramid: Pyramid) -> tuple[Tensor, Tensor]:
        """Return the (V, parts) logits and the (V, F) features of all voxels."""
        features = self.embedding(pyramid)
        return self.part_head(features).float() * HEAD_GAIN, features

    def fit(
        self,
        sources: Sequence[tuple[Sequence[LabelledShape], int]],
        options: ShapeTraining,
        seed: int,
        name: str,
        folders: TrainingFolders | None,
    ) -> None:
        """Train on lists of shapes, each given with how many of it a step takes. The first has the
        true labels. `name` is the section of the settings that `options` are."""
        device = self.embedding.device
        odds = [drawing_probabilities([s.category for s in shapes]) for shapes, _ in sources]
        self._note_usual_shares(sources[0][0])

        def draw(rng: np.random.Generator) -> Any:
            batch = [
                shapes[number]
                for (shapes, count), probabilities in zip(sources, odds, strict=True)
                for number in rng.choice(len(shapes), count, p=probabilities)
            ]
            pyramid = self.embedding.prepare([s.sample.varied(options.warp, rng) for s in batch])
            sizes = [len(shape.sample) for shape in batch]
            # Only the voxels with a labelled point take part, by their category's labels alone.
            targets = [self._targets(shape) for shape in batch]
            rows = np.flatnonzero(np.concatenate([s.counts.any(axis=1) for s in batch]))
            labels = np.repeat([labels for labels, _ in targets], sizes, axis=0)[rows]
            arrays = rows, labels, np.concatenate([values for _, values in targets])
            return pyramid, len(batch), *(to_device(array, device) for array in arrays)

        def losses(batch: Any) -> dict[str, Tensor]:
            pyramid, count, rows, labels, targets = batch
            with mixed_precision(device):
                logits, _ = self(pyramid)
            own = logits.index_select(0, rows).gather(1, labels.clamp(min=0))
            log_probabilities = own.masked_fill(labels < 0, OTHER_CATEGORY).T.log_softmax(0).T
            return {"parts": -(log_probabilities * targets).sum() / count}

        train(self, losses, options, seed, name, folders, draw)

    def _targets(self, shape: LabelledShape) -> tuple[np.ndarray, np.ndarray]:
        """Return the category's (P,) labels and its labelled voxels' (L, P) weights, padded to the
        most parts of any category.

        A part weighs as the root of its size, since IoU ignores size.
        """
        labels, width = self.parts.labels[shape.category], max(map(len, self.parts.labels.values()))
        counts = shape.counts[shape.counts.any(axis=1)]
        weights = counts / np.sqrt(counts.sum(axis=0).clip(1))
        weights = weights / weights.sum() + SMOOTHING / weights.size
        padding = width - len(labels)
        return np.array([*labels, *[-1] * padding]), np.pad(weights, ((0, 0), (0, padding)))

    def _note_usual_shares(self, shapes: Sequence[LabelledShape]) -> None:
        for number, (category, labels) in enumerate(self.parts.labels.items()):
            if own := [s.counts.sum(0) / s.counts.sum() for s in shapes if s.category == category]:
                usual = np.sum(own, axis=0) / np.count_nonzero(own, axis=0).clip(1)
                self.usual_shares[labels.start : labels.stop] = torch.from_numpy(usual)
                self.known[number] = True

    def learn_categories(self, shapes: Sequence[UnlabelledShape]) -> None:
        """Fit the category head by linear discriminant analysis. It needs no part label."""
        outputs = self._outputs(sample.plain() for sample, _ in shapes)
        pooled = torch.stack([own for _, own in outputs]).double()
        numbers = pooled.new_tensor([self.categories.index(name) for _, name in shapes]).long()
        members = nn.functional.one_hot(numbers, len(self.categories)).double()
        means = members.T @ pooled / members.sum(0).clamp(min=1)[:, None]
        within = (pooled - means[numbers]).T.cov(correction=0)
        within.diagonal().add_(SHRINKAGE * within.diagonal().mean() + 1e-6)
        weights = torch.linalg.solve(within, means.T).T / HEAD_GAIN
        self.category_head.weight.copy_(weights)
        self.category_head.bias.copy_(-(weights * means).sum(1) / 2)

    def logits(self, views: Iterable[Voxels]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each shape's (V, parts) logits and its (categories,) probabilities."""
        for logits, pooled in self._outputs(views):
            guess = self.category_head(pooled) * HEAD_GAIN
            yield logits, guess.masked_fill(~self.known, -torch.inf).softmax(0).cpu().numpy()

    def _outputs(self, views: Iterable[Voxels]) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Yield each shape's (V, parts) logits, and the (2 F,) mean and maximum of its features."""
        views = iter(views)
        while some := list(islice(views, SHAPES_AT_ONCE)):
            sizes = list(map(len, some))
            with torch.no_grad():
                logits, features = self.eval()(self.embedding.prepare(some))
            for own, f in zip(logits.cpu().split(sizes), features.split(sizes), strict=True):
                yield own.numpy(), torch.cat([f.mean(0), f.amax(0)])

    def probabilities(self, logits: np.ndarray, category: str) -> np.ndarray:
        """Return the (V, the category's parts) probabilities from (V, parts) logits.

        A stray speck of a part that the shape lacks would cost that part's whole IoU, so specks are
        dropped.
        """
        own = slice(self.parts.labels[category].start, self.parts.labels[category].stop)
        logits, usual = logits[:, own], self.usual_shares[own].cpu().numpy()
        shares = np.bincount(logits.argmax(axis=1), minlength=len(usual)) / len(logits)
        kept = (shares >= np.minimum(SPECK_OF_PART * usual, SPECK_OF_SHAPE)) & (usual > 0)
        return softmax(logits + OTHER_CATEGORY * ~kept, axis=1)

    def of_points(
        self, logits: Sequence[np.ndarray], blends: Sequence[Blend], category: str
    ) -> np.ndarray:
        """Return the (N, the category's parts) mean probabilities over a shape's samples."""
        pairs = zip(logits, blends, strict=True)
        return np.mean(
            [blend.of(self.probabilities(own, category)) for own, blend in pairs], axis=0
        )

    def likeliest_category(self, guesses: Sequence[np.ndarray]) -> str:
        """Return a shape's category, from the (categories,) probabilities of its samples."""
        return self.categories[np.sum(guesses, axis=0).argmax()]
