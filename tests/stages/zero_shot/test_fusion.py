from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

from stages.config.description import Description
from stages.config.sections import CalibrationSettings
from stages.evidence.knowledge import Knowledge
from stages.evidence.names import NameSource
from stages.evidence.source import Evidence, Observation
from stages.geometry.graph import VoxelGraph
from stages.geometry.partition import Partition, SegmentedTile
from stages.zero_shot.fusion import likelihood_ratio, local_means, unseen_odds, with_odds


def saying(labels, ratio):
    return SimpleNamespace(evidence=lambda _: Evidence(np.array(labels), np.array(ratio)))


def observing(scores):
    return Observation(None, None, np.array(scores), None)


def test_sources_multiply_and_leave_the_classes_that_they_do_not_know():
    sources = [saying([2, 3], [[2], [3]]), saying([3], [[5], [0.5]]), saying([], [[], []])]
    ratio = likelihood_ratio(sources, observing([0, 0]), np.array([2, 3, 4]))
    assert ratio.tolist() == [[2, 10, 1], [3, 1.5, 1]]


def test_the_odds_are_taken_from_the_seen_classes_alone():
    # Two seen classes, two without examples, and one that was taught.
    probabilities = np.array([[0.6, 0.2, 0, 0, 0.2]])
    odds = unseen_odds(np.array([[5.0, 5]]), np.array([0.48, 0.98]), prior=0.2)
    assert odds[0] == pytest.approx([2, 1])
    assert with_odds(probabilities, odds, 2)[0] == pytest.approx([0.15, 0.05, 0.4, 0.2, 0.2])
    assert probabilities[0, 0] == 0.6


def test_a_class_must_stand_out_from_surroundings_that_are_all_novel():
    xyz = np.array([(x, y, 0.0) for x in (*range(32), *range(500, 532)) for y in range(32)])
    ratio = np.where(xyz[:, :1] < 100, 50.0, 0)
    ratio[-1] = 50
    odds = unseen_odds(ratio, np.array([0.98]), 0.2, local_means(xyz, ratio))[:, 0]
    assert odds[:1024] == pytest.approx(0.2)
    assert odds[-1] == pytest.approx(10)


def test_novelty_is_the_likelihood_ratio_of_a_shifted_normal():
    knowledge = Knowledge(("wall",), (Description(),), np.zeros((1, 1)))
    source, scores = knowledge.sources(CalibrationSettings(novelty_slope=2))[-1], [-1.0, 0, 2.5]
    ratio = likelihood_ratio([source], observing(scores), knowledge.unseen_labels)
    assert ratio[:, 0] == pytest.approx(norm(2).pdf(scores) / norm.pdf(scores))


def test_a_name_goes_where_the_seen_class_nearest_to_it_is():
    regions = np.array([0, 0, 1, 1])
    graph = VoxelGraph.of(np.array([[0, 1], [1, 0], [2, 3], [3, 2]], "i4"))
    tile = SegmentedTile(None, 1.0, graph, Partition(regions, regions))
    observation = Observation(tile, np.eye(2)[regions], np.zeros(4), None)
    source = NameSource(np.log([[6, 1], [1, 2]]), 1.0, np.array([True, True]))
    evidence = source.evidence(observation)
    assert evidence.labels.tolist() == [2, 3]
    assert evidence.likelihood_ratio[::2] == pytest.approx(np.array([[6, 1], [2, 4]]) / 8)
