"""Finding how many values make a row, in a file that is only a run of numbers.

Columns differ in their values, so a value's place in its row says much about its size. Under a
wrong width, each place holds the same mixture, and says little.
"""

import numpy as np

WIDTHS = range(3, 17)
WINDOWS, WINDOW = 5, 400
CLEARLY_BETTER = 0.02
MULTIPLE_IS_BETTER = 0.15
"""A multiple of the true width fits a little better if a scanner's beams take turns."""


def holds_doubles(values: np.ndarray) -> bool:
    """Return whether float32 values are halves of float64, of which every first one is wild."""
    pairs = values[: len(values) // 2 * 2].reshape(-1, 2)[: WINDOWS * WINDOW]
    low, high = (half[half > 0] for half in abs(pairs).T)
    wild_low, wild_high = (np.count_nonzero((h > 1e12) | (h < 1e-12)) for h in (low, high))
    return bool(wild_low > max(0.4 * len(low), WIDTHS[-1]) and not wild_high)


def row_width(values: np.ndarray, expected: int, is_stated: bool) -> int:
    """Return `expected`, unless the values clearly repeat with another width."""
    starts = np.arange(0, len(values), max(WINDOW, len(values) // WINDOWS))
    places = (starts[:, None] + np.arange(WINDOW)).ravel()
    places = places[places < len(values)]
    # Scanners write zeros or NaN for a beam with no return, which may be every other one.
    places = places[np.abs(values[places]) > 0]
    _, inverse, counts = np.unique(values[places], return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return expected
    ranks = (counts.cumsum() - counts / 2)[inverse]
    ranks -= ranks.mean()
    windows, everywhere = np.arange(len(places)) // WINDOW, np.zeros(len(places), int)
    chance = 4 * WIDTHS[-1] / len(places)
    # A scan around its sensor has like columns overall, but different ones in each short stretch.
    local = {w: _explained(ranks, windows, places % w, w) for w in sorted({*WIDTHS, expected})}

    def overall(width: int) -> float:
        return _explained(ranks, everywhere, places % width, width)

    def fits_better(width: int) -> bool:
        if width % expected == 0:
            return (
                not is_stated and overall(width) > overall(expected) + MULTIPLE_IS_BETTER + chance
            )
        if expected % width == 0:  # Two rows have been taken for one.
            return overall(width) > max(0.3 + chance, overall(expected) - 0.002)
        return local[width] > local[expected] + CLEARLY_BETTER + chance

    better = [width for width in local if width != expected and fits_better(width)]
    best = max((local[width] for width in better), default=0)
    return next((width for width in better if local[width] >= 0.9 * best), expected)


def _explained(ranks: np.ndarray, window: np.ndarray, column: np.ndarray, width: int) -> float:
    """Return the share of the ranks' variance that lies between the columns of each window.

    What chance alone would give is taken off, so that widths can be compared.
    """
    group = window * width + column
    sizes = np.bincount(group)
    between = (np.bincount(group, ranks) ** 2 / np.maximum(sizes, 1)).sum()
    return float(between / (ranks @ ranks) - np.count_nonzero(sizes) / len(ranks))
