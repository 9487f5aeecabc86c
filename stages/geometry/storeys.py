"""Finding the level floors of buildings, the storeys on them, and what lies beneath them.

A slab is a thin, level layer that covers much of a site. Floors, ceilings and table tops are all
slabs. A floor is the lowest wide one, or one a storey higher that has walls standing on it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stages.geometry.neighbours import nearest
from stages.geometry.occupancy import CELL, Occupancy, components
from stages.geometry.strays import DEPTH_SLOPE

COARSEST_VOXEL = 0.35
"""Metres. Coarser voxels cannot tell a ceiling from the floor above it."""
LEAST_AREA, AMPLE_AREA = 2.0, 6.0
"""Square metres. An ample slab counts however wide the street beside it is."""
LEAST_STOREY, THICKEST_SLAB, WALL_BAND = 1.9, 0.55, (0.3, 1.5)
"""Metres: from floor to floor, from a ceiling to the next floor, and where walls are sought."""
LEAST_STEP = 0.4
"""Metres between floors that lie side by side. The ground follows a lower step."""
SLAB_SHARE, FLOOR_SHARE = 0.2, 0.4
"""Of the widest slab within a storey's height."""
WALL_SHARE = 0.6
"""Of a floor's outline, that has something standing on it."""
FLOOR_VOXELS, FLOOR_METRES = 0.9, 0.05
"""What lies further than both under a floor's surface is not part of it."""
BURIED_SHARE, MIRRORED_SHARE = 0.7, 0.85
SPECK_GAP = 1.5
APART = -1
"""The storey of what belongs to none: reflections, and things seen through windows."""


@dataclass(frozen=True)
class _Slab:
    height: float
    """In voxels."""
    cells: np.ndarray
    """The rows of its flat cells, one in each column."""

    @property
    def outline(self) -> float:
        """About how many columns lie along its edge."""
        return 4 * len(self.cells) ** 0.5


def find_storeys(cells: Occupancy, voxel_size: float) -> np.ndarray:
    """Return a (C,) number for each cell's storey, or APART. All open ground is number 0."""
    storeys = np.zeros(len(cells.xyz), np.int16)
    if voxel_size > COARSEST_VOXEL:
        return storeys
    bodies, thickness = np.flatnonzero(cells.bodies()), _thickness(voxel_size)
    # A wall crosses a cell in one row of voxels, while a level surface fills it.
    is_flat = cells.counts >= max(np.quantile(cells.counts[bodies], 0.9) / 2, 2)
    sites = components(cells.xyz[bodies, :2])
    site_of = sites[nearest(cells.xyz[bodies, :2], cells.xyz[:, :2], 1)[:, 0]] if sites.any() else 0
    for number in range(sites.max() + 1):
        site = bodies[sites == number]
        rows = np.flatnonzero(np.broadcast_to(site_of == number, len(storeys)))
        flat = site[is_flat[site]]
        slabs = _slabs(cells, flat, voxel_size)
        floors, apart = _floors(cells, site, flat, slabs, voxel_size), []
        for level, floor in enumerate(floors):
            depth, aside = _under(cells, floor, rows)
            if level and (floor.height - floors[level - 1].height) * voxel_size < LEAST_STOREY:
                is_own = _is_nearer(cells, floor, floors[level - 1], rows) & (depth <= thickness)
                storeys[rows[is_own]] = storeys.max() + 1
            elif level:
                above = rows[depth <= thickness]
                storeys[_standing_on(cells, floor, above)] = storeys.max() + 1
            elif sites.any() and _has_walls(cells, site, floor, voxel_size):
                storeys[rows] = storeys.max() + 1
            if not any(_overlap(cells, floor, lower) for lower in floors[:level]):
                # A lower floor beside this one is not buried.
                is_near = (aside <= 2 * CELL) | (level == 0)
                is_buried = _buried(cells, rows, depth, aside, is_flat, voxel_size)
                apart.append(rows[is_near & is_buried])
            if not level and any(_is_reflection(cells, flat, s, floor, voxel_size) for s in slabs):
                apart.append(rows[depth > thickness])
        wide = [s for s in slabs if floors and len(s.cells) >= FLOOR_SHARE * len(floors[-1].cells)]
        if wide and (wide[-1].height - floors[-1].height) * voxel_size >= LEAST_STOREY:
            apart.append(_specks_over(cells, wide[-1], rows, thickness))
        for found in apart:
            storeys[found] = APART
    return storeys


def _thickness(voxel_size: float) -> float:
    return max(FLOOR_VOXELS, FLOOR_METRES / voxel_size)


def _largest_within(counts: np.ndarray, reach: int) -> np.ndarray:
    """Return the running maximum of (N,) counts. SciPy's takes a tenth of a second to import."""
    return sliding_window_view(np.pad(counts, reach), 2 * reach + 1).max(axis=1)


