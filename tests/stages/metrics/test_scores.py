import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from stages.metrics.iou import confusion_iou, iou_means
from stages.metrics.tally import ETAS, Tally
from stages.model.prediction import PREDICTION
from stages.zero_shot.calibration.dirichlet import calibrated


def test_the_papers_class_ious_give_its_means():
    iou = np.array([43.4, 52.4, 95.7, 71.2, 52.8, 69.0, 94.6, 64.3, 67.6, 17.7, 0.4, 17.6, 12.3])
    means = {key: round(value, 1) for key, value in iou_means(iou, 9).items()}
    assert means == {"seen_miou": 67.9, "unseen_miou": 12.0, "miou": 50.7, "hmiou": 20.4}


def test_an_absent_class_is_left_out_but_predicting_it_still_costs():
    iou = confusion_iou(np.array([[3, 1, 0], [0, 0, 0], [2, 0, 0]]))
    assert np.array_equal(iou, [0.5, np.nan, 0], equal_nan=True)
    assert iou_means(iou, 2) == {"seen_miou": 0.5, "unseen_miou": 0, "miou": 0.25, "hmiou": 0}


@given(st.integers(0, 2**32 - 1))
def test_the_tally_matches_scoring_all_points_at_once(seed):
    rng = np.random.default_rng(seed)
    p, truth = rng.dirichlet(np.ones(5), 400), rng.integers(-1, 5, 400)
    predictions = np.zeros(400, PREDICTION)
    predictions["label"], predictions["confidence"] = p.argmax(1), p.max(1)
    predictions["uncertainty"] = rng.random(400) ** np.where(truth >= 3, 3, 6)
    predictions["best_seen"], predictions["best_unseen"] = (
        p[:, :3].argmax(1),
        3 + p[:, 3:].argmax(1),
    )
    predictions["margin"] = p[:, :3].max(1) - p[:, 3:].max(1)
    tally = Tally(list("abcde"), 3)
    for part in np.array_split(np.arange(400), 3):
        tally.add(truth[part], predictions[part])

    p, predictions, truth = p[truth >= 0], predictions[truth >= 0], truth[truth >= 0]
    for eta, iou in zip(ETAS, tally.sweep_iou, strict=True):
        label = calibrated(p, eta, 3).argmax(1)
        assert iou == pytest.approx(
            [np.mean((label == truth)[(label == c) | (truth == c)]) for c in range(5)]
        )
    u, unseen = predictions["uncertainty"], truth >= 3
    pairs = unseen.sum() * (~unseen).sum()
    assert tally.auroc() == pytest.approx(mannwhitneyu(u[unseen], u[~unseen])[0] / pairs, abs=0.005)
    bins, gaps = (predictions["confidence"] * 20).astype(int), (p.argmax(1) == truth) - p.max(1)
    ece = sum(abs(gaps[bins == b].mean()) * (bins == b).mean() for b in set(bins))
    assert tally.expected_calibration_error() == pytest.approx(ece, abs=1e-5)
