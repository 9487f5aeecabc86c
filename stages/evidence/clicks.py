"""What clicks say: a clicked patch is of its class, and patches like it probably are.

A click is remembered by its features, not its place. It is therefore found again in any copy of
its scan, and the model holds no coordinates.
"""

from dataclasses import dataclass

import numpy as np

from stages.evidence.source import Evidence, Observation
from stages.geometry.grid import group_max, unit_rows

SAME_PATCH = 2e-3
"""The cosine distance within which a patch is taken to be the clicked one."""
CERTAIN, CERTAIN_VOXELS = 1e9, 48
STRENGTH, REACH = 3.0, 0.2
"""A like patch gets up to this log ratio, which falls to 1/e of it at this cosine distance."""
REGION_SHARE = 0.5
"""A patch's neighbours in its region get at least this share of its log ratio."""
PATCHES_AT_ONCE = 2048


@dataclass(frozen=True)
class ClickSource:
    labels: np.ndarray
    """(K,) each click's class, oldest first."""
    voxels: np.ndarray
    """(K, C) the features of the clicked voxels."""
    patches: np.ndarray
    """(K, C) the mean features of their patches."""
    mean: np.ndarray
    spread: np.ndarray
    """(C,) each. They standardise features."""

    def evidence(self, observation: Observation) -> Evidence:
        features, partition = observation.features, observation.tile.partition
        assert features is not None, "Clicks are recognised by their features"
        classes, columns = np.unique(self.labels, return_inverse=True)
        own, clicked = self._unit(features.means(partition.patches)), self._unit(self.patches)
        distances, matches = np.empty((len(own), len(classes)), np.float32), []
        for start in range(0, len(own), PATCHES_AT_ONCE):
            block = 1 - own[start : start + PATCHES_AT_ONCE] @ clicked.T
            for column in range(len(classes)):
                distances[start : start + len(block), column] = block[:, columns == column].min(1)
            matches.append(np.argwhere(block < SAME_PATCH) + np.array([start, 0]))

        # As a kernel's width does, the reach shrinks with the number of a class's clicks.
        reach = REACH / np.sqrt(np.bincount(columns), dtype=np.float32)
        logs = STRENGTH * np.exp(-distances / reach)[partition.patches]
        for column in logs.T:
            in_region = group_max(column, partition.regions)[partition.regions]
            np.maximum(column, REGION_SHARE * in_region, out=column)
        ratio = np.exp(logs)
        patches, clicks = np.concatenate(matches).T
        if len(rows := np.flatnonzero(np.isin(partition.patches, patches))):
            # Where clicks disagree on a patch, a voxel follows the nearest, or else the newest.
            newest_first = np.unique(clicks)[::-1]
            cosines = self._unit(features[rows]) @ self._unit(self.voxels[newest_first]).T
            pairs = partition.patches[rows, None].astype(int) * len(self.labels) + newest_first
            is_own = np.isin(pairs, patches * len(self.labels) + clicks)
            cosines = np.where(is_own, cosines.round(6), -2)
            # A large patch, such as a lawn, is surely of the class only where it is like the click.
            least = np.sort(cosines, axis=0)[-min(CERTAIN_VOXELS, len(rows))]
            cosines[cosines < least] = -2
            is_certain = cosines.max(axis=1) > -2
            rows, nearest = rows[is_certain], cosines[is_certain].argmax(axis=1)
            ratio[rows] = 1
            ratio[rows, columns[newest_first[nearest]]] = CERTAIN
        return Evidence(classes, ratio)

    def _unit(self, features: np.ndarray) -> np.ndarray:
        return unit_rows((features[:, : len(self.mean)] - self.mean) / self.spread)
