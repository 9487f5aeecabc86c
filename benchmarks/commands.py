"""Each command that uses a model, and the Python API, on a LAS tile and on a mosaic of it.

Times are multiples of a copy of the same file through laspy, in a process of its own. The Python
rows have the package imported and the model loaded. `scaling.py` times the stages of training.

Usage: python benchmarks/commands.py TILE.laz MODEL [POINTS]
"""

import logging
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import laspy
import numpy as np
from large_cloud import COPY, seconds, write_mosaic
from measure import e3dpc as command
from measure import print_table

import e3dpc

CLICKS = 20


def measure(path: Path, model: str, folder: Path) -> dict[str, float]:
    las, clicks, taught = laspy.read(path), folder / "clicks.csv", folder / "taught.e3dpc"
    rows = np.random.default_rng(0).choice(np.flatnonzero(las.classification < 7), CLICKS)
    lines = ["{},{},{},{},class {}".format(path, *las.xyz[row], row % 3) for row in rows.tolist()]
    clicks.write_text("\n".join(["file,x,y,z,class", *lines]))
    predict, teach = ["predict", path, "--model"], ["teach", "--points", clicks, "--out"]
    commands = {
        "`predict`": [*predict, model, "--out", folder / "plain"],
        "`predict --view`": [*predict, model, "--out", folder / "viewed", "--view"],
        "`predict --objects`": [*predict, model, "--out", folder, "--objects", folder / "o.gpkg"],
        "`score`": ["score", folder / "plain", "--truth", "classification"],
        "`teach`": [*teach, taught, "--model", model],
        "`teach`, from nothing": [*teach, folder / "first.e3dpc"],
        "`predict`, taught": [*predict, taught, "--out", folder / "taught"],
        "`predict`, from nothing": [*predict, folder / "first.e3dpc", "--out", folder / "first"],
    }
    times = {"Copy": seconds(sys.executable, "-c", COPY, path, folder / "copy.laz")}
    times |= {name: command(*words).seconds for name, words in commands.items()}
    loaded, returns = e3dpc.load(model), np.c_[las.return_number, las.number_of_returns]
    arrays = {"xyz": las.xyz, "intensity": las.intensity, "returns": returns}
    calls = {
        "`model.predict`, arrays": partial(loaded.predict, **arrays),
        "`model.predict_files`": partial(loaded.predict_files, path, folder / "python"),
        "`model.teach`, arrays": partial(loaded.teach, clicks={"new": rows}, **arrays),
    }
    return times | {name: timeit.timeit(call, number=1) for name, call in calls.items()}


def main(folder: Path, tile: str, model: str, points: str = "3000000") -> None:
    las, columns = laspy.read(tile), {}
    e3dpc.load(model).teach(tile, {"new": [0]}).predict(tile)  # Compiles what is not yet.
    for size in (len(las), int(points)):
        (own := folder / str(size) / "out").mkdir(parents=True)
        write_mosaic(las, size, path := own.with_name("tile.laz"))
        columns[f"{size:,} points"] = measure(path, model, own)
    rows = [
        [name, *(f"{own[name] / own['Copy']:.1f}× ({own[name]:.1f} s)" for own in columns.values())]
        for name in next(iter(columns.values()))
    ]
    print_table(["", *columns], rows)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
