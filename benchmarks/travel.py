"""How aerial models score on other surveys, each a folder of classified LAS files.

The classes are ground (2), vegetation (3, 4 and 5) and building (6). Other points are not scored.

Usage: python benchmarks/travel.py MODEL FOLDER...
"""

import sys
import tempfile
from pathlib import Path

import laspy
import numpy as np
from measure import e3dpc, print_table

CLASSES = {"Ground": [2], "Vegetation": [3, 4, 5], "Building": [6]}


def scores(out: str) -> list[float]:
    files = [laspy.read(path) for path in Path(out).glob("*.la[sz]")]
    truth, label = (np.concatenate([las[n] for las in files]) for n in ("classification", "label"))
    is_scored = np.isin(truth, np.concatenate(list(CLASSES.values())))
    masks = [(np.isin(truth, ids), np.isin(label, ids) & is_scored) for ids in CLASSES.values()]
    return [100 * (true & found).sum() / (true | found).sum() for true, found in masks]


def main(model: str, *folders: str) -> None:
    found = []
    for folder in folders:
        with tempfile.TemporaryDirectory() as out:
            e3dpc("predict", folder, "--model", model, "--out", out)
            found.append([*(own := scores(out)), np.mean(own)])
    rows = zip([*(Path(f).name for f in folders), "Mean"], [*found, np.mean(found, 0)], strict=True)
    print_table(["Survey", *CLASSES, "mIoU"], [[n, *(f"{v:.1f}" for v in own)] for n, own in rows])


if __name__ == "__main__":
    main(*sys.argv[1:])
