"""The ground's IoU on LAS files whose class 2 is known, against PDAL's filters at their defaults.

Ours is what an aerial model labels as class 2. `pdal` must be on the PATH.

Usage: python benchmarks/ground.py MODEL FILES...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import laspy
import numpy as np
from measure import print_table

import e3dpc

GROUND = 2


def pdal(path: str, name: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out.las")
        options = [
            "--filters.assign.value=Classification=1",
            f"--filters.{name}.returns=first,last,intermediate,only",
        ]
        subprocess.run(["pdal", "translate", path, out, "assign", name, *options], check=True)
        return np.asarray(laspy.read(out).classification) == GROUND


def main(model_path: str, *paths: str) -> None:
    model, scores = e3dpc.load(model_path), []
    for path in paths:
        las = laspy.read(path)
        truth = np.asarray(las.classification) == GROUND
        masks = [model.predict(path).label == GROUND, pdal(path, "smrf"), pdal(path, "csf")]
        scores.append([100 * (truth & mask).sum() / (truth | mask).sum() for mask in masks])
    rows = zip(("e3dpc", "PDAL's SMRF", "PDAL's CSF"), np.transpose(scores), strict=True)
    print_table(
        ["Filter", "Mean IoU", "Worst file"],
        [[name, f"{own.mean():.1f}", f"{own.min():.1f}"] for name, own in rows],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
