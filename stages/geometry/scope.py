"""Which points of a cloud are asked for, and what it shares with the rest of its survey."""

from dataclasses import dataclass

import numpy as np

from stages.geometry.channels import Ranges

MARGIN_VOXELS = 160
"""How far the ground and the network look beyond a point."""


@dataclass(frozen=True)
class Anchor:
    """What all parts of a large survey must agree on, or a seam would show between them."""

    corner: np.ndarray
    """(3,) a point of the voxels' grid, in metres."""
    ranges: Ranges


@dataclass(frozen=True)
class Scope:
    wanted: np.ndarray | None = None
    """A (N,) mask of the points that need a label, or None for all. The others are context."""
    anchor: Anchor | None = None
