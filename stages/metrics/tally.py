"""Counts over every labelled point of a split. They add up scene by scene in constant memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import logit

from stages.metrics.iou import class_iou, confusion_iou, iou_means, mean_f1

ETAS = np.linspace(0, 1, 21)
BINS = 20
FINE_BINS, LOGIT_LIMIT = 4000, 14
"""For the AUROC. They are even in the logit, because evidential u spans orders of magnitude."""


def _table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    flat = rows.astype(np.int64) * shape[1] + columns
    return np.bincount(flat, minlength=shape[0] * shape[1]).reshape(shape)


def _bins(fractions: np.ndarray, count: int) -> np.ndarray:
    return (fractions * count).astype(int).clip(0, count - 1)


class Tally:
    def __init__(self, names: Sequence[str], seen_count: int) -> None:
        self.names, self.seen_count = list(names), seen_count
        count = len(names)
        self.confusion = np.zeros((count, count), np.int64)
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
        self.confusion += _table(truth, predictions["label"], self.confusion.shape)
        self.uncertainty_sums += np.bincount(truth, u, len(self.names))
        unseen = truth >= self.seen_count
        self.uncertainties += _table(unseen, _bins(u, BINS), (2, BINS))
        spread = logit(u).clip(-LOGIT_LIMIT, LOGIT_LIMIT) / (2 * LOGIT_LIMIT) + 0.5
        self.fine_uncertainties += _table(unseen, _bins(spread, FINE_BINS), (2, FINE_BINS))
        self.confidences += _table(
            truth == predictions["label"], _bins(confidence, BINS), (2, BINS)
        )
        self.confidence_sums += np.bincount(_bins(confidence, BINS), confidence, BINS)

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
            total += counts[name]

    @property
    def true_counts(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def sweep_iou(self) -> np.ndarray:
        """The (ETAS, classes) IoUs under each fixed η.

        The first row is the classifier without calibration.
        """
        return class_iou(self.sweep_hits, self.true_counts, self.sweep_predicted)

    @property
    def mean_uncertainty(self) -> np.ndarray:
        return self.uncertainty_sums / np.where(self.true_counts, self.true_counts, np.nan)

    def expected_calibration_error(self) -> float | None:
        total = self.confidences.sum()
        return (
            float(np.abs(self.confidences[1] - self.confidence_sums).sum() / total)
            if total
            else None
        )

    def auroc(self) -> float | None:
        """Return the chance that an unseen point is more uncertain than a seen one."""
        seen, unseen = self.fine_uncertainties.astype(float)
        pairs = seen.sum() * unseen.sum()
        return float(unseen @ (seen.cumsum() - seen / 2) / pairs) if pairs else None

    def metrics(self) -> dict[str, Any]:
        iou = confusion_iou(self.confusion)

        def by_name(values: np.ndarray) -> dict[str, float | None]:
            return {
                n: None if np.isnan(v) else float(v)
                for n, v in zip(self.names, values, strict=True)
            }

        return iou_means(iou, self.seen_count) | {
            "iou": by_name(iou),
            "unseen_classes": self.names[self.seen_count :],
            "absent_classes": [name for name, value in by_name(iou).items() if value is None],
            "points": dict(zip(self.names, self.true_counts.tolist(), strict=True)),
            "f1": mean_f1(iou),
            "ece": self.expected_calibration_error(),
            "auroc": self.auroc(),
            "mean_uncertainty": by_name(self.mean_uncertainty),
            "uncalibrated": iou_means(self.sweep_iou[0], self.seen_count)
            | {"iou": by_name(self.sweep_iou[0])},
            "confusion": self.confusion.tolist(),
        }
