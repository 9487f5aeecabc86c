"""Naming regions by their look, their place and their size, with no trained model.

The classes that were asked for compete with all others of the library, so that asking for one
class does not paint the whole scan with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from stages.config.dataset_file import ClassEntry
from stages.config.description import Description
from stages.config.library import LibraryClass, Place, library, look_up, plain
from stages.evidence.descriptions import Measures, least_size_fit, part_fit, surface_fit
from stages.geometry.partition import SegmentedTile
from stages.geometry.segments import segment_means

SHARPNESS = 70.0
"""From a cosine to a logit."""
RARE_LOGIT = -4.0
"""The prior of a class that was not asked for and is not common."""
LEAST_PART_FIT, LEAST_OBJECT_FIT = 0.02, 0.05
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
        own, known = [_completed(entry) for entry in asked], [_known(entry) for entry in asked]
        others = [entry for entry in library() if place in entry.places and entry not in known]
        covered = {entry.covers for entry in own}
        priors = [0 if e.common and e.words[0] not in covered else RARE_LOGIT for e in others]
        rest = next((label for label, entry in enumerate(own) if entry.takes_the_rest), -1)
        return cls(
            (*own, *others),
            np.array([0] * len(own) + priors, np.float32),
            np.array([*range(len(own)), *[rest] * len(others)]),
        )

    @property
    def words(self) -> list[str]:
        return [entry.words[0] for entry in self.classes]

    def probabilities(self, tile: SegmentedTile, cosines: np.ndarray) -> np.ndarray:
        """Return (R, K) probabilities, from the (R, K) cosines of the regions with the words."""
        regions, measures = tile.partition.regions, Measures(tile)
        logits = SHARPNESS * cosines + self.priors
        for column, entry in zip(logits.T, self.classes, strict=True):
            fit = part_fit(measures, entry.description) * surface_fit(measures, entry.surface)
            column += np.log(LEAST_PART_FIT + segment_means(fit, regions))
        links = tile.region_links.tocoo()
        # A class that makes too small an object gives way, and the next is tried.
        for _ in range(OBJECT_ROUNDS):
            best, joined = logits.argmax(axis=1), links.copy()
            joined.data *= best[links.row] == best[links.col]
            joined.eliminate_zeros()
            objects = connected_components(joined, directed=False)[1]
            sizes = measures.sizes(objects[regions])
            for label in np.unique(best):
                fit = least_size_fit(sizes, self.classes[label].description, tile.voxel_size)
                rows = best == label
                logits[rows, label] += np.log(np.maximum(fit[objects[rows]], LEAST_OBJECT_FIT))
        return softmax(logits, axis=1)


def uses_library(entry: ClassEntry) -> bool:
    """Return whether a class has no facts of its own, and takes those of the library."""
    return _known(entry) is not None and not (entry.description and entry.description.has_facts)


def _known(entry: ClassEntry) -> LibraryClass | None:
    return look_up(entry.word or entry.name) or look_up(entry.name)


def _completed(entry: ClassEntry) -> LibraryClass:
    """Return a user's class, with whatever the library adds to it."""
    known, word = _known(entry), plain(entry.word or entry.name)
    if known and uses_library(entry):
        return known if known.takes_the_rest else known.model_copy(update={"words": (word,)})
    return LibraryClass(words=(word,), places=(), description=entry.description or Description())
