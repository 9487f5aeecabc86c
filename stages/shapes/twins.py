"""Recognising a shape that comes back under another name: moved, scaled, or sampled afresh."""

from collections.abc import Iterable

import numpy as np

from stages.geometry.grid import nearest
from stages.shapes.shape import Shape, normalised

CANDIDATES = 5
OUTLINE_TOLERANCE = 0.015
PROBES = 512
COPY_DISTANCE = 1e-3
LEAST_RESAMPLED_POINTS = 1500
"""Fewer points cannot tell one surface from a similar one."""
MEAN_RATIO, WORST_RATIO = 1.1, 1.25
"""Two samplings of one surface give ratios of 0.8 to 1."""


class TwinFinder:
    def __init__(self, shapes: Iterable[tuple[str, Shape]]) -> None:
        self._by_model: dict[str, str] = {}
        self._names, self._clouds = [], []
        for name, shape in shapes:
            self._by_model[shape.model_id] = name
            self._names.append(name)
            self._clouds.append(normalised(shape.xyz))
        self._outlines = np.array([_outline(xyz) for xyz in self._clouds]).reshape(-1, 9)

    def twin_of(self, shape: Shape) -> str | None:
        """The name of a known shape that is the same model, or has the same surface."""
        if shape.model_id in self._by_model:
            return self._by_model[shape.model_id]
        xyz = normalised(shape.xyz)
        gaps = np.linalg.norm(self._outlines - _outline(xyz), axis=1)
        close = np.flatnonzero(gaps < OUTLINE_TOLERANCE)
        for row in close[np.argsort(gaps[close])][:CANDIDATES]:
            if _lies_on(xyz, self._clouds[row]) and _lies_on(self._clouds[row], xyz):
                return self._names[row]
        return None


def _outline(xyz: np.ndarray) -> np.ndarray:
    """(9,) the extents, the mean (which sampling moves most) and the spread."""
    axes = np.ascontiguousarray(xyz.T)
    return np.concatenate([np.ptp(axes, axis=1), axes.mean(axis=1) / 2, axes.std(axis=1)])


def _lies_on(xyz: np.ndarray, surface: np.ndarray) -> bool:
    """Whether points are as near to `surface` as its own points are to each other."""
    probes, own = (points[:: len(points) // PROBES + 1] for points in (xyz, surface))
    near = nearest(surface, np.concatenate([probes, own]), 2)
    gaps = np.linalg.norm(surface[near[: len(probes), 0]] - probes, axis=1)
    if gaps.max() < COPY_DISTANCE:
        return True
    spacing = np.linalg.norm(surface[near[len(probes) :, 1]] - own, axis=1)
    return (
        len(surface) >= LEAST_RESAMPLED_POINTS
        and gaps.mean() < MEAN_RATIO * spacing.mean()
        and np.quantile(gaps, 0.98) < WORST_RATIO * np.quantile(spacing, 0.98)
    )
