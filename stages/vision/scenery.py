"""A tile as something to look at: splats in its own colours, or shaded without."""

from dataclasses import dataclass

import numpy as np

from stages.clouds.cloud import Cloud
from stages.config.library import Place
from stages.geometry.channels import Ranges, normalise
from stages.geometry.grid import group_by_cell, group_means
from stages.geometry.principal_axes import principal_axes
from stages.geometry.voxels import InputSpec, VoxelTile, roughness
from stages.vision.places import voxel_size
from stages.vision.rendering import Splats

FINEST_SPACING = 1 / 3
"""Voxels. Denser points would fall on the same pixels."""
SUN = np.array([0.35, 0.5, 0.79], np.float32)
FOLIAGE = np.array([0.35, 0.6, 0.25], np.float32)
SHADE_IN_COLOR, SHADE_IN_GREY = 0.25, 0.6


@dataclass(frozen=True)
class Scenery:
    splats: Splats
    voxel_of_splat: np.ndarray
    """(N,)"""
    voxels: np.ndarray
    """(V, 3)"""
    areas: np.ndarray
    """(V,) the surface that each stands for, or 0 in the halo."""

    @classmethod
    def of(
        cls, cloud: Cloud, tile: VoxelTile, spec: InputSpec, ranges: Ranges, place: Place
    ) -> "Scenery":
        """Return a tile's own points, on levelled ground, amid the voxels of its halo.

        Lengths are in the voxels that suit the place, whatever those of the tile are.
        """
        scale = spec.voxel_size / voxel_size(place, spec.voxel_size)
        channels = ranges.keys() & spec.channels
        voxels, points = tile.voxels, cloud.xyz[tile.rows]
        points = (points - points[0]) / spec.voxel_size
        owned, groups = np.unique(tile.voxel_of_row, return_inverse=True)
        xyz = voxels.xyz[tile.voxel_of_row] + (points - group_means(points, groups)[groups])
        kept = np.unique(group_by_cell(xyz, FINEST_SPACING / scale), return_index=True)[1]
        is_owned = np.isin(np.arange(len(voxels)), owned)
        halo = np.flatnonzero(~is_owned)
        voxel_of_splat = np.concatenate([tile.voxel_of_row[kept], halo])

        has_color = "color" in channels
        lit = abs(principal_axes(voxels.xyz, voxels.neighbours)[1][:, :, 0] @ SUN)
        shade = 1 - (SHADE_IN_COLOR if has_color else SHADE_IN_GREY) * (1 - lit[:, None])
        if has_color:
            coarse = (voxels.inputs[:, spec.columns("color")][:, :3] + 2) / 4
            own = normalise("color", cloud.channels["color"][tile.rows[kept]], *ranges["color"])
            color = np.concatenate([(own + 2) / 4, coarse[halo]])
        else:
            coarse = np.full((len(voxels), 3), 0.8, np.float32)
            if "intensity" in channels:
                coarse += 0.15 * np.tanh(voxels.inputs[:, spec.columns("intensity")][:, :1])
            # What is rough at the size of voxels is nearly always foliage, outdoors.
            rough = (place != "indoor") * roughness(voxels)[:, None]
            coarse *= 1 - rough + rough * FOLIAGE
            color = coarse[voxel_of_splat]

        gaps = np.linalg.norm(voxels.xyz[voxels.neighbours[:, 4]] - voxels.xyz, axis=1)
        gaps = np.median(gaps[voxels.neighbours], axis=1)
        density = np.bincount(voxel_of_splat)[voxels.neighbours].mean(axis=1)
        splats = Splats(
            scale * np.concatenate([xyz[kept], voxels.xyz[halo]], dtype=np.float32),
            (scale * gaps / np.sqrt(density))[voxel_of_splat],
            color * shade[voxel_of_splat],
        )
        return cls(splats, voxel_of_splat, scale * voxels.xyz, np.float32(scale**2) * is_owned)
