"""Generated furniture as ordinary files, in ShapeNetPart's layout and in PartNet's."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from stages.datasets import partnet, shapenetpart
from stages.datasets.furniture import PARTS, furniture
from stages.storage.files import replacing, write_bytes, write_json

SHAPES = {"train": 20, "val": 4, "test": 12}
SHAPES_WITH_TREES = 30
POINTS = 1200


def write_labelled_shapes(
    folder: Path, shapes: Mapping[str, int] = SHAPES, points: int = POINTS
) -> Path:
    """Write that many of each category, unless they are there, and return the dataset file."""
    dataset_file = folder / "demo-shapes.yaml"
    if dataset_file.exists():
        return dataset_file
    for stream, (split, count) in enumerate(shapes.items()):
        rng, listed = np.random.default_rng(stream), []
        for category, number in product(PARTS, range(count)):
            xyz, owners, pieces = furniture(category, points, rng)
            labels = np.array([PARTS[category].index(piece.part) + 1 for piece in pieces])
            synset, id_ = category.lower(), f"{category.lower()}-{split}-{number:02}"
            _write_rows(folder / synset / "points" / f"{id_}.pts", xyz, "%.5f")
            _write_rows(folder / synset / "points_label" / f"{id_}.seg", labels[owners], "%d")
            listed.append(f"shape_data/{synset}/{id_}")
        write_json(shapenetpart.split_list(folder, split), listed)
    lines = "".join(f"{category}\t{category.lower()}\n" for category in PARTS)
    write_bytes(folder / shapenetpart.CATEGORY_FILE, lines.encode())
    table = yaml.safe_dump({"categories": PARTS}, default_flow_style=None)
    write_bytes(
        dataset_file, f"# Generated shapes. Each category lists its parts.\n{table}".encode()
    )
    return dataset_file


def write_shapes_with_trees(
    folder: Path, count: int = SHAPES_WITH_TREES, points: int = POINTS
) -> Path:
    """Write that many of each category, unless they are there."""
    for stream, (category, number) in enumerate(product(PARTS, range(count))):
        id_ = f"{category.lower()}-{number:02}"
        meta, result, cloud, leaves = (folder / id_ / name for name in partnet.FILES)
        if result.exists():
            continue
        xyz, owners, pieces = furniture(category, points, np.random.default_rng([1, 1, stream]))
        groups: dict[str, list[dict[str, Any]]] = {}
        for leaf, piece in enumerate(pieces):
            groups.setdefault(piece.part, []).append({"id": leaf, "name": piece.name})
        children = [
            {"id": node, "name": part, "children": members}
            for node, (part, members) in enumerate(groups.items(), len(pieces) + 1)
        ]
        _write_rows(cloud, xyz @ partnet.FACING_X.T, "%.5f")
        _write_rows(leaves, owners, "%d")
        write_json(meta, {"model_id": id_, "model_cat": category})
        write_json(result, [{"id": len(pieces), "name": category.lower(), "children": children}])
    return folder


def _write_rows(path: Path, rows: np.ndarray, form: str) -> None:
    with replacing(path) as temporary:
        np.savetxt(temporary, rows, form)
