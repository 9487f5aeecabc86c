"""Recognising a shape that comes back under another name: moved, scaled, or sampled afresh."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from stages.shapes.shape import Shape, normalised, shape_id

CANDIDATES = 5
OUTLINE_TOLERANCE = 0.02
PROBES = 512
MOST_POINTS = 3000
ALIGNMENTS = 2
COPY_DISTANCE = 1e-3
LEAST_RESAMPLED_POINTS = 1500
"""Fewer points cannot tell one surface from a similar one."""
MEAN_RATIO, WORST_RATIO = 1.12, 1.3
"""Of the distances to a cloud, over those within it. A second sampling gives about 1."""


class TwinFinder:
    def __init__(self, shapes: Iterable[tuple[str, Shape]], absent: Iterable[str] = ()) -> None:
        """`absent` names shapes that are known only by their ids."""
        self._by_model = {shape_id(name): name for name in absent}
        self._names, self._clouds = [], []
        for name, shape in shapes:
            self._by_model[shape.model_id] = name
            self._names.append(name)
            self._clouds.append(normalised(shape.xyz))
        self._outlines = np.array([_outline(xyz) for xyz in self._clouds]).reshape(-1, 9)

    def twin_of(self, shape: Shape) -> str | None:
        """Return the name of a known shape that is the same model, or has the same surface."""
        if shape.model_id in self._by_model:
            return self._by_model[shape.model_id]
        xyz = normalised(shape.xyz)
        gaps = np.linalg.norm(self._outlines - _outline(xyz), axis=1)
        close = np.flatnonzero(gaps < OUTLINE_TOLERANCE)
        for row in close[np.argsort(gaps[close])][:CANDIDATES]:
            if _same_surface(*sorted((xyz, self._clouds[row]), key=len)):
                return self._names[row]
        return None


def _outline(xyz: np.ndarray) -> np.ndarray:
    """Return 9 numbers: the extents, the mean (which sampling moves most) and the spread."""
    axes = np.ascontiguousarray(xyz.T)
    return np.concatenate([np.ptp(axes, axis=1), axes.mean(axis=1) / 2, axes.std(axis=1)])


def _same_surface(sparse: np.ndarray, dense: np.ndarray) -> bool:
    # Each was scaled by its own outermost points, which another sampling lacks.
    probes, tree = _some(sparse, PROBES), _tree(dense)
    for _ in range(ALIGNMENTS):
        sparse, probes = _fitted(sparse, probes, dense[tree.query(probes)[1]])
    gaps = tree.query(probes)[0]
    if gaps.max() < COPY_DISTANCE:
        return True
    if len(sparse) < LEAST_RESAMPLED_POINTS:
        return False
    if len(dense) > MOST_POINTS:
        sparse, dense = _some(sparse, MOST_POINTS), _some(dense, MOST_POINTS)
        tree = _tree(dense)
    return _lies_on(probes, tree) and _lies_on(_some(dense, PROBES), _tree(sparse))


def _some(xyz: np.ndarray, count: int) -> np.ndarray:
    return xyz[np.random.default_rng(0).choice(len(xyz), min(count, len(xyz)), replace=False)]


def _tree(xyz: np.ndarray) -> KDTree:
    return KDTree(xyz, balanced_tree=False, compact_nodes=False)


def _fitted(xyz: np.ndarray, probes: np.ndarray, goals: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return both clouds under the shift and scale that take the probes nearest to their goals."""
    centre, goal = probes.mean(axis=0), goals.mean(axis=0)
    scale = ((probes - centre) * (goals - goal)).sum() / (np.square(probes - centre).sum() + 1e-12)
    return tuple((points - centre) * scale + goal for points in (xyz, probes))


def _lies_on(probes: np.ndarray, surface: KDTree) -> bool:
    """Whether points are as near to `surface` as its own points are to each other."""
    gaps, spacing = surface.query(probes)[0], surface.query(_some(surface.data, PROBES), 2)[0][:, 1]
    return bool(
        gaps.mean() < MEAN_RATIO * spacing.mean()
        and np.quantile(gaps, 0.98) < WORST_RATIO * np.quantile(spacing, 0.98)
    )
