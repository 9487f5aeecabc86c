"""The point embedding network, and drawing shapes to train it on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stages.config.sections import EmbeddingSettings
from stages.encoders.pyramid_network import PyramidNetwork
from stages.shapes.sample import INPUTS


def make_embedding(options: EmbeddingSettings) -> PyramidNetwork:
    return PyramidNetwork(INPUTS, options)


def drawing_probabilities(categories: Sequence[str]) -> np.ndarray:
    """Return (shapes,) probabilities that draw each category by the root of its size."""
    sizes = Counter(categories)
    probabilities = np.array([sizes[category] ** -0.5 for category in categories])
    return probabilities / probabilities.sum()
