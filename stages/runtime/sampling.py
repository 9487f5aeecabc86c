"""Taking a bounded sample of a list without randomness."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def evenly_spaced(items: Sequence[T], limit: int) -> list[T]:
    """Return at most `limit` items, spread from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(limit, len(items))).round()
    return [items[int(place)] for place in places]
