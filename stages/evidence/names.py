"""What a class's name says: it looks like, or lies among, the seen classes with similar names."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from stages.evidence.source import Evidence, Observation
from stages.geometry.grid import unit_rows
from stages.geometry.segments import segment_means

CONTEXT_HOPS = 20


def word_affinity(vectors: np.ndarray, seen_count: int) -> np.ndarray:
    """Return (unseen, seen) cosines, standardised because each kind of vector has its own scale."""
    units = unit_rows(vectors)
    cosines = units[seen_count:] @ units[:seen_count].T
    cosines -= cosines.mean(axis=1, keepdims=True)
    return cosines / (cosines.std() + np.float32(1e-6)) if cosines.size else cosines


@dataclass(frozen=True)
class NameSource:
    """Shares each region among the unseen names, by the seen classes in and around it."""

    affinity: np.ndarray
    """(unseen, seen), already weighted."""
    synthetic_weight: float
    """The power of the classifier's own share among its synthetic classes."""
    used: np.ndarray
    """(unseen,) false where a description says what the class resembles, which is surer."""

    def evidence(self, observation: Observation) -> Evidence:
        tile, regions = observation.tile, observation.tile.partition.regions
        labels = self.affinity.shape[1] + np.flatnonzero(self.used)
        if not len(labels):
            return Evidence(labels, np.ones((len(regions), 0), np.float32))
        likeness = np.einsum("uc,vc->vu", self.affinity, observation.resemblance)
        scores = segment_means(tile.graph.diffuse(likeness, CONTEXT_HOPS), regions)
        # What the names leave over goes to a class that none of them describes.
        shares = softmax(np.pad(scores, ((0, 0), (0, 1))), axis=1)[:, :-1]
        if observation.synthetic_shares is not None:
            shares *= segment_means(observation.synthetic_shares, regions) ** self.synthetic_weight
        return Evidence(labels, shares[:, self.used].take(regions, axis=0))
