import math

import numpy as np
import pytest
import torch

from stages.datasets.furniture import furniture
from stages.few_shot.pretraining import TEMPERATURE, GroupedShape, outline_loss, tree_loss
from stages.geometry.grid import group_majority
from stages.shapes.hierarchy import built_levels
from stages.shapes.sample import Sample
from stages.shapes.shape import Tree, normalised


@pytest.mark.parametrize("category", ["Chair", "Table"])
def test_a_built_tree_is_nested_and_its_pieces_keep_to_the_parts(category):
    xyz, owners, pieces = furniture(category, 2500, np.random.default_rng(3))
    parts = np.unique([piece.part for piece in pieces], return_inverse=True)[1][owners]
    sample = Sample.of(normalised(xyz), 600)
    levels = built_levels(sample)
    for fine, coarse in zip(levels.T, levels.T[1:], strict=False):
        assert len(set(zip(fine, coarse, strict=True))) == len(set(fine))
    groups = levels[sample.voxel_of(normalised(xyz)), 1].astype(int)
    assert 0 < groups.max() < 15
    assert (group_majority(parts, groups)[groups] == parts).mean() > 0.85


def test_a_given_tree_gives_its_levels_and_the_nearest_tag():
    # 0 ─ 1 ┬ 2 ┬ 3
    #       │   └ 4
    #       └ 5
    tree = Tree(np.array([3, 4, 5]), [-1, 0, 1, 2, 2, 1], ["", "", "door", "handle", "", ""])
    tags = {}
    shape = GroupedShape.of(np.outer(range(3), [1.0, 0, 0]), "", tree, 600, tags)
    assert shape.levels[:, 0].tolist() == [0, 1, 2]
    assert shape.levels[:, -1].tolist() == [0, 0, 1]
    assert shape.tags.tolist() == [tags["handle"], tags["door"], -1]


def test_the_tree_loss_is_a_divergence_from_the_own_group():
    torch.manual_seed(0)
    embeddings, groups = torch.randn(1, 2, 5, 3), torch.tensor([[[0, 0, 1, 2, 2], [0, 0, 0, 1, 1]]])
    terms = []
    for points, own in zip(embeddings[0], groups[0].tolist(), strict=True):
        for anchor, group in zip(points, own, strict=True):
            weights = [
                math.exp(torch.cosine_similarity(anchor, p, 0) / TEMPERATURE) for p in points
            ]
            probabilities = [
                w / sum(weights) for w, g in zip(weights, own, strict=True) if g == group
            ]
            terms.append(
                np.mean([math.log(1 / len(probabilities) / chance) for chance in probabilities])
            )
    assert tree_loss(embeddings, groups).item() == pytest.approx(np.mean(terms), rel=1e-4)


def test_an_outline_value_is_shared_between_its_two_bins():
    probabilities = torch.tensor([0.2, 0.3, 0.5])
    loss = outline_loss(probabilities.log().reshape(1, 1, 3, 1), torch.tensor([[[0.25]]]))
    assert loss.item() == pytest.approx(-0.75 * math.log(0.3) - 0.25 * math.log(0.5))
