"""Novelty: how far a patch's features lie from those of the seen classes."""

from dataclasses import dataclass

import numpy as np
import torch

from stages.encoders.layers import linear
from stages.zero_shot.view import View, pooled, unit_rows

NEAREST = 10
PATCHES_PER_CLASS = 600
FOLDS = 5
QUERY_ROWS = 512
HOPS = 8
LARGE_PATCH, SIZE_POWER = 100, 0.08


def patch_features(view: View) -> np.ndarray:
    return view.described.means(view.patches)[:, : view.learnt_size]


@dataclass(frozen=True)
class NoveltyBank:
    mean: np.ndarray
    spread: np.ndarray
    features: np.ndarray
    """(B, F) of seen patches, standardised, at unit length."""
    sparsity: np.ndarray
    """(B,) each one's own distance to other scenes. Varied classes, like clutter, lie far apart."""

    @classmethod
    def fit(
        cls, features: np.ndarray, labels: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
    ) -> tuple["NoveltyBank", np.ndarray]:
        """From (P, F) training patches in scene order: the bank, and each patch's distance.

        A patch is compared only with other stretches of the training data, as a new scan would
        be. The stretches are contiguous because consecutive scans often show the same place.
        """
        folds = (np.cumsum(sizes) - 1) * FOLDS // sizes.sum()
        order = np.argsort(rng.exponential(size=len(sizes)) / sizes)
        rows = np.concatenate(
            [order[labels[order] == c][:PATCHES_PER_CLASS] for c in np.unique(labels)]
        )
        chosen = features[rows].astype(np.float32)
        mean, spread = chosen.mean(axis=0), chosen.std(axis=0) + np.float32(0.05)
        banked = unit_rows((chosen - mean) / spread)
        even = cls(mean, spread, banked, np.ones(len(rows), np.float32))
        bank = cls(mean, spread, banked, even.distances(chosen, (folds[rows], folds[rows])))
        return bank, bank.distances(features, (folds, folds[rows]))

    def distances(
        self, features: np.ndarray, folds: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray:
        """(P,) cosine distances, discounted where the bank is sparse. `folds` are the patches'
        and the bank's; equal ones are not compared."""
        result = np.empty(len(features), np.float32)
        for start in range(0, len(features), QUERY_ROWS):
            rows = slice(start, start + QUERY_ROWS)
            queries = torch.from_numpy(unit_rows((features[rows] - self.mean) / self.spread))
            with torch.no_grad():
                cosines = linear(queries, torch.from_numpy(self.features), None)
            if folds:
                cosines.masked_fill_(torch.from_numpy(folds[0][rows, None] == folds[1]), -1)
            best, nearest = cosines.topk(min(NEAREST, len(self.features)), sorted=False)
            distance = (1 - best.numpy().mean(axis=1)).clip(1e-4)
            result[rows] = distance / np.sqrt(self.sparsity[nearest.numpy()].mean(axis=1))
        return result


def novelty(view: View, distances: np.ndarray) -> np.ndarray:
    """(V,) from the patches' distances. A new object is strange all over, not in one speck."""
    # A small patch's mean is noisy, which alone puts it far from the bank.
    sizes = np.bincount(view.patches).clip(max=LARGE_PATCH)
    own = np.log(distances * sizes**SIZE_POWER).astype(np.float32)[view.patches]
    if not view.segmented:
        return own
    return (pooled(view.spread(own, HOPS), view.patches) + pooled(own, view.regions)) / 2
