"""How far sight can be trusted, as measured on the seen classes of the training scenes.

The seen classes are a labelled test of the vision model. A softmax over its cosines is fitted to
them, and the share of their entropy that it explains says how much it sees in such scans.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, logsumexp

BIAS_DECAY = 0.02
"""An unseen class has no bias of its own, so those of the seen classes must stay small."""
FULL_TRUST, TRUST_POWER = 0.35, 4
"""The share of the seen classes' entropy that sight must explain to count in full. Below it,
trust falls steeply."""
NO_TRUST = 0.02
"""Below this, looking is not worth its time."""
OWN_SHARES = (0.25, 0.35)
"""Between these shares of its own in a class's score, its distinctness rises from 0 to 1."""
USUAL_SHARPNESS = 50.0


@dataclass(frozen=True)
class CalibratedSight:
    words: np.ndarray
    """(classes, D) the vectors of the classes' prompts, seen ones first."""
    sharpness: float
    """From a cosine to a logit."""
    bias: np.ndarray
    """(classes,) of the logits."""
    log_prior: np.ndarray
    """(seen,)"""
    trust: float
    """From 0, where sight has no say, to 1."""
    distinctness: np.ndarray
    """(unseen,) from 0, for a class that sight cannot tell from seen ones, to 1."""

    @classmethod
    def fit(cls, words: np.ndarray, vectors: np.ndarray, counts: np.ndarray) -> "CalibratedSight":
        """Fit it to the (R, D) looks of regions that have these (R, seen) counts of voxels."""
        seen_count, bias = counts.shape[1], np.zeros(len(words))
        # Rare classes count for more than their voxels, since the unseen ones are rare too.
        weights = counts / np.sqrt(counts.sum(axis=0).clip(1))
        weights /= max(weights.sum(), 1e-9)
        prior = weights.sum(axis=0)
        log_prior = np.log(prior.clip(1e-6))
        cosines = USUAL_SHARPNESS * vectors @ words[:seen_count].T

        def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(x[0] * cosines + x[1:] + log_prior, axis=1)
            errors = weights.sum(axis=1, keepdims=True) * np.exp(logs) - weights
            gradient = np.append(
                (errors * cosines).sum(), errors.sum(axis=0) + 2 * BIAS_DECAY * x[1:]
            )
            return BIAS_DECAY * x[1:] @ x[1:] - (weights * logs).sum(), gradient

        from scipy.optimize import minimize  # It is slow to import.

        x = minimize(loss, np.append(1.0, bias[:seen_count]), jac=True, method="L-BFGS-B").x
        bias[:seen_count], entropy = x[1:], -prior @ log_prior
        explained = 1 - (loss(x)[0] - BIAS_DECAY * x[1:] @ x[1:]) / entropy if entropy > 0 else 0
        trust = float(np.clip(explained / FULL_TRUST, 0, 1) ** TRUST_POWER)
        trust *= bool(x[0] > 0 and trust >= NO_TRUST)
        distinctness = _distinctness(vectors @ words.T, words, seen_count)
        return cls(words, float(USUAL_SHARPNESS * x[0]), bias, log_prior, trust, distinctness)

    def log_ratios(self, vectors: np.ndarray) -> np.ndarray:
        """Return how much likelier (R, D) looks are under each class than under the seen classes
        together, as (R, classes) logarithms."""
        logits = self.sharpness * vectors @ self.words.T + self.bias
        seen = logits[:, : len(self.log_prior)] + self.log_prior
        return (logits - logsumexp(seen, axis=1, keepdims=True)).astype(np.float32)


def _distinctness(scores: np.ndarray, words: np.ndarray, seen_count: int) -> np.ndarray:
    """Return (unseen,) values from the part of each class's (R, classes) scores that its two
    nearest seen classes do not explain. A word between two others has next to none."""
    scores, shares = scores - scores.mean(axis=0), []
    for own, word in zip(scores.T[seen_count:], words[seen_count:], strict=True):
        nearest = scores[:, np.argsort(words[:seen_count] @ word)[-2:]]
        rest = own - nearest @ np.linalg.lstsq(nearest, own)[0]
        shares.append((rest.std() + 1e-5) / (own.std() + 1e-5))
    return np.interp(shares, OWN_SHARES, (0, 1))
