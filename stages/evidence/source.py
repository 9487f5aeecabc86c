"""The protocol that every source of knowledge about a class follows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import softmax

from stages.encoders.encoded_tile import EncodedTile
from stages.geometry.partition import SegmentedTile

SOFTENING = 3
"""The temperature at which the encoder's logits show a second choice."""


@dataclass(frozen=True)
class Observation:
    """What the sources get to see of one tile."""

    tile: SegmentedTile
    resemblance: np.ndarray
    """(V, seen) how much each voxel looks like each seen class."""
    novelty: np.ndarray
    """(V,) the novelty's normal score among the seen training voxels."""
    candidates: np.ndarray
    """(V,) true for the voxels that may belong to a class without examples."""
    synthetic_shares: np.ndarray | None = None
    """(V, unseen) the classifier's probabilities among its synthetic classes, if it has any."""


@dataclass(frozen=True)
class Evidence:
    """What one source says of the classes that it knows something about."""

    labels: np.ndarray
    """(K,) those classes."""
    likelihood_ratio: np.ndarray
    """(V, K), or (V, 1) if it is the same for all. It multiplies the odds of each class."""


class EvidenceSource(Protocol):
    def evidence(self, observation: Observation) -> Evidence: ...


def observe(tile: EncodedTile, candidates: np.ndarray | None = None) -> Observation:
    """Return what the encoder alone shows of a tile, whose novelty is not asked for."""
    count = len(tile.seen_logits)
    candidates = np.zeros(count, bool) if candidates is None else candidates
    likeness = resemblance(tile.seen_logits)
    return Observation(tile.segments, likeness, np.zeros(count), candidates)


def resemblance(seen_logits: np.ndarray) -> np.ndarray:
    """Return the encoder's (V, seen) logits as softened probabilities."""
    return softmax(np.asfortranarray(seen_logits) / SOFTENING, axis=1)
