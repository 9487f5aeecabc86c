"""Time and peak memory of `e3dpc predict` on LAZ files of 5 M and 20 M points, beside a copy
through laspy and PDAL's ground filter, if `pdal` is on the PATH.

Both are mosaics of one real tile, so they measure speed and memory, not accuracy.

Usage: python benchmarks/large_cloud.py TILE.laz MODEL [POINTS...]
"""

import math
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import laspy
from measure import e3dpc, print_table

SIZES = (5_000_000, 20_000_000)
COPY = "import sys, laspy; laspy.read(sys.argv[1]).write(sys.argv[2])"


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


def seconds(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True)
    return time.perf_counter() - started


def main(tile_path: str, model: str, *sizes: str) -> None:
    tile, rows = laspy.read(tile_path), []
    with tempfile.TemporaryDirectory() as folder:
        out, copied = Path(folder, "out"), Path(folder, "copy.laz")
        e3dpc("predict", tile_path, "--model", model, "--out", out)  # Compiles what is not yet.
        for size in map(int, sizes or SIZES):
            write_mosaic(tile, size, path := Path(folder, f"{size}.laz"))
            times = {"Copy through laspy": (seconds(sys.executable, "-c", COPY, path, copied), "")}
            if shutil.which("pdal"):
                times["PDAL's SMRF, ground only"] = (
                    seconds("pdal", "translate", path, copied, "smrf"),
                    "",
                )
            for name, flags in (
                ("`predict`", []),
                ("With `--objects`", ["--objects", out / "o.gpkg"]),
            ):
                run = e3dpc("predict", path, "--model", model, "--out", out, *flags)
                times[name] = run.seconds, f"{run.gibibytes:.2f} GiB"
            copy = times["Copy through laspy"][0]
            rows += [
                [f"{size:,}", name, f"{own / copy:.1f}× ({own:.1f} s)", memory]
                for name, (own, memory) in times.items()
            ]
    print_table(["Points", "Command", "Time", "Peak memory"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
