"""The one door from scenes to training: only points of a seen class pass it.

Whatever training derives (origin, voxel size, ranges, heights, neighbours) comes after this, so
no other point can leave a trace in a weight.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stages.clouds.cloud import Cloud
from stages.config.dataset_file import ClassEntry
from stages.config.settings import Settings
from stages.runtime.errors import InputError
from stages.runtime.sampling import evenly_spaced

UNLABELLED, UNSEEN = -1, -2
SPARSE = 0.5
LEAST_SEEN_POINTS = 5000
"""Sight cannot label a smaller scene, such as a sliver at the edge of a survey."""


@dataclass(frozen=True)
class SeenScene:
    number: int
    """The scene's place in the training split."""
    cloud: Cloud
    labels: np.ndarray
    """(N,) positions among the seen classes."""
    rows: np.ndarray
    """(N,) each point's index in the whole scene."""


@dataclass(frozen=True)
class TrainingSplit:
    """The training scenes, wherever they are stored, and the settings that say what is seen."""

    settings: Settings
    scenes: dict[str, dict[str, int]]
    """Each scene's name, in order, with its number of points by label id."""
    read: Callable[[str], Cloud]
    """Returns a whole scene with all its labels. Only what the setting allows may call it."""
    by_sight: Callable[[Cloud], np.ndarray] | None = None
    """Gives a scene's (N,) labels, if the dataset has no seen class."""
    complete: Callable[[Cloud, np.ndarray], np.ndarray] | None = None
    """Fills in the (N,) labels of a scene in which few points have one."""

    def labels(self, cloud: Cloud, classes: Sequence[ClassEntry]) -> np.ndarray:
        """Return each point's (N,) position in `classes`, or -1."""
        labels = self.by_sight(cloud) if self.by_sight else cloud.labels(classes)
        return (
            self.complete(cloud, labels) if self.complete and cloud.name in self.sparse else labels
        )

    @cached_property
    def seen_points(self) -> dict[str, int]:
        """Each scene's number of points with a seen class's id."""
        ids = {str(id_) for entry in self.settings.seen_classes for id_ in entry.ids}
        return {name: sum(own.get(id_, 0) for id_ in ids) for name, own in self.scenes.items()}

    @cached_property
    def sparse(self) -> list[str]:
        """The scenes that have some seen labels, but on too few points to show their shapes."""
        sizes = {name: sum(own.values()) for name, own in self.scenes.items()}
        return [name for name, seen in self.seen_points.items() if 0 < seen < SPARSE * sizes[name]]

    @property
    def names(self) -> list[str]:
        return list(self.scenes)

    def seen_scene_numbers(self, limit: int) -> list[int]:
        """Return the places of at most `limit` of the scenes that have a seen point."""
        if self.by_sight:
            sizes = [sum(own.values()) for own in self.scenes.values()]
            if not (numbers := [n for n, size in enumerate(sizes) if size >= LEAST_SEEN_POINTS]):
                raise InputError(
                    f"No training scene has the {LEAST_SEEN_POINTS:,} points to look at."
                )
            return evenly_spaced(numbers, limit)
        if not (numbers := [n for n, seen in enumerate(self.seen_points.values()) if seen]):
            found = ", ".join(sorted(set().union(*self.scenes.values()), key=int)[:30])
            raise InputError(
                f"No training point has a seen class's id; their ids are {found}. "
                "Check label_field and the classes' ids."
            )
        return evenly_spaced(numbers, limit)

    def seen_scenes(self, numbers: Sequence[int]) -> Iterator[SeenScene]:
        """Yield scenes without any point that is not of a seen class."""
        names = self.names
        for number in numbers:
            cloud = self.read(names[number])
            labels = self.labels(cloud, self.settings.seen_classes)
            rows = np.flatnonzero(labels >= 0)
            yield SeenScene(number, replace(cloud.take(rows), ids=None), labels[rows], rows)

    def marked_scenes(self, numbers: Sequence[int]) -> Iterator[SeenScene]:
        """Yield whole scenes whose other points are marked UNSEEN or UNLABELLED, so that crops
        which hold them can be rejected. This exception is for the setting `published` alone."""
        names = self.names
        for number in numbers:
            cloud = self.read(names[number])
            labels = cloud.labels(self.settings.classes)
            labels[labels >= len(self.settings.seen_classes)] = UNSEEN
            yield SeenScene(number, replace(cloud, ids=None), labels, np.arange(len(cloud)))
