"""How the time and the memory of `predict --classes` grow with a scan's area.

The scans are rows of generated rooms. The last line names other classes for the largest, whose
looks are then stored.

Usage: python benchmarks/sight_area.py
"""

import tempfile
from pathlib import Path

import numpy as np
from measure import e3dpc, print_table, room

COUNTS = (2, 8, 32)


def main(folder: Path) -> None:
    rooms, runs = [room(seed, density=1000, size=(5, 4)) for seed in range(max(COUNTS))], {}
    for count in COUNTS:
        points = [
            np.column_stack([own.xyz + np.array([n % 8, n // 8, 0]) * 5.2, own.channels["color"]])
            for n, own in enumerate(rooms[:count])
        ]
        np.save(scan := folder / f"{count}.npy", np.vstack(points))
        command = ["predict", scan, "--columns", "x,y,z,red,green,blue", "--out", folder / "out"]
        runs[f"{count} rooms"] = e3dpc(*command, "--classes", "demo")
    runs["The same, other names"] = e3dpc(*command, "--classes", "floor,chair,printer")
    rows = [
        [name, f"{run.seconds:.0f} s", f"{run.gibibytes:.2f} GiB"] for name, run in runs.items()
    ]
    print_table(["Scan", "Time", "Peak memory"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
