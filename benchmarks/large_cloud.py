"""Time and peak memory of `e3dpc predict` on a 2 M-point and a 20 M-point LAZ.

Both are mosaics of one real tile, so they measure speed and memory, not accuracy.

Usage: python benchmarks/large_cloud.py TILE.laz MODEL
"""

import math
import sys
import tempfile
from pathlib import Path

import laspy
from measure import e3dpc, print_table

SIZES = (2_000_000, 20_000_000)


def write_mosaic(tile: laspy.LasData, points: int, path: Path) -> None:
    copies = math.ceil(points / len(tile))
    side = math.ceil(math.sqrt(copies))
    steps = {axis: int(tile[axis].max() - tile[axis].min()) + 1 for axis in "XY"}
    with laspy.open(path, "w", header=tile.header) as writer:
        for number in range(copies):
            part = laspy.PackedPointRecord(tile.points.array.copy(), tile.point_format)
            for axis, place in zip("XY", divmod(number, side), strict=True):
                part.array[axis] += place * steps[axis]
            writer.write_points(part[: points - number * len(tile)])


def main(tile_path: str, model: str) -> None:
    tile, results = laspy.read(tile_path), []
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            write_mosaic(tile, size, path := Path(folder, f"{size}.laz"))
            results.append(e3dpc("predict", path, "--model", model, "--out", Path(folder, "out")))
    rows = [
        [
            f"{size:,}",
            f"{run.seconds / results[0].seconds:.1f}× ({run.seconds:.0f} s)",
            f"{run.gibibytes:.2f} GiB",
        ]
        for size, run in zip(SIZES, results, strict=True)
    ]
    print_table(["Points", "Time", "Peak memory"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
