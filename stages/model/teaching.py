"""Adding clicked patches to the examples that the classifier learns from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stages.evidence.examples import UNSEEN_SHARE, Examples
from stages.model.card import ModelCard

CORRECTION_SHARE = 0.002
"""The weight of one click on a seen class, as a share of all points."""


def with_clicks(
    card: ModelCard, examples: Examples, samples: Sequence[tuple[str, np.ndarray]]
) -> tuple[ModelCard, Examples]:
    """Return the card and the examples after clicks, each a class's name and (N, C) features."""
    by_label = defaultdict(list)
    for name, features in samples:
        card = card.with_class(name)
        by_label[card.label_of(name)].append(features[:, : examples.features.shape[1]])
    added = [
        Examples.of_class(np.concatenate(own), label, CORRECTION_SHARE * len(own))
        for label, own in by_label.items()
        if label is not None
    ]
    examples = Examples.joined([examples, *added])
    shares = examples.shares.copy()
    for label in by_label.keys() & range(card.seen_count, len(card.names)):
        # However often a class is taught, it stays as rare as before, and its clicks count alike.
        own = (examples.labels == label) & ~examples.synthetic
        shares[own] = UNSEEN_SHARE / own.sum()
    card = card.model_copy(update={"clicks": card.clicks + len(samples)})
    return card, replace(examples, shares=shares)
