"""The one door from scenes to training: only points of a seen class pass it.

Whatever training derives (origin, voxel size, ranges, heights, neighbours) comes after this, so
no other point can leave a trace in a weight.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import labels_of, read_scene
from stages.artifacts.workdir import Workdir
from stages.clouds.cloud import Cloud
from stages.runtime.errors import InputError

T = TypeVar("T")
UNLABELLED, UNSEEN = -1, -2


@dataclass(frozen=True)
class SeenScene:
    number: int
    """The scene's place in the training split."""
    cloud: Cloud
    labels: np.ndarray
    """(N,) positions among the seen classes."""
    rows: np.ndarray
    """(N,) each point's index in the whole scene."""


def evenly_spaced(items: Sequence[T], limit: int) -> list[T]:
    places = np.linspace(0, len(items) - 1, min(limit, len(items))).round()
    return [items[int(place)] for place in places]


def seen_scene_numbers(workdir: Workdir, limit: int) -> list[int]:
    """At most `limit` of the training scenes that have a seen point."""
    index = SceneIndex.of(workdir)
    ids = [str(id_) for entry in workdir.settings.seen_classes for id_ in entry.ids]
    names = index.scenes("train")
    numbers = [n for n, name in enumerate(names) if not index.counts[name].keys().isdisjoint(ids)]
    if not numbers:
        found = ", ".join(map(str, sorted(index.id_counts(names))[:30]))
        raise InputError(
            f"No training point has a seen class's id; their ids are {found}. "
            "Check label_field and the classes' ids."
        )
    return evenly_spaced(numbers, limit)


def seen_scenes(workdir: Workdir, numbers: Sequence[int]) -> Iterator[SeenScene]:
    names = SceneIndex.of(workdir).scenes("train")
    for number in numbers:
        cloud = read_scene(workdir, names[number])
        labels = labels_of(cloud, workdir.settings.seen_classes)
        rows = np.flatnonzero(labels >= 0)
        yield SeenScene(number, replace(cloud.take(rows), ids=None), labels[rows], rows)


def marked_scenes(workdir: Workdir, numbers: Sequence[int]) -> Iterator[SeenScene]:
    """The exception, for `published` alone: whole scenes whose other points are marked UNSEEN or
    UNLABELLED, so that the crops which hold them can be rejected."""
    names, settings = SceneIndex.of(workdir).scenes("train"), workdir.settings
    for number in numbers:
        cloud = read_scene(workdir, names[number])
        labels = labels_of(cloud, settings.classes)
        labels[labels >= len(settings.seen_classes)] = UNSEEN
        yield SeenScene(number, replace(cloud, ids=None), labels, np.arange(len(cloud)))
