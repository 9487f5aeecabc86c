"""Novelty: how far a patch's features lie from those of the seen classes."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import ndtri

from stages.encoders.encoded_tile import EncodedTile
from stages.evidence.source import Evidence, Observation
from stages.geometry.grid import unit_rows
from stages.geometry.partition import SegmentedTile
from stages.geometry.segments import averaged_over

NEAREST = 10
PATCHES_PER_CLASS = 600
FOLDS = 5
QUERY_ROWS = 512
HOPS = 8
LARGE_PATCH, SIZE_POWER = 100, 0.08
RANKS = np.linspace(0, 1, 501)
RANK_LIMITS = (0.01, 0.995)
NOVEL_SCORE = 0.8
"""A region whose mean normal score is above this may belong to a class without examples."""


def patch_features(tile: EncodedTile) -> np.ndarray:
    """Return each patch's (P, F) mean of the learnt features, without the encoder's inputs."""
    inputs = tile.segments.voxels.inputs.shape[1]
    return tile.features.means(tile.segments.partition.patches)[:, :-inputs]


@dataclass(frozen=True)
class NoveltyBank:
    """A sample of the seen classes' patches, to measure new patches against."""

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
        """Return the bank of (P, F) training patches in scene order, and each one's (P,) distance.

        A patch is compared only with other stretches of the training data, as a new scan would be.
        The stretches are contiguous because consecutive scans often show the same place.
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
        """Return the (P,) cosine distances, discounted where the bank is sparse.

        `folds` are the patches' and the bank's; equal ones are not compared.
        """
        result = np.empty(len(features), np.float32)
        for start in range(0, len(features), QUERY_ROWS):
            rows = slice(start, start + QUERY_ROWS)
            queries = torch.from_numpy(unit_rows((features[rows] - self.mean) / self.spread))
            cosines = queries @ torch.from_numpy(self.features).T
            if folds:
                cosines.masked_fill_(torch.from_numpy(folds[0][rows, None] == folds[1]), -1)
            best, nearest = cosines.topk(min(NEAREST, len(self.features)), sorted=False)
            distance = (1 - best.numpy().mean(axis=1)).clip(1e-4)
            result[rows] = distance / np.sqrt(self.sparsity[nearest.numpy()].mean(axis=1))
        return result


def raw_novelty(tile: SegmentedTile, distances: np.ndarray, smoothed: bool) -> np.ndarray:
    """Return (V,) novelty from the (P,) distances of the patches. Smoothing helps because a new
    object is novel all over, and not in one speck."""
    patches, regions = tile.partition.patches, tile.partition.regions
    # A small patch's mean is noisy, which alone puts it far from the bank.
    sizes = np.bincount(patches).clip(max=LARGE_PATCH)
    own = np.log(distances * sizes**SIZE_POWER).astype(np.float32)[patches]
    if not smoothed:
        return own
    return (averaged_over(tile.graph.diffuse(own, HOPS), patches) + averaged_over(own, regions)) / 2


def novelty_ranks(novelty: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the (V,) share of seen voxels that are less novel. `levels` has theirs at RANKS."""
    return np.interp(novelty, levels, RANKS).astype(np.float32)


def normal_scores(ranks: np.ndarray) -> np.ndarray:
    """Return (V,) ranks as values that are standard normal among seen voxels."""
    return ndtri(ranks.clip(*RANK_LIMITS))


def is_novel(tile: SegmentedTile, scores: np.ndarray) -> np.ndarray:
    """Return a (V,) mask of the novel regions, from the voxels' normal scores."""
    return averaged_over(scores, tile.partition.regions) > NOVEL_SCORE


@dataclass(frozen=True)
class NoveltySource:
    """Favours some classes where a tile is novel, and holds them back where it is familiar."""

    labels: np.ndarray
    slope: float
    neutral: float
    """The normal score at which it says nothing."""

    def evidence(self, observation: Observation) -> Evidence:
        ratio = np.exp(self.slope * (observation.novelty - self.neutral))
        return Evidence(self.labels, ratio[:, None])
