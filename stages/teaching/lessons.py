"""What a model keeps of its clicks: their traits, and a sample of the scans that they were on.

A click is remembered by its traits and not by its place. It is therefore found again in a moved
copy of its scan, and a model holds no coordinates.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from stages.storage.checkpoint import Checkpoint
from stages.teaching.pieces import Pieces, keys_of

TILE_SAMPLE, MOST_SAMPLE = 3000, 12_000
NEAR = 6
"""Within this many voxels of a click, the label that the draft gave to it is in doubt."""


def _with_traits(width: int, *fields: tuple) -> np.dtype:
    return np.dtype([("traits", np.int8, (width,)), ("label", np.int16), *fields])


def _click_type(width: int) -> np.dtype:
    return _with_traits(width, ("share", np.float32), ("size", np.float32, (3,)))


def _sample_type(width: int) -> np.dtype:
    return _with_traits(width, ("points", np.float32), ("is_near", bool))


@dataclass(frozen=True)
class Lessons:
    clicks: np.ndarray
    """(K,) records, oldest first. The clicks on one patch have a `share` of 1 among them, and one
    with none only holds its own piece. The `size` is that of the thing clicked, or NaN."""
    sample: np.ndarray
    """(B,) records of pieces, with the draft's `label`, the `points` that each stands for, and
    whether it `is_near` a click that the draft gave the same label."""
    is_known: np.ndarray
    """(D,) false for the traits of a channel that a clicked scan lacks."""

    @classmethod
    def of(
        cls, tile: Pieces, pieces: np.ndarray, labels: np.ndarray, only_holds: bool = False
    ) -> "Lessons":
        """Return the lessons of clicks with (K,) labels on (K,) pieces of a tile."""
        clicks = np.zeros(len(pieces), _click_type(len(tile.is_known)))
        clicks["traits"], clicks["label"] = tile.traits[pieces], labels
        clicks["size"] = tile.sizes[tile.things[pieces]]
        if only_holds:
            return cls(clicks, np.zeros(0, _sample_type(len(tile.is_known))), tile.is_known)
        pairs = tile.patches[pieces].astype(np.int64) * (labels.max() + 1) + labels
        _, groups, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        clicks["share"] = 1 / counts[groups]
        return cls(clicks, _sample(tile, pieces), tile.is_known)

    @classmethod
    def joined(cls, parts: Sequence["Lessons"]) -> "Lessons":
        """Return all the clicks. The sample does not depend on the order of the parts."""
        sample = np.concatenate([part.sample for part in parts])
        sample = sample[np.argsort(~sample["is_near"], kind="stable")]
        rows = np.unique(keys_of(sample["traits"]), return_index=True)[1][:MOST_SAMPLE]
        is_known = np.all([part.is_known for part in parts], axis=0)
        return cls(np.concatenate([part.clicks for part in parts]), sample[rows], is_known)

    def checkpoint(self) -> Checkpoint:
        tables = {"clicks": self.clicks, "sample": self.sample}
        arrays = {
            f"{table}.{name}": rows[name].copy()
            for table, rows in tables.items()
            for name in rows.dtype.names or ()
        }
        return Checkpoint.of_arrays(arrays | {"is_known": self.is_known}, {})

    @classmethod
    def restore(cls, checkpoint: Checkpoint) -> "Lessons":
        arrays, tables = checkpoint.arrays(), []
        for table, dtype in (("clicks", _click_type), ("sample", _sample_type)):
            rows = np.zeros(len(arrays[f"{table}.label"]), dtype(len(arrays["is_known"])))
            for name in rows.dtype.names or ():
                rows[name] = arrays[f"{table}.{name}"]
            tables.append(rows)
        return cls(tables[0], tables[1], arrays["is_known"])


def _sample(tile: Pieces, clicked: np.ndarray) -> np.ndarray:
    """Return pieces from all over a tile, and as many for each of the draft's labels."""
    labels = tile.draft["label"] + 1
    totals = np.bincount(labels, tile.points)
    rates = TILE_SAMPLE / np.count_nonzero(totals) / totals.clip(1)
    draws = np.diff(np.floor(np.cumsum(tile.points * rates[labels]) + 0.5), prepend=0)
    rows = np.flatnonzero(draws)
    sample = np.zeros(len(rows), _sample_type(len(tile.is_known)))
    sample["traits"], sample["points"] = tile.traits[rows], draws[rows] / rates[labels[rows]]
    sample["label"] = tile.draft["label"][rows]
    # A fourth coordinate keeps the draft's labels apart.
    places = np.column_stack([tile.centres, 2 * NEAR * labels])
    sample["is_near"] = KDTree(places[clicked]).query(places[rows])[0] < NEAR
    sample["is_near"] |= (sample["label"] < 0) & np.isin(tile.patches[rows], tile.patches[clicked])
    return sample
