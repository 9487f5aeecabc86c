"""The evidential estimator's Dirichlet, its three losses, and dynamic calibration."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot


def concentrations(logits: Tensor) -> Tensor:
    """Return α from the (N, K) outputs of U over the K seen classes."""
    return logits.clamp(-10, 10).exp() + 1


def uncertainty(alpha: Tensor) -> Tensor:
    """Return the (N,) uncertainty u = K / α₀."""
    return alpha.shape[1] / alpha.sum(1)


def segmentation_loss(alpha: Tensor, labels: Tensor) -> Tensor:
    """Return L_SL, the cross-entropy expected under each seen point's Dirichlet."""
    true = alpha.gather(1, labels[:, None])[:, 0]
    return _mean(alpha.sum(1).digamma() - true.digamma())


def divergence_from_uniform(alpha: Tensor) -> Tensor:
    """Return the (N,) KL(Dir(α) || Dir(1))."""
    # The terms are near 10⁶ when α is large, and nearly cancel.
    alpha = alpha.double()
    total = alpha.sum(1, keepdim=True)
    normaliser = total[:, 0].lgamma() - math.lgamma(alpha.shape[1]) - alpha.lgamma().sum(1)
    return (normaliser + ((alpha - 1) * (alpha.digamma() - total.digamma())).sum(1)).float()


def divergence_loss(seen_alpha: Tensor, labels: Tensor, unseen_alpha: Tensor) -> Tensor:
    """Return L_DL, which penalises evidence for a wrong class, and any on an unseen point."""
    root = seen_alpha.sqrt()
    tempered = torch.where(one_hot(labels, root.shape[1]).bool(), 1 + 1 / root, root)
    return _mean(divergence_from_uniform(tempered)) + _mean(divergence_from_uniform(unseen_alpha))


def binary_loss(u: Tensor, is_unseen: Tensor) -> Tensor:
    """Return L_BL, the cross-entropy of u against "is unseen"."""
    return -torch.where(is_unseen, u, 1 - u).clamp(min=1e-7).log().mean()


def reference_level(u: np.ndarray, predicted: np.ndarray, seen_count: int) -> float | None:
    """Return ū: over the unseen classes that C predicts, the mean of their points' mean u."""
    classes = np.unique(predicted[predicted >= seen_count])
    return float(np.mean([u[predicted == c].mean() for c in classes])) if len(classes) else None


def calibrated(
    probabilities: np.ndarray, eta: np.ndarray | np.floating | float, seen_count: int
) -> np.ndarray:
    """Return the (N, classes) p', with η taken from each seen class. η is one number or (N,)."""
    scores = probabilities.copy()
    if scores.shape[1] > seen_count:  # Otherwise there is no class to gain by it.
        scores[:, :seen_count] -= np.reshape(eta, (-1, 1))
    return scores


def _mean(values: Tensor) -> Tensor:
    """Return the mean, or zero for a batch without such points."""
    return values.sum() / max(len(values), 1)
