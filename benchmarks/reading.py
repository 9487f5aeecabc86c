"""Preprocessing generated S3DIS text on one core, against a bare `numpy.loadtxt` loop, and the
start-up of the commands that need no torch, against importing it.

Usage: python benchmarks/reading.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from measure import e3dpc, print_table, room

from stages.config.layers import read_table

ROOMS = 60
DENSITY = 8000
TURNS = 2


def write_rooms(source: Path) -> int:
    """Copies of one room. Returns their rows."""
    cloud, first = room(0, DENSITY), source / "Area_1/office_0/Annotations"
    rows = np.column_stack([cloud.xyz, cloud.channels["color"]])
    first.mkdir(parents=True)
    for entry in read_table("demo").classes:
        if len(own := rows[cloud.ids == entry.ids[0]]):
            np.savetxt(first / f"{entry.name}_1.txt", own, "%.3f %.3f %.3f %d %d %d")
    for number in range(1, ROOMS):
        shutil.copytree(first, source / f"Area_{1 + number % 2}/office_{number}/Annotations")
    return ROOMS * len(rows)


def main(folder: Path) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    source, workdir = folder / "s3dis", ["--workdir", folder / "run"]
    count = write_rooms(source)

    def bare() -> None:
        for path in source.rglob("*.txt"):
            np.loadtxt(path)

    preprocess = ["preprocess", "--dataset", "s3dis", "--source", source, "--force", *workdir]
    turns = [(timeit.timeit(bare, number=1), e3dpc(*preprocess)) for _ in range(TURNS)]
    loop, run = min(t for t, _ in turns), min((r for _, r in turns), key=lambda r: r.seconds)
    print_table(
        [f"{count:,} rows", "Speed", "Peak memory"],
        [
            ["`numpy.loadtxt`", f"100% ({count / loop / 1e6:.1f} M rows/s)", ""],
            ["`e3dpc preprocess`", f"{loop / run.seconds:.0%}", f"{run.gibibytes:.2f} GiB"],
        ],
    )

    importing = [sys.executable, "-c", "import torch"]
    torch = min(
        timeit.repeat(lambda: subprocess.run(importing, check=True), number=1, repeat=TURNS)
    )
    rows = [["`import torch`", f"1.00× ({torch:.2f} s)"]]
    for arguments in (["--help"], ["status", *workdir]):
        seconds = min(e3dpc(*arguments).seconds for _ in range(TURNS))
        rows.append([f"`e3dpc {arguments[0]}`", f"{seconds / torch:.2f}× ({seconds:.2f} s)"])
    print_table(["Start-up", "Time"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
