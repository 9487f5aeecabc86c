"""The ground's IoU on LAS files whose class 2 is known, against PDAL's filters at their defaults.

Ours takes for ground what lies within half a metre of the surface that heights are measured from.
No network is involved. `pdal` must be on the PATH.

Usage: python benchmarks/ground.py FILES...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import laspy
import numpy as np
from measure import print_table

from stages.clouds.cloud import Cloud
from stages.geometry.voxels import InputSpec, voxel_tiles

GROUND, VOXEL = 2, 0.5


def ours(xyz: np.ndarray) -> np.ndarray:
    found = np.zeros(len(xyz), bool)
    for tile in voxel_tiles(Cloud(xyz), InputSpec(VOXEL, ()), budget=200_000):
        found[tile.rows] = abs(tile.voxels.xyz[tile.voxel_of_row, 2]) < 1
    return found


def pdal(path: str, name: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out.las")
        options = [
            "--filters.assign.value=Classification=1",
            f"--filters.{name}.returns=first,last,intermediate,only",
        ]
        subprocess.run(["pdal", "translate", path, out, "assign", name, *options], check=True)
        return np.asarray(laspy.read(out).classification) == GROUND


def main(paths: list[str]) -> None:
    scores = []
    for path in paths:
        las = laspy.read(path)
        truth = np.asarray(las.classification) == GROUND
        masks = [ours(las.xyz), pdal(path, "smrf"), pdal(path, "csf")]
        scores.append([100 * (truth & mask).sum() / (truth | mask).sum() for mask in masks])
    rows = zip(("e3dpc", "PDAL's SMRF", "PDAL's CSF"), np.transpose(scores), strict=True)
    print_table(
        ["Filter", "Mean IoU", "Worst file"],
        [[name, f"{own.mean():.1f}", f"{own.min():.1f}"] for name, own in rows],
    )


if __name__ == "__main__":
    main(sys.argv[1:])
