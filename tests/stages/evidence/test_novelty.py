import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import norm

from stages.evidence import novelty


def test_a_distance_is_to_the_nearest_banked_patches_and_discounted_by_their_sparsity(monkeypatch):
    monkeypatch.setattr(novelty, "NEAREST", 2)
    banked = np.float32([[1, 0], [0, 1], [-1, 0]])
    bank = novelty.NoveltyBank(
        np.float32([1, 1]), np.float32([2, 2]), banked, np.float32([3, 5, 99])
    )
    # Standardised, (7, 9) points along (0.6, 0.8). Those are its two best cosines.
    assert bank.distances(np.float32([[7, 9]])) == pytest.approx([(1 - 0.7) / 4**0.5])


def test_a_training_patch_is_compared_only_with_other_stretches_of_the_data():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(100, 8)).astype("f4")
    features[:20] = features[0]  # One place, scanned twenty times in a row.
    bank, distances = novelty.NoveltyBank.fit(features, np.zeros(100), np.ones(100, int), rng)
    standard = (features - bank.mean) / bank.spread
    nearest_elsewhere = np.sort(cdist(standard[:1], standard[20:], "cosine"))[0, :10].mean()
    assert distances[0] > nearest_elsewhere / np.sqrt(bank.sparsity.max())
    assert bank.distances(features[:1])[0] < distances[0] / 100


def test_a_new_cluster_is_more_novel_than_any_seen_patch():
    rng = np.random.default_rng(0)
    centres, labels = 5 * np.eye(3, 6, dtype="f4"), np.tile([0, 1], 150)
    features = centres[labels] + rng.normal(size=(300, 6)).astype("f4") / 4
    bank, seen = novelty.NoveltyBank.fit(features, labels, np.ones(300, int), rng)
    ranks = novelty.novelty_ranks(bank.distances(centres), np.quantile(seen, novelty.RANKS))
    assert ranks[:2].max() < 0.9
    assert ranks[2] == 1


def test_ranks_become_bounded_normal_scores():
    ranks = novelty.novelty_ranks(np.array([-9, 5, 8.413, 99]), 10 * novelty.RANKS)
    expected = [norm.ppf(0.01), 0, 1, norm.ppf(0.995)]
    assert novelty.normal_scores(ranks) == pytest.approx(expected, abs=1e-3)
