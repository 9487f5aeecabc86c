"""How long `train-encoder` takes under each settings file, and the seen mIoU that it leads to.

Times are the stage's own, voxelising and the bank included, as a ratio to the first file's.

Usage: python benchmarks/training.py WORKDIR_WITH_SCENES SETTINGS.yaml...
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from measure import e3dpc, print_table

from stages.artifacts.manifest import Manifest
from stages.artifacts.stage import STAGES


def main(folder: Path, scenes: str, *configs: str) -> None:
    results = []
    for number, config in enumerate(configs):
        workdir = folder / str(number)
        flags = ["--workdir", workdir, "--from", scenes, "--config", config]
        run = e3dpc("train-encoder", *flags, "--force")
        score = json.loads(e3dpc("run", *flags, "--json").out)["seen_miou"]
        seconds = Manifest.read(workdir / STAGES["train-encoder"].folder).seconds
        results.append((Path(config).name, replace(run, seconds=seconds), score))
    first = results[0][1].seconds
    rows = [
        [
            f"`{name}`",
            f"{run.seconds / first:.3f}× ({run.seconds:.1f} s)",
            f"{run.gibibytes:.2f} GiB",
            f"{100 * score:.1f}",
        ]
        for name, run, score in results
    ]
    print_table(["Settings", "`train-encoder`", "Peak memory", "Seen mIoU"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
