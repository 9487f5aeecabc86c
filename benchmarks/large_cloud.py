"""Time and peak memory of `e3dpc predict` on a 2 M-point and a 20 M-point LAZ.

Both are mosaics of one real tile, so they measure speed and memory, not accuracy. Linux only.

Usage: python benchmarks/large_cloud.py TILE.laz MODEL
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import laspy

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


def measure(path: Path, model: str) -> tuple[float, float]:
    """Seconds for the whole command, and its peak resident memory in GiB."""
    arguments = ["predict", str(path), "--model", model, "--out", str(path.parent / "out")]
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "e3dpc_cli", *arguments], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("predict failed")
    return time.perf_counter() - started, usage.ru_maxrss / 2**20


def main(tile_path: str, model: str) -> None:
    tile, results = laspy.read(tile_path), []
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            write_mosaic(tile, size, Path(folder, f"{size}.laz"))
            results.append(measure(Path(folder, f"{size}.laz"), model))
    print("| Points | Time | Peak memory |\n|---|---|---|")
    for size, (seconds, memory) in zip(SIZES, results, strict=True):
        print(f"| {size:,} | {seconds / results[0][0]:.1f}× ({seconds:.0f} s) | {memory:.2f} GiB |")


if __name__ == "__main__":
    main(*sys.argv[1:])