def _slabs(cells: Occupancy, flat: np.ndarray, voxel_size: float) -> list[_Slab]:
    """Return the slabs among a site's flat cells, lowest first."""
    if not len(flat):
        return []
    z = cells.xyz[flat, 2]
    # Three layers wide, so that a floor may sag or tilt a little. The margin is for the shifts.
    layers = (z - z.min()).astype(int) + 5
    area = np.convolve(np.bincount(layers, minlength=layers.max() + 6), np.ones(3), "same")
    widest = _largest_within(area, round(LEAST_STOREY / voxel_size))
    is_slab = (area == _largest_within(area, 1)) & (area != np.roll(area, -1))
    least, ample = np.divide((LEAST_AREA, AMPLE_AREA), (CELL * voxel_size) ** 2)
    is_slab &= area >= np.maximum(np.minimum(SLAB_SHARE * widest, ample), least)
    is_slab &= area >= 2 * np.minimum(np.roll(area, 4), np.roll(area, -4))  # Not a slope.
    slabs = []
    for layer in np.flatnonzero(is_slab):
        rows = flat[abs(layers - layer) <= 1]
        # The highest, because a thin slab's layers may also hold the ceiling under it.
        height = float(np.median(cells.xyz[cells.least(rows, -cells.xyz[rows, 2]), 2]))
        slabs.append(_Slab(height, cells.least(rows, abs(cells.xyz[rows, 2] - height))))
    return slabs


def _floors(
    cells: Occupancy, site: np.ndarray, flat: np.ndarray, slabs: list[_Slab], voxel_size: float
) -> list[_Slab]:
    floors: list[_Slab] = []
    for slab in slabs:
        above = [((other.height - slab.height) * voxel_size, other) for other in slabs]
        widest = max(len(other.cells) for rise, other in above if 0 <= rise < LEAST_STOREY)
        if len(slab.cells) < FLOOR_SHARE * widest:
            continue
        if not floors:
            # Where the floor is too tilted to be a slab, the ceiling must not take its place.
            rise = (cells.xyz[site, 2] - slab.height) * voxel_size
            over, under = np.histogram(-rise, [-LEAST_STOREY, -0.2, 0.2, LEAST_STOREY])[0][::2]
            if 2 * over < under or any(
                _is_reflection(cells, flat, slab, mirror, voxel_size) for mirror in slabs
            ):
                continue
        else:
            is_ceiling = any(
                0 < rise < THICKEST_SLAB
                and len(other.cells) >= FLOOR_SHARE * widest
                and _overlap(cells, slab, other)
                for rise, other in above
            )
            step = (slab.height - floors[-1].height) * voxel_size
            if step < LEAST_STEP or is_ceiling or not _has_walls(cells, site, slab, voxel_size):
                continue
            depth, aside = _under(cells, slab, flat)
            beneath = flat[(aside <= CELL) & (depth * voxel_size > LEAST_STEP)]
            is_over = len(np.unique(cells.columns[beneath])) >= FLOOR_SHARE * len(slab.cells)
            is_over |= any(_overlap(cells, slab, lower) for lower in floors)
            # Less than a storey up, it must lie beside the other floor, as on a split level.
            if step < LEAST_STOREY if is_over else not _is_free(cells, site, slab, voxel_size):
                continue
        floors.append(slab)
    return floors


def _is_reflection(
    cells: Occupancy, flat: np.ndarray, slab: _Slab, mirror: _Slab, voxel_size: float
) -> bool:
    """Return whether the level surfaces from a slab up to another are their own mirror image."""
    depth = mirror.height - slab.height
    if depth <= 0:
        return False
    rise = -_under(cells, mirror, flat)[0]
    below, above = (rise > -depth - 2) & (rise < -2), (rise > 2) & (rise < depth + 2)
    if not (below.any() and above.any()):
        return False
    # Bare storeys mirror each other too, but a reflection is the fainter.
    counts = cells.points[flat]
    if depth * voxel_size >= LEAST_STOREY and counts[below].sum() > 0.8 * counts[above].sum():
        return False
    places = np.column_stack([cells.xyz[flat, :2] / CELL, abs(rise)])
    gaps = places[above][nearest(places[above], places[below], 1)[:, 0]] - places[below]
    return bool((np.linalg.norm(gaps, axis=1) < 2).mean() > MIRRORED_SHARE)


def _has_walls(cells: Occupancy, site: np.ndarray, slab: _Slab, voxel_size: float) -> bool:
    return _walls(cells, site, slab, np.divide(WALL_BAND, voxel_size)) >= WALL_SHARE * slab.outline


