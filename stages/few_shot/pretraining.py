"""Learning an embedding from trees and tags. No part label comes here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from stages.config.sections import EmbeddingSettings, PretrainSettings
from stages.encoders.pyramid_network import Pyramid
from stages.few_shot.embedding import drawing_probabilities, make_embedding
from stages.geometry.neighbours import nearest
from stages.runtime.device import mixed_precision, to_device
from stages.shapes.hierarchy import LEVELS, built_levels, given_levels
from stages.shapes.sample import Sample
from stages.shapes.shape import NONE, Tree, normalised

POINTS_PER_SHAPE = 128
METRIC_SIZE, TEMPERATURE = 32, 0.2
OUTLINE_VALUES, OUTLINE_BINS = 7, 8

Batch = tuple[Pyramid, Tensor, Tensor, Tensor, Tensor]
"""The shapes, then for (B, n) of their voxels: rows, groups, outlines and tags."""


@dataclass(frozen=True)
class GroupedShape:
    sample: Sample
    category: str
    levels: np.ndarray
    """(V, LEVELS) each voxel's group, finest first."""
    tags: np.ndarray
    """(V,) numbers of tags, or NONE."""

    @classmethod
    def of(
        cls, xyz: np.ndarray, category: str, tree: Tree | None, voxels: int, tags: dict[str, int]
    ) -> "GroupedShape":
        """Sample a shape, and group its voxels.

        A new tag is numbered into `tags`. An untagged node has its nearest ancestor's.
        """
        xyz = normalised(xyz)
        sample = Sample.of(xyz, voxels)
        if tree is None:
            return cls(sample, category, built_levels(sample), np.full(len(sample), NONE, np.int32))
        nodes = tree.nodes[nearest(xyz, sample.xyz, 1)[:, 0]]
        used, places = np.unique(nodes, return_inverse=True)
        paths = ([tree.tags[node] for node in path[::-1]] for path in tree.paths()[used])
        names = (next(filter(None, path), "") for path in paths)
        numbers = [tags.setdefault(name, len(tags)) if name else NONE for name in names]
        return cls(sample, category, given_levels(tree, nodes), np.array(numbers, np.int32)[places])

    def outlines(self, rows: np.ndarray) -> np.ndarray:
        """Return the box and the size of each group that a voxel is in, as (n, LEVELS · 7) values
        from -1 to 1.

        A part and its mirror image get the same.
        """
        xyz = self.sample.xyz / (np.abs(self.sample.xyz).max(axis=0) + 0.02)
        xyz[:, 2] = np.abs(xyz[:, 2])
        columns = []
        for groups in self.levels.T:
            sizes = np.bincount(groups)
            ordered, starts = xyz[np.argsort(groups, kind="stable")], np.cumsum(sizes) - sizes
            box = [end.reduceat(ordered, starts) for end in (np.minimum, np.maximum)]
            size = (np.log(sizes / len(xyz)) / 2.5 + 1).clip(-1)
            columns.append(np.column_stack([*box, size])[groups[rows]])
        return np.concatenate(columns, axis=1, dtype=np.float32)


def tree_loss(embeddings: Tensor, groups: Tensor) -> Tensor:
    """Return the loss of (B, levels, n, D) embeddings against (B, levels, n) groups.

    At each level, a point's softmax over its shape should spread evenly over its own group. Points
    close in the tree share more levels, and so are pulled together more. It is 0 at best.
    """
    units = nn.functional.normalize(embeddings, dim=-1)
    log_probabilities = (units @ units.mT / TEMPERATURE).log_softmax(-1)
    together = (groups[..., None] == groups[..., None, :]).float()
    sizes = together.sum(-1)
    return (-(log_probabilities * together).sum(-1) / sizes - sizes.log()).mean()


def outline_loss(logits: Tensor, outlines: Tensor) -> Tensor:
    """Return the cross-entropy of (B, n, bins, values) logits against (B, n, values) targets, each
    shared between its two nearest bins.
    """
    bins = torch.arange(logits.shape[2], device=logits.device)[:, None]
    targets = (1 - ((outlines[:, :, None] + 1) * (len(bins) - 1) / 2 - bins).abs()).clamp(min=0)
    return -(logits.log_softmax(2) * targets).sum(2).mean()


class Pretrainer(nn.Module):
    """The embedding, under heads that are dropped afterwards."""

    def __init__(
        self,
        shapes: Sequence[GroupedShape],
        tag_count: int,
        size: EmbeddingSettings,
        options: PretrainSettings,
    ) -> None:
        super().__init__()
        self.shapes, self.options = shapes, options
        self.probabilities = drawing_probabilities([shape.category for shape in shapes])
        self.embedding = make_embedding(size)
        self.metric = nn.Linear(size.feature_size, LEVELS * METRIC_SIZE)
        self.outline = nn.Linear(size.feature_size, LEVELS * OUTLINE_VALUES * OUTLINE_BINS)
        self.tag = nn.Linear(size.feature_size, tag_count) if tag_count else None

    def draw(self, rng: np.random.Generator) -> Batch:
        drawn = rng.choice(len(self.shapes), self.options.shapes_per_step, p=self.probabilities)
        views, targets, start = [], [], 0
        for shape in (self.shapes[number] for number in drawn):
            views.append(shape.sample.varied(self.options.warp, rng))
            rows = np.resize(rng.permutation(len(shape.sample)), POINTS_PER_SHAPE)
            tags = shape.tags[rows].astype(np.int64)
            targets.append((start + rows, shape.levels[rows].T, shape.outlines(rows), tags))
            start += len(shape.sample)
        device = self.embedding.device
        picked, groups, outlines, tagged = (
            to_device(np.stack(arrays), device) for arrays in zip(*targets, strict=True)
        )
        return self.embedding.prepare(views), picked, groups, outlines, tagged

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pyramid, rows, groups, outlines, tags = batch
        with mixed_precision(rows.device):
            features = self.embedding(pyramid).index_select(0, rows.flatten())
        features = features.float().unflatten(0, rows.shape)
        embeddings = self.metric(features).unflatten(2, (LEVELS, -1)).transpose(1, 2)
        terms = {"tree": tree_loss(embeddings, groups)}
        if weight := self.options.outline_weight:
            logits = self.outline(features).unflatten(2, (OUTLINE_BINS, -1))
            terms["outline"] = weight * outline_loss(logits, outlines)
        if self.tag and (weight := self.options.tag_weight):
            # Summed, because a batch may have no tag to take a mean over.
            total = nn.functional.cross_entropy(
                self.tag(features).mT, tags, ignore_index=NONE, reduction="sum"
            )
            terms["tag"] = weight * total / tags.numel()
        return terms
