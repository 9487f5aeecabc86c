import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stages.teaching.forest import Forest, _purity
from stages.teaching.pieces import keys_of


def examples(seed, count):
    rng = np.random.default_rng(seed)
    return rng.integers(-127, 128, (count, 7), dtype=np.int8), rng.integers(0, 4, count)


def walked(forest, root, row):
    feature, threshold, child, label = forest.nodes[root]
    return label if child == root else walked(forest, child + (row[feature] > threshold), row)


@given(st.integers(0, 99), st.integers(1, 60))
def test_trees_fit_their_examples_and_vote_as_a_plain_walk_does(seed, count):
    features, labels = examples(seed, count)
    forest = Forest.grow(features, labels, [np.arange(count)] * 5)
    assert np.array_equal(forest.votes(features, 4), np.eye(4)[labels])
    others = examples(seed + 100, 141)[0]
    expected = [
        np.bincount([walked(forest, r, row) for r in forest.roots], minlength=4) for row in others
    ]
    assert np.allclose(forest.votes(others, 4), np.array(expected) / 5)


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1, max_size=5))
def test_purity_is_the_examples_less_their_gini_impurity(counts):
    sides = np.array(counts).T
    impurity = sum(side.sum() * (1 - ((side / side.sum()) ** 2).sum()) for side in sides)
    assert (
        abs(_purity(sides[0].copy(), sides.sum(axis=0)) / 1024 - (sides.sum() - impurity)) < 0.002
    )


def test_trees_differ_and_find_the_feature_that_matters():
    features, others = examples(0, 200)[0], examples(1, 500)[0]
    forest = Forest.grow(features, (features[:, 3] > 20).astype(int), [np.arange(200)] * 20)
    assert len({tuple(forest.nodes[root, :2]) for root in forest.roots}) > 10
    assert (forest.votes(others, 2).argmax(axis=1) == (others[:, 3] > 20)).mean() > 0.96


def test_a_change_of_one_step_in_any_trait_changes_the_key():
    traits = np.vstack([np.zeros(181), np.eye(181), -np.eye(181)]).astype(np.int8)
    assert len(set(keys_of(traits).tolist())) == len(traits)
