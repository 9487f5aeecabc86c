"""The links between neighbouring voxels, along which segments grow and values spread."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from stages.geometry.segments import membership

LINKS = 6


@dataclass(frozen=True)
class VoxelGraph:
    links: sparse.csr_array
    """(V, V) symmetric counts of links to the nearest voxels."""
    walk: sparse.csr_array
    """(V, V) one step of a random walk along them."""

    @classmethod
    def of(cls, neighbours: np.ndarray) -> "VoxelGraph":
        """Link each voxel to its nearest, from (V, k) rows that start with the voxel itself."""
        targets, count = neighbours[:, 1 : LINKS + 1], len(neighbours)
        starts = np.arange(count + 1, dtype=np.int32) * targets.shape[1]
        ones = np.ones(targets.size, np.float32)
        one_way = sparse.csr_array((ones, targets.ravel(), starts), shape=(count, count))
        return cls._of_links(one_way + one_way.T)

    def contracted(self, groups: np.ndarray) -> "VoxelGraph":
        """Return the graph of (V,) groups of the voxels. A group's inner links lead to itself."""
        members = membership(groups.astype(np.int32))
        return self._of_links(sparse.csr_array(members @ self.links @ members.T))

    @classmethod
    def _of_links(cls, links: sparse.csr_array) -> "VoxelGraph":
        steps = links.data / np.repeat(links.sum(axis=1), np.diff(links.indptr))
        return cls(links, sparse.csr_array((steps, links.indices, links.indptr), links.shape))

    def components(self, rows: np.ndarray) -> np.ndarray:
        """Return the (N,) connected groups that these (N,) voxels form among themselves."""
        return connected_components(self.links[rows][:, rows], directed=False)[1]

    def diffuse(self, values: np.ndarray, hops: int) -> np.ndarray:
        """Return (V, ...) values blurred along the surface by that many steps of the walk."""
        walk = self.walk
        blurred = np.ascontiguousarray(values, np.float32).reshape(len(values), values[:1].size)
        rows, starts, weights = map(torch.from_numpy, (walk.indices, walk.indptr[:-1], walk.data))
        for _ in range(hops if values.size else 0):
            if blurred.shape[1] == 1:
                blurred = walk @ blurred
            else:  # A sparse product too, and several times faster than SciPy's for a few columns.
                blurred = torch.nn.functional.embedding_bag(
                    rows, torch.from_numpy(blurred), starts, mode="sum", per_sample_weights=weights
                ).numpy()
        return blurred.reshape(values.shape)
