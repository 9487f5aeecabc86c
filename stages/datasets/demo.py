"""The demo dataset: generated rooms as ordinary PLY files, beside their dataset file."""

from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured
from plyfile import PlyData, PlyElement

from stages.config.layers import BUILT_IN, read_table
from stages.datasets.rooms import furnished_room
from stages.storage.files import replacing, write_bytes

ROOMS = {"train": 14, "val": 4}
POINTS_PER_SQUARE_METRE = 600


def write_demo(
    folder: Path, rooms: dict[str, int] = ROOMS, density: float = POINTS_PER_SQUARE_METRE
) -> Path:
    """Write the rooms, unless they are there, and return the dataset file."""
    dataset_file = folder / "demo.yaml"
    if dataset_file.exists():
        return dataset_file
    table = read_table("demo")
    ids = {entry.name: entry.ids[0] for entry in table.classes}
    layout = np.dtype(
        [(name, "f4") for name in "xyz"]
        + [(name, "u1") for name in ("red", "green", "blue", table.label_field)]
    )
    for stream, (split, count) in enumerate(rooms.items()):
        for number in range(count):
            xyz, color, labels = furnished_room(
                np.random.default_rng([stream, number]), ids, density
            )
            vertices = unstructured_to_structured(np.column_stack([xyz, color, labels]), layout)
            with replacing(folder / split / f"room_{number + 1:02}.ply") as temporary:
                PlyData([PlyElement.describe(vertices, "vertex")]).write(temporary)
    write_bytes(dataset_file, BUILT_IN["demo"].read_bytes())
    return dataset_file
