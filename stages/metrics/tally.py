"""Counts over every labelled point of a split. They add up scene by scene in constant memory."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import logit

from stages.metrics.iou import class_iou, iou_means, mean_f1

ETAS = np.linspace(0, 1, 21)
BINS = 20
ALL_FIELDS = ("confidence", "uncertainty", "margin")
FINE_BINS, LOGIT_LIMIT = 4000, 14
"""For the AUROC. They are even in the logit, because evidential u spans orders of magnitude."""


def _table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    flat = rows.astype(np.int64) * shape[1] + columns
    return np.bincount(flat, minlength=shape[0] * shape[1]).reshape(shape)


def _bins(fractions: np.ndarray, count: int) -> np.ndarray:
    return (fractions * count).astype(int).clip(0, count - 1)


def _shares(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return parts / np.where(wholes, wholes, np.nan)


class Tally:
    def __init__(
        self, names: Sequence[str], seen_count: int, fields: Collection[str] = ALL_FIELDS
    ) -> None:
        """`fields` are those of ALL_FIELDS that the predictions really have."""
        self.names, self.seen_count, self.fields = list(names), seen_count, fields
        count = len(names)
        self.confusion = np.zeros((count, count), np.int64)
        # The points of each true class that were given none of the classes.
        self.missed = np.zeros(count, np.int64)
        self.uncertainty_sums = np.zeros(count)
        # Rows: seen and unseen points.
        self.uncertainties = np.zeros((2, BINS), np.int64)
        self.fine_uncertainties = np.zeros((2, FINE_BINS), np.int64)
        # Rows: wrong and right points.
        self.confidences = np.zeros((2, BINS), np.int64)
        self.confidence_sums = np.zeros(BINS)
        # For the classifier alone under each of ETAS.
        self.sweep_hits = np.zeros((len(ETAS), count), np.int64)
        self.sweep_predicted = np.zeros((len(ETAS), count), np.int64)

    def add(self, truth: np.ndarray, predictions: np.ndarray) -> None:
        """Count one scene: its (N,) true labels, -1 where there is none, and (N,) predictions."""
        predictions, truth = predictions[truth >= 0], truth[truth >= 0]
        u, confidence = predictions["uncertainty"], predictions["confidence"]
        table = _table(truth, predictions["label"] + 1, (len(self.names), len(self.names) + 1))
        self.missed += table[:, 0]
        self.confusion += table[:, 1:]
        self.uncertainty_sums += np.bincount(truth, u, len(self.names))
        unseen = truth >= self.seen_count
        self.uncertainties += _table(unseen, _bins(u, BINS), (2, BINS))
        spread = logit(u).clip(-LOGIT_LIMIT, LOGIT_LIMIT) / (2 * LOGIT_LIMIT) + 0.5
        self.fine_uncertainties += _table(unseen, _bins(spread, FINE_BINS), (2, FINE_BINS))
        self.confidences += _table(
            truth == predictions["label"], _bins(confidence, BINS), (2, BINS)
        )
        self.confidence_sums += np.bincount(_bins(confidence, BINS), confidence, BINS)

        if "margin" in self.fields:
            self._sweep(truth, predictions)

    def _sweep(self, truth: np.ndarray, predictions: np.ndarray) -> None:
        # A point takes its best seen class up to some η, and its best unseen class from there on.
        switch = np.searchsorted(ETAS, predictions["margin"], side="right")
        shape = (len(ETAS) + 1, len(self.names))
        for total, only_hits in ((self.sweep_predicted, False), (self.sweep_hits, True)):
            counts = []
            for labels in (predictions["best_seen"], predictions["best_unseen"]):
                rows = labels == truth if only_hits else slice(None)
                counts.append(_table(switch[rows], labels[rows], shape).cumsum(axis=0))
            total += (counts[0][-1] - counts[0] + counts[1])[:-1]

    @property
    def counts(self) -> dict[str, np.ndarray]:
        """The totals, under the keys that an unfinished evaluation stores them by."""
        return {
            "confusion": self.confusion,
            "missed": self.missed,
            "uncertainty_sums": self.uncertainty_sums,
            "uncertainties": self.uncertainties,
            "fine_uncertainties": self.fine_uncertainties,
            "confidences": self.confidences,
            "confidence_sums": self.confidence_sums,
            "sweep_hits": self.sweep_hits,
            "sweep_predicted": self.sweep_predicted,
        }

    def absorb(self, counts: Mapping[str, np.ndarray]) -> None:
        """Add another tally's `counts`."""
        for name, total in self.counts.items():
            total += counts.get(name, 0)

    @property
    def true_counts(self) -> np.ndarray:
        return self.confusion.sum(axis=1) + self.missed

    @property
    def iou(self) -> np.ndarray:
        return class_iou(np.diag(self.confusion), self.true_counts, self.confusion.sum(axis=0))

    @property
    def sweep_iou(self) -> np.ndarray:
        """The (ETAS, classes) IoUs under each fixed η.

        The first row is the classifier without calibration.
        """
        return class_iou(self.sweep_hits, self.true_counts, self.sweep_predicted)

    @property
    def mean_uncertainty(self) -> np.ndarray:
        return _shares(self.uncertainty_sums, self.true_counts * ("uncertainty" in self.fields))

    def expected_calibration_error(self) -> float | None:
        total = self.confidences.sum() * ("confidence" in self.fields)
        return (
            float(np.abs(self.confidences[1] - self.confidence_sums).sum() / total)
            if total
            else None
        )

    def auroc(self) -> float | None:
        """Return the chance that an unseen point is more uncertain than a seen one."""
        seen, unseen = self.fine_uncertainties.astype(float)
        pairs = seen.sum() * unseen.sum() * ("uncertainty" in self.fields)
        return float(unseen @ (seen.cumsum() - seen / 2) / pairs) if pairs else None

    def metrics(self) -> dict[str, Any]:
        iou, hits = self.iou, np.diag(self.confusion)
        alone = self.sweep_iou[0] if "margin" in self.fields else np.full_like(iou, np.nan)

        def by_name(values: np.ndarray) -> dict[str, float | None]:
            return {
                n: None if np.isnan(v) else float(v)
                for n, v in zip(self.names, values, strict=True)
            }

        return iou_means(iou, self.seen_count) | {
            "iou": by_name(iou),
            "precision": by_name(_shares(hits, self.confusion.sum(axis=0))),
            "recall": by_name(_shares(hits, self.true_counts)),
            "unseen_classes": self.names[self.seen_count :],
            "absent_classes": [name for name, value in by_name(iou).items() if value is None],
            "points": dict(zip(self.names, self.true_counts.tolist(), strict=True)),
            "f1": mean_f1(iou),
            "ece": self.expected_calibration_error(),
            "auroc": self.auroc(),
            "mean_uncertainty": by_name(self.mean_uncertainty),
            "uncalibrated": iou_means(alone, self.seen_count) | {"iou": by_name(alone)},
            "unlabelled": dict(zip(self.names, self.missed.tolist(), strict=True)),
            "confusion": self.confusion.tolist(),
        }
