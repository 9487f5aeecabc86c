"""One object, as every reader of shapes returns it."""

from dataclasses import dataclass

import numpy as np

NONE = -1


@dataclass(frozen=True)
class Tree:
    """How a shape's maker grouped its points."""

    nodes: np.ndarray
    """(N,) the node that holds each point."""
    parents: list[int]
    """Of each node. The root's is NONE."""
    tags: list[str]
    """Of each node. It may be empty."""

    def paths(self) -> np.ndarray:
        """Return each node's (nodes, depth) ancestors from the root down, padded with itself."""
        paths = []
        for node in range(len(self.parents)):
            path = [node]
            while self.parents[path[0]] != NONE:
                path.insert(0, self.parents[path[0]])
            paths.append(path)
        depth = max(map(len, paths))
        return np.array([path + path[-1:] * (depth - len(path)) for path in paths])


@dataclass(frozen=True)
class Shape:
    xyz: np.ndarray
    """(N, 3) with y up and the front toward +x, in any unit."""
    category: str
    model_id: str
    """The ShapeNet model that it was sampled from."""
    parts: np.ndarray | None = None
    """(N,) global labels."""
    tree: Tree | None = None


def normalised(xyz: np.ndarray) -> np.ndarray:
    """Return (N, 3) points as float32, in a box around the origin whose diagonal is 1."""
    axes = np.array(xyz.T, np.float64, order="C")
    low, high = axes.min(axis=1), axes.max(axis=1)
    return ((xyz - (low + high) / 2) / (np.linalg.norm(high - low) or 1)).astype(np.float32)


def shape_id(name: str) -> str:
    """Return the id in a shape's name, which is `<synset>/<id>`."""
    return name.rpartition("/")[2]
