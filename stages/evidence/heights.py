"""What height says where points lie far apart: which classes are on the ground, and which not.

The network goes by shapes, and sparse points show few. The ground is still found among them.
"""

import numpy as np
from scipy.special import logit

from stages.geometry.terrain import terrain_heights
from stages.geometry.voxels import SPARSITY_INPUT, Voxels

ON_GROUND = 1.5
"""The height, in voxels, up to which a voxel lies on the ground."""
SPARSE = (0.5, 1.0)
"""Between these values of the sparsity input, about 1 and 2 voxels of spacing, height comes in."""
SUREST = 0.97
LEAST_SHARE = 0.02


def ground_counts(voxels: Voxels, labels: np.ndarray, class_count: int) -> np.ndarray:
    """Return how many of each class's voxels are (2, classes) off the ground and on it."""
    rows = labels >= 0
    places = (terrain_heights(voxels.inputs[rows]) < ON_GROUND) * class_count + labels[rows]
    return np.bincount(places, minlength=2 * class_count).reshape(2, -1)


def height_table(counts: np.ndarray) -> np.ndarray:
    """Return the (2, classes) logits to add off the ground and on it, from such counts. On the
    ground, a class that is rare there also gives way to the common ones. No counts give zeros."""
    odds = logit(((counts[1] + 1) / (counts.sum(axis=0) + 2)).clip(1 - SUREST, SUREST))
    rarity = np.log(((counts[1] + 1) / (counts[1].max() + 1)).clip(LEAST_SHARE)) / 2
    return np.array([-odds, odds + rarity], np.float32)


def height_logits(voxels: Voxels, table: np.ndarray) -> np.ndarray:
    """Return the (V, classes) logits to add, from a `height_table`."""
    sparsity = np.interp(voxels.inputs[:, SPARSITY_INPUT], SPARSE, (0, 1))
    on = np.interp(terrain_heights(voxels.inputs), (ON_GROUND - 1, ON_GROUND + 1), (1, 0))
    return (table.T @ (sparsity * [1 - on, on]).astype(np.float32)).T
