"""Fusing the sources of evidence into the probabilities of the classes.

A class without examples is modelled as the seen data, reweighted by the product r of what the
sources say of it. Its odds against the seen classes are

    prior · r / E_seen[r].

The expectation comes from the training scenes. A description that many seen voxels fit therefore
needs more novelty than one that few fit, and no threshold is tuned on any unseen point.
"""

from collections.abc import Sequence

import numpy as np

from stages.evidence.source import EvidenceSource, Observation
from stages.geometry.grid import group_by_cell
from stages.geometry.neighbours import nearest
from stages.geometry.segments import segment_means
from stages.geometry.tiles import COLUMN
from stages.runtime.threads import threaded

LEAST_EXPECTATION = 0.02
"""Without it, a description that no seen voxel fits would claim any voxel that fits it at all."""
SURROUNDING_COLUMNS, SURROUNDING_RADIUS = 64, 64


def likelihood_ratio(
    sources: Sequence[EvidenceSource], observation: Observation, labels: np.ndarray
) -> np.ndarray:
    """Return the (V, K) product of what the sources say of K classes, given in rising order."""
    product = np.ones((len(observation.novelty), len(labels)), np.float32, order="F")
    for evidence in threaded(lambda source: source.evidence(observation), sources):
        product[:, np.searchsorted(labels, evidence.labels)] *= evidence.likelihood_ratio
    return product


def unseen_odds(
    ratio: np.ndarray, expectations: np.ndarray, prior: float, local: np.ndarray | float = 0.0
) -> np.ndarray:
    """Return (V, K) odds from the ratios and their (K,) means over the seen training voxels.
    The (V, K) `local` expectations count in their place wherever they are higher."""
    return prior * ratio / np.maximum(expectations + LEAST_EXPECTATION, local)


def with_odds(probabilities: np.ndarray, odds: np.ndarray, seen_count: int) -> np.ndarray:
    """Return (V, classes) probabilities in which the K classes after the seen ones have taken
    their (V, K) odds from the seen classes. Each row keeps its sum."""
    result, total = probabilities.copy(order="K"), 1 + odds.sum(axis=1, keepdims=True)
    seen = result[:, :seen_count]
    result[:, seen_count : seen_count + odds.shape[1]] += odds / total * seen.sum(1, keepdims=True)
    seen /= total
    return result


def local_means(xyz: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the mean of (V, C) values over the ground near each of the (V, 3) voxels."""
    columns = group_by_cell(xyz[:, :2], COLUMN)
    centres = segment_means(xyz[:, :2], columns)
    near = nearest(centres, centres, min(SURROUNDING_COLUMNS, len(centres)))
    distances = np.linalg.norm(centres[near] - centres[:, None], axis=2)
    weights = np.bincount(columns)[near] * (1 - distances / SURROUNDING_RADIUS).clip(0)
    sums = np.einsum("ij,ijc->ic", weights, segment_means(values, columns)[near])
    return (sums / weights.sum(axis=1, keepdims=True))[columns]


def usual_novelty(observation: Observation) -> np.ndarray:
    """Return the (V,) mean novelty around each voxel, which is above 0 in a new kind of place."""
    return local_means(observation.tile.voxels.xyz, observation.novelty[:, None])[:, 0].clip(0)
