"""The decoder's four loss terms."""

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize, one_hot

KERNEL_WIDTHS = (2, 5, 10, 20, 40, 80)
PROTOTYPE_SHARE = 0.04


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Return the (N, M) squared distances between (N, F) and (M, F) rows."""
    return ((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T).clamp(min=0)


def discrepancy(made: Tensor, real: Tensor) -> Tensor:
    """Return the square root of the biased MMD², under a sum of Gaussian kernels."""

    def kernel_mean(a: Tensor, b: Tensor) -> Tensor:
        distances = squared_distances(a, b)
        return torch.stack([(distances * (-0.5 / w)).exp().mean() for w in KERNEL_WIDTHS]).sum()

    squared = kernel_mean(made, made) + kernel_mean(real, real) - 2 * kernel_mean(made, real)
    return squared.clamp(min=1e-8).sqrt()


def contrastive(made: Tensor, real: Tensor, others: Tensor, temperature: float) -> Tensor:
    """Return InfoNCE on cosines. Row i of `real` is the positive of row i of `made`."""
    queries = normalize(made, dim=1)
    positive = (queries * normalize(real, dim=1)).sum(1, keepdim=True)
    logits = torch.cat([positive, queries @ normalize(others, dim=1).T], dim=1) / temperature
    return -logits.log_softmax(1)[:, 0].mean()


def prototypes(real: Tensor) -> Tensor:
    """Return the (P, F) means of the cells around farthest-point seeds of (N, F) features."""
    distances = squared_distances(real, real)
    seeds = [0]
    for _ in range(1, round(PROTOTYPE_SHARE * len(real))):
        seeds.append(int(distances[seeds].amin(0).argmax()))
    cells = one_hot(distances[seeds].argmin(0), len(seeds)).T.to(real.dtype)
    cells = cells[cells.sum(1) > 0]
    return cells @ real / cells.sum(1, keepdim=True)


def prototype_alignment(real: Tensor, offset: Tensor) -> Tensor:
    """Return how far the class's (F,) v(t) points from its prototypes."""
    return ((1 - cosine_similarity(prototypes(real), offset[None])) / 2).mean()


def relation(means: Tensor, vectors: Tensor) -> Tensor:
    """Return how far the classes' distances in (C, F) mean features are from those in (C, T)."""
    agreement = cosine_similarity(
        squared_distances(means, means), squared_distances(vectors, vectors)
    )
    return ((1 - agreement) / 2).sum()
