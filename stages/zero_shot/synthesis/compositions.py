"""Compositions g: +1 for each class in a column of a scene, and -1 for each that is not."""

from dataclasses import dataclass

import numpy as np

from stages.evidence.examples import UNSEEN_SHARE
from stages.geometry.grid import group_by_cell
from stages.training.scenes import TrainingSplit

INDOOR_COLUMN, OUTDOOR_COLUMN = 2.0, 8.0
OUTDOOR_VOXEL = 0.1
CONTEXTS_PER_CLASS = 500


@dataclass(frozen=True)
class Compositions:
    of_bank: np.ndarray
    """(bank rows, classes)"""
    contexts: np.ndarray
    """(classes, CONTEXTS_PER_CLASS, classes) the compositions in which to synthesise each class."""
    shares: np.ndarray
    """(classes,) the share of all points that each class's synthetic features stand for."""

    def clean_rows(self, labels: np.ndarray, seen_count: int) -> np.ndarray:
        """Return the bank's rows from columns with no unseen point, given its (N,) labels.

        A class that lies in no such column keeps all its rows, or it could not be learnt at all.
        """
        is_clean = (self.of_bank[:, seen_count:] < 0).all(axis=1)
        return np.flatnonzero(is_clean | ~np.isin(labels, labels[is_clean]))


def read_compositions(
    split: TrainingSplit, bank: dict[str, np.ndarray], voxel_size: float, rng: np.random.Generator
) -> Compositions:
    """Return the compositions of the training scenes. Only the `published` setting reads unseen
    labels here. Under the others, an unseen class is put into the surroundings of seen points."""
    settings = split.settings
    count, seen_count = len(settings.classes), len(settings.seen_classes)
    known = settings.classes if settings.knowledge == "published" else settings.seen_classes
    usual = OUTDOOR_COLUMN if voxel_size >= OUTDOOR_VOXEL else INDOOR_COLUMN
    width = settings.encoder.window or usual
    names = split.names

    of_bank = np.empty((len(bank["labels"]), count), np.float32)
    tallies = []
    for number in np.unique(bank["scene"]):
        cloud = split.read(names[number])
        labels = split.labels(cloud, known)
        rows = np.flatnonzero(labels >= 0)
        xy = cloud.xyz[rows, :2].astype(np.float64)
        columns = group_by_cell(xy - xy.min(axis=0), width)
        tally = np.bincount(columns * count + labels[rows], minlength=(columns.max() + 1) * count)
        tallies.append(tally.reshape(-1, count))
        here = bank["scene"] == number
        of_bank[here] = _signs(tallies[-1])[
            columns[np.searchsorted(rows, bank["point"][here]).clip(max=len(rows) - 1)]
        ]

    # The authors' code replaces each crop that has an unseen point, whole, by synthetic features.
    points = np.concatenate(tallies)
    mixed = points[points[:, seen_count:].any(axis=1)]
    shares = mixed.sum(axis=0) / points.sum()
    contexts = np.empty((count, CONTEXTS_PER_CLASS, count), np.float32)
    for label in range(count):
        if shares[label]:
            probabilities = mixed[:, label] / mixed[:, label].sum()
            contexts[label] = rng.choice(_signs(mixed), CONTEXTS_PER_CLASS, p=probabilities)
        else:
            contexts[label] = rng.choice(of_bank, CONTEXTS_PER_CLASS)
            contexts[label, :, label] = 1
            shares[label] = UNSEEN_SHARE if label >= seen_count else 0
    return Compositions(of_bank, contexts, shares)


def _signs(tally: np.ndarray) -> np.ndarray:
    return np.where(tally > 0, 1, -1)
