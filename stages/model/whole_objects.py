"""The last step of deciding a tile: things become whole objects."""

from collections.abc import Mapping

import numpy as np

from stages.config.description import Description
from stages.evidence.things import LEAST_FIT, is_from_above, whole_things
from stages.geometry.partition import SegmentedTile

NEUTRAL_NOVELTY, NOVELTY_SLOPE = 1.3, 1.5


def with_whole_things(
    scores: np.ndarray,
    tile: SegmentedTile,
    things: Mapping[int, Description],
    novelty: np.ndarray,
    seen_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return (V, classes) scores in which those classes have whole objects and no specks, and
    the (V,) marks of those objects.

    A group of the right size is taken if it is novel, by its (V,) normal scores, or already scores
    as the class.
    """
    strangeness = np.exp(NOVELTY_SLOPE * (novelty - NEUTRAL_NOVELTY).clip(max=0))
    # Seen from nearby and in part, a size says less than another class's description does.
    is_claimed = (scores.argmax(axis=1) >= seen_count) & (not is_from_above(tile))
    strangeness[is_claimed] = 0
    best, marks = np.zeros(len(scores), np.float32), np.zeros(len(scores), np.uint8)
    scores = scores.clip(1e-9)
    scores /= scores.sum(axis=1, keepdims=True)
    for label, description in things.items():
        is_own = scores.argmax(axis=1) == label
        found = whole_things(tile, description, is_own, np.maximum(strangeness, is_own))
        scores[found.is_false, label] = 0
        rows = np.flatnonzero((found.fit > best) & (is_own | ~is_claimed))
        scores[rows, label] += found.fit[rows] / LEAST_FIT * scores[rows].sum(axis=1)
        best[rows], marks[rows] = found.fit[rows], found.marks[rows]
    return scores, marks
