"""Finding the objects in labelled files: connected groups of points with one class.

Points are joined through the cells of a grid that is fixed to the map. A file's groups are
fragments, and fragments that touch at the files' borders are one object. How a survey is cut into
files therefore changes nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from stages.clouds.cloud import Cloud
from stages.clouds.source import CHUNK
from stages.geometry.input_spec import is_aerial
from stages.geometry.occupancy import CELL, components
from stages.outputs.labelling import Labelling

NO_OBJECT = 0
LEAST_CELLS, LEAST_POINTS = 4, 10
"""A smaller group is a speck."""
KEY_BITS = np.array([16, 17, 17, 13])
"""A cell's key has these bits for its kind, and its x, y and z from the middle of its file. A kind
is a class and the mark of a whole thing, or 0."""
KEY_SHIFTS, MARKS = np.array([47, 30, 13, 0]), 256
RIM_CELLS = 5
COLUMN = 8
"""Density is measured in the occupied columns that are this many voxels wide."""
TOTALS = {
    "label": "first",
    "cells": "sum",
    "points": "sum",
    "confidence": "sum",
    "z_min": "min",
    "z_max": "max",
}


def coverage(cloud: Cloud, voxel_size: float) -> np.ndarray:
    """Return how many points have a position, how many columns of the map they lie in, and their
    west, south, east and north."""
    points, keys, low, high = 0, [], np.full(2, np.inf), np.full(2, -np.inf)
    for start in range(0, len(cloud), CHUNK):
        chunk = cloud.take(slice(start, start + CHUNK))
        xy = chunk.xyz[chunk.finite(), :2].T
        x, y = (xy // (COLUMN * voxel_size)).astype(np.int64)
        points += len(x)
        keys.append(pd.unique(x * 2**32 + y))
        low = np.minimum(low, [axis.min(initial=np.inf) for axis in xy])
        high = np.maximum(high, [axis.max(initial=-np.inf) for axis in xy])
    return np.array([points, len(pd.unique(np.concatenate(keys))), *low, *high])


@dataclass(frozen=True)
class Grid:
    cell: float
    """In metres."""
    is_from_above: bool
    """Whether height is left out of touching. Seen from above, walls are too sparse to join a
    building's roofs."""

    @classmethod
    def of(cls, voxel_size: float, coverages: Sequence[np.ndarray]) -> "Grid":
        """Return a grid of 1, 2, 4... voxels that bridges the gaps in a survey, given the
        `coverage` of each of its files."""
        counts, lows, highs = np.hsplit(np.array(coverages), 3)
        points, columns = counts.sum(axis=0)
        spacing = COLUMN * (columns / max(points, 1)) ** 0.5
        cell = voxel_size * 2 ** float(np.ceil(np.log2(max(1.25 * spacing, 1))))
        return cls(cell, is_aerial(voxel_size, max(highs.max(axis=0) - lows.min(axis=0))))

    def touching(self, cells: np.ndarray) -> np.ndarray:
        """Return the (C,) connected groups of (C, 4) cells, each a kind and x, y and z."""
        if not len(cells):
            return np.empty(0, np.int32)
        # The mark keeps a whole thing from its neighbours, so wider gaps within it can be bridged.
        places = cells[:, 1:] >> (cells[:, :1] % MARKS > 0)
        places[:, 2] *= not self.is_from_above
        kinds = np.unique(cells[:, 0], return_inverse=True)[1]
        places[:, 2] += kinds * (np.ptp(places[:, 2]) + 2)
        return components(places * CELL)


@dataclass(frozen=True)
class Fragments:
    table: pd.DataFrame
    """A row for each, with the TOTALS, its convex `hull` and its `cover` of cells from above."""
    rim: np.ndarray
    """(C, 5) the kind, x, y, z and fragment of each cell that another file may touch."""


