"""How the objects of a class match the car-sized clusters of class 1 in aerial LAS files.

Nobody has labelled the cars. A cluster joins the unclassified points over 30 cm above the ground
that lie within LINK metres. It counts as found if most of its points are in objects of the class.

Usage: python benchmarks/cars.py LABELLED_FOLDER CLASS_ID [LINK]
"""

import sys
from pathlib import Path

import laspy
import numpy as np
import shapely
from measure import print_table
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

LENGTH, WIDTH, TOP, LEAST_POINTS = (3, 6), (1.3, 2.5), (1, 2.3), 15


def clusters(xyz: np.ndarray, classes: np.ndarray, link: float) -> list[np.ndarray]:
    ground, rows = xyz[classes == 2], np.flatnonzero(classes == 1)
    heights = xyz[rows, 2] - ground[KDTree(ground[:, :2]).query(xyz[rows, :2])[1], 2]
    rows, heights = rows[heights > 0.3], heights[heights > 0.3]
    pairs = KDTree(xyz[rows]).query_pairs(link, output_type="ndarray")
    graph = sparse.coo_array((np.ones(len(pairs)), pairs.T), (len(rows),) * 2)
    numbers, found = connected_components(graph, directed=False)[1], []
    for own in (numbers == n for n in np.flatnonzero(np.bincount(numbers) >= LEAST_POINTS)):
        box = shapely.oriented_envelope(shapely.multipoints(xyz[rows[own], :2]))
        sides = np.linalg.norm(np.diff(shapely.get_coordinates(box)[:3], axis=0), axis=1)
        sizes = zip(
            (sides.max(), sides.min(), heights[own].max()), (LENGTH, WIDTH, TOP), strict=True
        )
        if all(least <= size <= most for size, (least, most) in sizes):
            found.append(rows[own])
    return found


def main(folder: str, class_id: str, link: str = "0.6") -> None:
    files = [laspy.read(path) for path in Path(folder).glob("*.la[sz]")]
    classes, labels, objects = (
        np.concatenate([las[name] for las in files])
        for name in ("classification", "label", "object")
    )
    objects = objects * (labels == int(class_id))
    cars = clusters(np.vstack([las.xyz for las in files]), classes, float(link))
    found = sum((objects[rows] > 0).mean() > 0.5 for rows in cars)
    share = (classes[objects > 0] == 1).mean()
    row = [len(cars), found, len(np.unique(objects)) - 1, f"{100 * share:.0f}%"]
    print_table(["Clusters", "Found", "Objects", "Their points in class 1"], [list(map(str, row))])


if __name__ == "__main__":
    main(*sys.argv[1:])
