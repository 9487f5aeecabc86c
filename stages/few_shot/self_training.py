"""Self-training: a fine-tuned segmenter labels other shapes, and then learns from warps of them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from itertools import islice
from operator import itemgetter

import numpy as np
from scipy.special import softmax

from stages.config.sections import SelfTrainingSettings
from stages.few_shot.budget import LabelledShape
from stages.few_shot.segmenter import Segmenter, UnlabelledShape
from stages.runtime.progress import progress
from stages.training.folders import TrainingFolders

VOTING_WARP = 0.1


def self_train(
    segmenter: Segmenter,
    labelled: Sequence[LabelledShape],
    unlabelled: Sequence[UnlabelledShape],
    options: SelfTrainingSettings,
    seed: int,
    folders: TrainingFolders | None,
) -> None:
    guessed = pseudo_labelled(segmenter, unlabelled, options, np.random.default_rng(seed))
    sources = [(labelled, options.shapes_per_step), (guessed, options.unlabelled_per_step)]
    segmenter.fit(sources, options, seed, "self_training", folders)


def pseudo_labelled(
    segmenter: Segmenter,
    shapes: Sequence[UnlabelledShape],
    options: SelfTrainingSettings,
    rng: np.random.Generator,
) -> list[LabelledShape]:
    """Return each category's surest shapes, with the labels that several warps of them agree on.

    Both are needed: from all its plain labels, a network only learns to repeat itself.
    """
    warps = (sample.varied(VOTING_WARP, rng) for sample, _ in shapes for _ in range(options.views))
    outputs = segmenter.logits(warps)
    guesses = defaultdict(list)
    with progress("pseudo-labels", len(shapes)) as advance:
        for sample, category in shapes:
            mean = np.mean([logits for logits, _ in islice(outputs, options.views)], axis=0)
            labels = segmenter.parts.labels[category]
            found = segmenter.probabilities(mean, category).argmax(axis=1)
            counts = np.eye(len(labels), dtype=np.float32)[found]
            # Not of the probabilities without specks, in which a doubtful part would not show.
            confidence = softmax(mean[:, labels], axis=1)[counts > 0].mean()
            guesses[category].append((confidence, LabelledShape(sample, category, counts)))
            advance()
    return [
        shape
        for own in guesses.values()
        for _, shape in nlargest(math.ceil(options.kept_share * len(own)), own, key=itemgetter(0))
    ]