def find_fragments(
    cloud: Cloud,
    labelling: Labelling,
    labels: Sequence[int],
    grid: Grid,
    others: np.ndarray,
    out: np.ndarray,
) -> Fragments:
    """Return a file's fragments of those classes, and write each point's, or -1, into `out`.
    `others` has the (F, 2, 2) boxes of the files around it."""
    cell = grid.cell
    some = cloud.take(slice(None, None, len(cloud) // 1000 + 1))
    middle = (
        np.median(some.xyz[some.finite()], axis=0) // cell if some.finite().any() else np.zeros(3)
    )
    corner = np.append(0, middle - 2 ** (KEY_BITS[1:] - 1)).astype(np.int64)

    def keyed() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(cloud), CHUNK):
            own = labelling.labels(piece := slice(start, start + CHUNK))
            rows = np.flatnonzero(np.isin(own, labels))
            own = own.astype(np.int64) * MARKS + labelling.predictions["thing"][piece]
            cells = (
                np.column_stack([own[rows], np.floor(cloud.xyz[piece][rows] / cell + 1e-3)])
                - corner
            )
            is_near = ((cells >= 0) & (cells < 2**KEY_BITS)).all(axis=1)
            yield start + rows[is_near], cells[is_near].astype(np.int64) @ 2**KEY_SHIFTS

    keys = np.unique(np.concatenate([np.unique(own) for _, own in keyed()]))
    cells = (keys[:, None] >> KEY_SHIFTS & 2**KEY_BITS - 1) + corner
    of_cell, parts = grid.touching(cells), []
    out[:] = -1
    for rows, own in keyed():
        out[rows] = numbers = of_cell[np.searchsorted(keys, own)]
        xyz, confidence = cloud.xyz[rows].astype(float), labelling.predictions["confidence"][rows]
        part = pd.DataFrame(
            {
                "points": 1,
                "confidence": confidence.astype(float),
                "z_min": xyz[:, 2],
                "z_max": xyz[:, 2],
            }
        )
        part = part.groupby(numbers).agg({name: TOTALS[name] for name in part})
        parts.append(part.assign(hull=_hulls(xyz[:, :2], numbers)))
    table = _merged(pd.concat(parts), np.concatenate([part.index for part in parts]))
    first = np.unique(of_cell, return_index=True)[1]
    table = table.assign(
        label=cells[first, 0] // MARKS,
        cells=np.bincount(of_cell),
        cover=_covers(cells[:, 1:3], of_cell, cell),
    )
    centres, is_rim = (cells[:, 1:3] + 0.5) * cell, np.zeros(len(cells), bool)
    for low, high in others:
        is_rim |= ((centres > low - RIM_CELLS * cell) & (centres < high + RIM_CELLS * cell)).all(
            axis=1
        )
    return Fragments(table, np.column_stack([cells, of_cell])[is_rim])


def join_fragments(
    files: Sequence[Fragments], grid: Grid, least_lengths: np.ndarray
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """Return a survey's objects, and for each file each fragment's row among them, or -1."""
    starts = np.cumsum([0, *(len(own.table) for own in files)])
    rim = np.concatenate(
        [own.rim + np.array([0, 0, 0, 0, n]) for own, n in zip(files, starts, strict=False)]
    )
    # Each group of touching rim cells is one more node, which is linked to their fragments.
    nodes = starts[-1] + len(rim)
    links = (np.ones(len(rim), bool), (rim[:, 4], starts[-1] + grid.touching(rim[:, :4])))
    groups = connected_components(sparse.coo_array(links, (nodes, nodes)), directed=False)[1]
    groups = groups[: starts[-1]]
    fragments = pd.concat([own.table.assign(file=n) for n, own in enumerate(files)])
    objects = _merged(fragments, groups)
    objects = objects[(objects["cells"] >= LEAST_CELLS) & (objects["points"] >= LEAST_POINTS)]
    west, south = shapely.bounds(objects["hull"].to_numpy())[:, :2].T
    objects = objects.iloc[np.lexsort((objects["z_min"], south, west, objects["label"]))]
    objects = _measured(objects, grid.cell)
    objects = objects[objects["length"] >= least_lengths[objects["label"].to_numpy(int)]]
    return objects, np.split(objects.index.get_indexer(groups), starts[1:-1])


def _hulls(xy: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the convex hull of each group of (N, 2) points, in the groups' order."""
    _, first, numbers = np.unique(groups, return_index=True, return_inverse=True)
    rows = np.append(np.arange(len(xy)), first)  # A line needs two points.
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    return (
        shapely.convex_hull(shapely.linestrings(xy[rows], indices=numbers[rows]))
        if len(xy)
        else np.empty(0, object)
    )


def _covers(cells: np.ndarray, groups: np.ndarray, size: float) -> np.ndarray:
    """Return the area that each group's (C, 2) cells cover."""
    group, x, y = (
        pd.DataFrame(np.column_stack([groups, cells]))
        .drop_duplicates()
        .sort_values([0, 1, 2])
        .to_numpy()
        .T
    )
    # A rectangle for each run of cells, since a union takes its time for every part.
    is_first = np.ones(len(x), bool)
    is_first[1:] = (np.diff(group) != 0) | (np.diff(x) != 0) | (np.diff(y) != 1)
    first, last = np.flatnonzero(is_first), np.flatnonzero(np.roll(is_first, -1))
    boxes = shapely.box(*(size * np.array([x[first], y[first], x[first] + 1, y[last] + 1])))
    return _unions(boxes, group[first])


def _unions(shapes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    order = np.argsort(groups, kind="stable")
    lists = (
        np.split(shapes[order], np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else []
    )
    return np.array([own[0] if len(own) == 1 else shapely.union_all(own) for own in lists], object)


def _merged(table: pd.DataFrame, groups: np.ndarray) -> pd.DataFrame:
    """Return a row for each group of rows."""
    totals = {name: how for name, how in (TOTALS | {"file": "min"}).items() if name in table}
    merged = table.groupby(groups).agg(totals)
    corners, rows = shapely.get_coordinates(table["hull"].to_numpy(), return_index=True)
    merged["hull"] = _hulls(corners, groups[rows])
    if "cover" in table:
        merged["cover"] = _unions(table["cover"].to_numpy(), groups)
    return merged


def _measured(objects: pd.DataFrame, cell: float) -> pd.DataFrame:
    """Return the objects with their footprints and boxes, in metres."""
    # The hull follows the outermost points, and the cells follow courtyards and corners.
    hulls = shapely.buffer(
        objects["hull"].to_numpy(), cell / 50, join_style="mitre", cap_style="square"
    )
    cover = shapely.buffer(objects["cover"].to_numpy(), cell, join_style="mitre")
    # GEOS divides by zero on some corners and then handles it, but numpy reports the flag.
    with np.errstate(divide="ignore", invalid="ignore"):
        cover = shapely.buffer(cover, -0.99 * cell, join_style="mitre")
    cover = shapely.simplify(cover, cell / 1000)
    # Where a ring starts depends on the files, and would change what is simplified.
    cover = shapely.simplify(shapely.normalize(cover), 0.75 * cell)
    footprints = shapely.buffer(shapely.intersection(shapely.make_valid(cover), hulls), 0)
    corners = shapely.get_coordinates(shapely.oriented_envelope(hulls)).reshape(-1, 5, 2)[:, :4]
    sides = np.diff(corners[:, :3], axis=1)
    lengths = np.linalg.norm(sides, axis=2)
    east, north = sides[np.arange(len(sides)), lengths.argmax(axis=1)].T
    return objects[["label", "file", "points"]].assign(
        confidence=objects["confidence"] / objects["points"],
        x=corners[..., 0].mean(axis=1),
        y=corners[..., 1].mean(axis=1),
        z=(objects["z_min"] + objects["z_max"]) / 2,
        length=lengths.max(axis=1),
        width=lengths.min(axis=1),
        height=objects["z_max"] - objects["z_min"],
        azimuth=np.degrees(np.arctan2(east, north)) % 180,
        area=shapely.area(footprints),
        footprint=footprints,
    )
