"""Where a click would teach the most."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from stages.teaching.learner import Decision
from stages.teaching.pieces import Pieces

CANDIDATES, DOUBT_POWER = 600, 3
RARITY = 0.9
"""At 1, the doubt within every class would count alike, however small the class."""


def suggest(
    tiles: Sequence[Pieces], decisions: Sequence[Decision], covered: Sequence[tuple[int, int]]
) -> tuple[int, int] | None:
    """Return a tile's number and one of its pieces, or None if nothing is in doubt.

    Of many doubtful pieces it is the one that brings the others nearest to a click, in their
    traits. `covered` has the tiles and pieces that have been clicked or passed over.
    """
    starts = np.cumsum([0, *map(len, tiles)])
    points = np.concatenate([tile.points for tile in tiles]).astype(float)
    labels = 1 + np.concatenate([decision.records["label"] for decision in decisions])
    doubt = np.concatenate([decision.doubt for decision in decisions])
    weights = points * doubt**DOUBT_POWER / (np.bincount(labels, points)[labels] + 50) ** RARITY
    weights[[starts[tile] + piece for tile, piece in covered]] = 0
    if not weights.any():
        return None
    rows = np.random.default_rng(len(covered)).choice(
        len(weights), CANDIDATES, p=weights / weights.sum()
    )
    numbers = np.searchsorted(starts, rows, side="right") - 1
    candidates = list(zip(numbers.tolist(), (rows - starts[numbers]).tolist(), strict=True))
    traits = np.array([tiles[tile].traits[piece] for tile, piece in [*candidates, *covered]], float)
    traits /= traits.std(axis=0) + 2
    among, to_clicks = np.hsplit(cdist(traits[:CANDIDATES], traits), [CANDIDATES])
    gains = (to_clicks.min(axis=1, initial=among.max()) - among).clip(0).sum(axis=1)
    return candidates[gains.argmax()]
