"""IoU and its means. A class with no true point has no IoU, and is left out of every mean."""

import numpy as np


def class_iou(hits: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return (classes,) IoUs from three (classes,) counts of points, NaN for an absent class."""
    return np.where(true > 0, hits / np.maximum(true + predicted - hits, 1), np.nan)


def confusion_iou(confusion: np.ndarray) -> np.ndarray:
    """Return the (classes,) IoUs of a confusion matrix whose rows are the truth."""
    return class_iou(np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0))


def mean_present(values: np.ndarray) -> float | None:
    present = values[~np.isnan(values)]
    return float(present.mean()) if len(present) else None


def iou_means(iou: np.ndarray, seen_count: int) -> dict[str, float | None]:
    seen, unseen = mean_present(iou[:seen_count]), mean_present(iou[seen_count:])
    harmonic = None
    if seen is not None and unseen is not None:
        harmonic = 2 * seen * unseen / (seen + unseen) if seen + unseen else 0.0
    return {"seen_miou": seen, "unseen_miou": unseen, "miou": mean_present(iou), "hmiou": harmonic}


def mean_f1(iou: np.ndarray) -> float | None:
    return mean_present(2 * iou / (1 + iou))
