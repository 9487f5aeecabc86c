"""A shape's tree as nested groups of voxels: its maker's, or one built from geometry alone.

The built tree describes each group as a Gaussian, and always merges the two adjoining groups
that lose the least likelihood by it. Two halves of a slab or a rod lose none, so the cheap merges
give nearly convex pieces, and the dear ones assemble those.
"""

import numpy as np

from stages.geometry.neighbours import nearest
from stages.shapes.sample import Sample
from stages.shapes.shape import Tree

MERGE_COSTS = (0.007, 0.025, 0.08, 0.25)
"""Where the built tree is cut, in nats for each voxel of the shape."""
LEVELS = len(MERGE_COSTS)
PATCHES = 48
REFINEMENTS = 4
LINKS = 7
SYMMETRIC_SHARE = 0.85
THICKNESS = 0.08 * np.eye(3)
"""Added to each covariance, in square voxels."""
NOT_ADJOINING = 1e4


def given_levels(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    """Return the (V, LEVELS) groups, finest first, from each voxel's (V,) node."""
    paths = tree.paths()[nodes].T[::-1]
    dividing = [groups for groups in paths if groups.min() < groups.max()] or [paths[0]]
    chosen = np.linspace(0, len(dividing) - 1, LEVELS).round().astype(int)
    return _renumbered([dividing[depth] for depth in chosen])


def built_levels(sample: Sample) -> np.ndarray:
    """Return the (V, LEVELS) groups, finest first."""
    xyz, links = sample.xyz.astype(np.float64) / sample.size, sample.neighbours[:, :LINKS]
    if _is_symmetric(xyz):
        # Folded, two wings or two arms are one piece, as their maker would have it.
        xyz[:, 2] = np.abs(xyz[:, 2])
        links = nearest(xyz, xyz, 2 * LINKS)[:, ::2]
    # A group's count, sum and sum of products are all that its Gaussian needs, and they add up.
    moments = np.column_stack(
        [np.ones(len(xyz)), xyz, (xyz[:, :, None] * xyz[:, None]).reshape(-1, 9)]
    )
    patches = _patches(xyz, moments, links)
    sums = _group_sums(moments, patches)
    adjoining = np.zeros((len(sums), len(sums)), bool)
    adjoining[patches[:, None], patches[links]] = adjoining[patches[links], patches[:, None]] = True

    energies = _energy(sums)
    costs = _energy(sums[:, None] + sums) - energies[:, None] - energies
    costs += NOT_ADJOINING * ~adjoining
    np.fill_diagonal(costs, np.inf)
    groups, levels = np.arange(len(sums)), []
    for limit in MERGE_COSTS:
        while costs.min() < limit * len(xyz):
            kept, gone = np.unravel_index(costs.argmin(), costs.shape)
            groups[groups == gone] = kept
            sums[kept] += sums[gone]
            adjoining[kept] = adjoining[:, kept] = adjoining[kept] | adjoining[gone]
            energies[kept] = _energy(sums[kept])
            costs[gone] = costs[:, gone] = np.inf
            others = np.flatnonzero(np.isfinite(costs[kept]))
            merged = _energy(sums[kept] + sums[others]) - energies[kept] - energies[others]
            merged += NOT_ADJOINING * ~adjoining[kept, others]
            costs[kept, others] = costs[others, kept] = merged
        levels.append(groups[patches])
    return _renumbered(levels)


def _is_symmetric(xyz: np.ndarray) -> bool:
    mirrored = xyz * [1, 1, -1]
    gaps = np.linalg.norm(xyz[nearest(xyz, mirrored, 1)[:, 0]] - mirrored, axis=1)
    return bool((gaps < 1).mean() >= SYMMETRIC_SHARE)


def _patches(xyz: np.ndarray, moments: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Return the (V,) cells around far-apart seeds, whose borders then move to the surface's
    creases.
    """
    patches, distances = np.zeros(len(xyz), int), np.full(len(xyz), np.inf)
    for patch in range(min(PATCHES, len(xyz))):
        offsets = xyz - xyz[distances.argmax()]
        own = np.einsum("ij,ij->i", offsets, offsets)
        patches[own < distances] = patch
        distances = np.minimum(distances, own)
    for _ in range(REFINEMENTS):
        counts, means, covariances = _gaussians(_group_sums(moments, patches))
        choices = patches[links]
        offsets = xyz[:, None] - means[choices]
        misfit = np.einsum(
            "vki,vkij,vkj->vk", offsets, np.linalg.inv(covariances)[choices], offsets
        )
        misfit += np.log(np.linalg.det(covariances) / counts**2)[choices]
        patches = np.unique(choices[np.arange(len(xyz)), misfit.argmin(1)], return_inverse=True)[1]
    return patches


def _group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.eye(groups.max() + 1)[groups].T @ values


def _gaussians(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return counts, (..., 3) means and (..., 3, 3) covariances from (..., 13) moments."""
    counts, averages = sums[..., 0], sums / sums[..., :1]
    means, products = averages[..., 1:4], averages[..., 4:].reshape(*counts.shape, 3, 3)
    return counts, means, products - means[..., None] * means[..., None, :] + THICKNESS


def _energy(sums: np.ndarray) -> np.ndarray:
    """Return a group's negative log-likelihood in the mixture, less what no merge changes."""
    counts, _, covariances = _gaussians(sums)
    return counts * (np.log(np.linalg.det(covariances)) / 2 - np.log(counts))


def _renumbered(levels: list[np.ndarray]) -> np.ndarray:
    columns = [np.unique(groups, return_inverse=True)[1] for groups in levels]
    return np.column_stack(columns).astype(np.int16)
