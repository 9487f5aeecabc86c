"""Naming regions by their look, their place and their size, with no trained model.

The classes that were asked for compete with all others of the library, so that asking for one
class does not paint the whole scan with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from stages.config.dataset_file import ClassEntry
from stages.config.library import (
    LibraryClass,
    Place,
    completed,
    known_class,
    library,
)
from stages.evidence.descriptions import (
    LEAST_OBJECT_FIT,
    LEAST_PART_FIT,
    Measures,
    least_size_fit,
    part_fit,
    surface_fit,
)
from stages.geometry.segments import segment_means
from stages.vision.siglip import VisionModel
from stages.vision.viewer import Looks

SHARPNESS = {"indoor": 100.0, "street": 70.0, "aerial": 70.0}
"""From a cosine to a logit. Pictures of outdoor scans are less like photographs."""
RARE_LOGIT = -4.0
"""The prior of a class that was not asked for and is not common."""
EVERYWHERE_LOGIT = 0.5
OBJECT_ROUNDS = 3


@dataclass(frozen=True)
class Contenders:
    """The classes that a region may get. Those that were asked for come first."""

    classes: tuple[LibraryClass, ...]
    priors: np.ndarray
    """(K,) logits."""
    labels: np.ndarray
    """(K,) the label that each stands for, or -1."""

    @classmethod
    def of(cls, asked: Sequence[ClassEntry], place: Place) -> "Contenders":
        own, known = list(map(completed, asked)), list(map(known_class, asked))
        others = [entry for entry in library() if place in entry.places and entry not in known]
        covered = {entry.covers for entry in own}
        priors = [EVERYWHERE_LOGIT * (e.frequency == "everywhere") for e in (*own, *others)]
        for column, entry in enumerate(others, len(own)):
            if entry.frequency == "rare" or entry.words[0] in covered:
                priors[column] = RARE_LOGIT
        rest = next((label for label, entry in enumerate(own) if entry.takes_the_rest), -1)
        return cls(
            (*own, *others),
            np.array(priors, np.float32),
            np.array([*range(len(own)), *[rest] * len(others)]),
        )

    def probabilities(self, looks: Looks, model: VisionModel) -> np.ndarray:
        """Return the regions' (R, K) probabilities."""
        tile, words = looks.tile, model.word_vectors([entry.prompt for entry in self.classes])
        regions, measures = tile.partition.regions, Measures(tile)
        logits = SHARPNESS[looks.place] * looks.vectors @ words.T + self.priors
        for column, entry in zip(logits.T, self.classes, strict=True):
            fit = part_fit(measures, entry.description) * surface_fit(measures, entry.surface)
            column += np.log(LEAST_PART_FIT + segment_means(fit, regions))
        # A class that makes too small an object gives way, and the next is tried.
        for _ in range(OBJECT_ROUNDS):
            objects = tile.objects(best := logits.argmax(axis=1))
            sizes = tile.sizes(objects[regions])
            for label in np.unique(best):
                fit = least_size_fit(sizes, self.classes[label].description, tile.voxel_size)
                rows = best == label
                logits[rows, label] += np.log(np.maximum(fit[objects[rows]], LEAST_OBJECT_FIT))
        return softmax(logits, axis=1)
