"""How many labels differ between adjoining tiles and the same points in one file.

Usage: python benchmarks/seams.py MODEL FOLDER_OF_LAS_TILES
"""

import sys
import tempfile
from pathlib import Path
from unittest import mock

import laspy
import numpy as np
import torch
from measure import print_table

from stages.artifacts.models import open_model
from stages.clouds import surveys
from stages.predict import PredictOptions, predict
from stages.runtime.shard import Shard


def main(model_path: str, folder: str) -> None:
    model, tiles = (
        open_model(Path(model_path), torch.device("cpu")),
        sorted(Path(folder).glob("*.la[sz]")),
    )
    with tempfile.TemporaryDirectory() as scratch:
        whole = Path(scratch, "whole.laz")
        with laspy.open(whole, "w", header=laspy.read(tiles[0]).header) as writer:
            for tile in tiles:
                writer.write_points(laspy.read(tile).points)

        def labelled(
            paths: list[Path], shards: int = 0, neighbours: bool = True
        ) -> tuple[np.ndarray, int]:
            out = Path(tempfile.mkdtemp(dir=scratch))
            options = PredictOptions(neighbours=neighbours, objects=str(out / "objects.csv"))
            for shard in (*(Shard(n, shards) for n in range(shards)), None):
                batch = predict(list(map(str, paths)), model, out, options, shard)
            labels = np.concatenate([laspy.read(out / path.name).label for path in paths])
            return labels, sum(batch.objects.values())

        expected, count = labelled([whole])
        found = {
            "`--no-neighbours`": labelled(tiles, neighbours=False),
            "A shard for each tile": labelled(tiles, len(tiles)),
        }
        with mock.patch.object(surveys, "PART_POINTS", 1):
            found["As a survey too large to hold"] = labelled(tiles)
    rows = [
        [name, f"{100 * (own != expected).mean():.2f}%", f"{n} against {count}"]
        for name, (own, n) in found.items()
    ]
    print_table(["The tiles", "Other labels", "Objects"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