def _is_free(cells: Occupancy, site: np.ndarray, slab: _Slab, voxel_size: float) -> bool:
    """Return whether far fewer walls go down from a slab than up, unlike a terrace or a desk."""
    up = _walls(cells, site, slab, np.divide(WALL_BAND, voxel_size))
    return _walls(cells, site, slab, np.array([-5, -2])) < up / 2


def _walls(cells: Occupancy, site: np.ndarray, slab: _Slab, band: np.ndarray) -> float:
    """Return how many cells along a slab are filled throughout a band of heights over it."""
    depth, aside = _under(cells, slab, site[cells.counts[site] > 1])
    by_height = np.histogram(-depth[aside <= 2 * CELL], round(np.ptp(band)), tuple(band))[0]
    # A low quantile, because the walls over a ceiling start only at the next floor.
    return float(np.quantile(by_height, 0.1))


def _overlap(cells: Occupancy, first: _Slab, second: _Slab) -> bool:
    shared = np.intersect1d(cells.columns[first.cells], cells.columns[second.cells])
    return len(shared) >= FLOOR_SHARE * min(len(first.cells), len(second.cells))


def _under(cells: Occupancy, slab: _Slab, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far these cells lie under a slab's nearest part, and how far to its side."""
    _, first, places = np.unique(cells.columns[rows], return_index=True, return_inverse=True)
    surface = cells.xyz[slab.cells]
    own, others = cells.xyz[rows[first], :2] // CELL * CELL, surface[:, :2] // CELL * CELL
    near = nearest(others, own, 25)
    aside = np.linalg.norm(others[near[:, 0]] - own, axis=1)
    # A low quantile, because a shelf or a mat may hide the floor in some columns.
    return np.quantile(surface[near, 2], 0.2, axis=1)[places] - cells.xyz[rows, 2], aside[places]


def _is_nearer(cells: Occupancy, floor: _Slab, other: _Slab, rows: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that have more of one floor around them than of the other."""
    both = cells.xyz[np.concatenate([floor.cells, other.cells]), :2]
    return (nearest(both, cells.xyz[rows, :2], 15) < len(floor.cells)).mean(axis=1) > 0.5


def _standing_on(cells: Occupancy, floor: _Slab, above: np.ndarray) -> np.ndarray:
    """Return those of the cells above a floor's level that hang together with what is over it."""
    groups = components(cells.xyz[above])
    over = np.isin(cells.columns[above], cells.columns[floor.cells])
    fragment = ~cells.bodies()[above]
    return above[np.isin(groups, groups[over]) | fragment]


def _buried(
    cells: Occupancy,
    rows: np.ndarray,
    depth: np.ndarray,
    aside: np.ndarray,
    is_flat: np.ndarray,
    voxel_size: float,
) -> np.ndarray:
    """Return a mask of the rows that lie under a floor, and are not a step or a slope beside it."""
    below = depth > _thickness(voxel_size)
    has_step = np.isin(cells.columns[rows], cells.columns[rows[below & is_flat[rows]]])
    under = (aside == 0) | ((aside <= 2 * CELL) & ~has_step) | (depth > 2 * CELL + aside)
    # Furniture hides much of a floor, but the ceiling shows how far it goes.
    ceiling = rows[is_flat[rows] & (-depth * voxel_size > LEAST_STOREY)]
    is_indoors = (aside <= 4 * CELL) & np.isin(cells.columns[rows], cells.columns[ceiling])
    under |= is_indoors & ~(is_flat[rows] & (depth < 2 + DEPTH_SLOPE * aside))  # A tilted floor.
    cut_off = cells.everywhere(rows, depth > 2 * CELL + DEPTH_SLOPE * aside)
    if below.any():
        # A slope that leads away from a level street may start under a hedge beside it.
        groups = components(cells.xyz[rows[below]])
        flat = np.bincount(groups, is_flat[rows[below]])
        is_covered = np.bincount(groups, (is_flat[rows] & under)[below]) > BURIED_SHARE * flat
        under[below] = np.where(flat[groups] > 0, is_covered[groups], under[below])
    return (below & under) | cut_off


def _specks_over(
    cells: Occupancy, ceiling: _Slab, rows: np.ndarray, thickness: float
) -> np.ndarray:
    """Return the rows of the nearly empty cells that float over the highest ceiling."""
    depth, aside = _under(cells, ceiling, rows)
    is_over, is_speck = (depth < -thickness) & (aside <= 4 * CELL), cells.counts[rows] <= 3
    over, surfaces = rows[is_over & is_speck], cells.xyz[rows[~is_speck]]
    if not (len(over) and len(surfaces)):
        return over
    gaps = surfaces[nearest(surfaces, cells.xyz[over], 1)[:, 0]] - cells.xyz[over]
    return over[np.linalg.norm(gaps, axis=1) > SPECK_GAP]
