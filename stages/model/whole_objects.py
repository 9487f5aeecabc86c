"""The last step of deciding a tile: things become whole objects."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from stages.config.description import Description
from stages.evidence.things import LEAST_FIT, Things, is_from_above, whole_things
from stages.geometry.partition import SegmentedTile

NEUTRAL_NOVELTY, NOVELTY_SLOPE = 1.3, 1.5
OTHER_SUPPORT = 0.8
"""What a thing of the right size counts for if sight took it for something else."""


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
    marks, scores = np.zeros(len(scores), np.uint8), scores.clip(1e-9)
    scores /= scores.sum(axis=1, keepdims=True)
    for label, found, rows in _finds(
        tile, things, lambda: scores.argmax(axis=1), strangeness, is_claimed
    ):
        scores[found.is_false, label] = 0
        scores[rows, label] += found.fit[rows] / LEAST_FIT * scores[rows].sum(axis=1)
        marks[rows] = found.marks[rows]
    return scores, marks


def label_whole_things(
    records: np.ndarray, tile: SegmentedTile, things: Mapping[int, Description]
) -> None:
    """Give those classes whole objects and no specks in (V,) PREDICTION records, for a model that
    has neither scores nor novelty. A speck gets no label."""
    labels, is_claimed = records["label"], np.zeros(len(records), bool)
    for label, found, rows in _finds(tile, things, lambda: labels, OTHER_SUPPORT, is_claimed):
        labels[found.is_false] = -1
        labels[rows] = label
        records["confidence"][rows], records["thing"][rows] = found.fit[rows], found.marks[rows]


def _finds(
    tile: SegmentedTile,
    things: Mapping[int, Description],
    labels: Callable[[], np.ndarray],
    support: np.ndarray | float,
    is_claimed: np.ndarray,
) -> Iterator[tuple[int, Things, np.ndarray]]:
    """Yield each class, its things, and the rows at which they fit better than any before.

    `labels` returns the (V,) labels as the caller has changed them so far. A voxel of another
    class counts for its `support`, and stays in that class if it `is_claimed`.
    """
    best = np.zeros(len(is_claimed), np.float32)
    for label, description in things.items():
        is_own = labels() == label
        found = whole_things(tile, description, is_own, np.maximum(support, is_own))
        rows = np.flatnonzero((found.fit > best) & (is_own | ~is_claimed))
        best[rows] = found.fit[rows]
        yield label, found, rows
