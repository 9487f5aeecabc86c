"""The point embedding network, and drawing shapes to train it on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stages.config.settings import EmbeddingSettings
from stages.encoders.pyramid import PyramidEncoder
from stages.shapes.sample import INPUTS


def make_embedding(options: EmbeddingSettings) -> PyramidEncoder:
    return PyramidEncoder(INPUTS, options.widths, options.depths, options.feature_size)


def drawing_chances(categories: Sequence[str]) -> np.ndarray:
    """(shapes,) by which a category comes up as the root of its size, so that rare ones count."""
    sizes = Counter(categories)
    chances = np.array([sizes[category] ** -0.5 for category in categories])
    return chances / chances.sum()
