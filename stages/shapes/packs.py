"""Many shapes to a file, since cluster quotas count files."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from stages.shapes.shape import NONE, Shape, Tree, normalised
from stages.storage.arrays import pack_arrays, read_arrays


def pack_shapes(shapes: Mapping[str, Shape]) -> bytes:
    """Return shapes as the bytes of one file.

    Each is normalised first, so that float32 serves wherever it stood.
    """
    records, parts, nodes = [], [], []
    for name, shape in shapes.items():
        tree, blank = shape.tree, np.full(len(shape.xyz), NONE)
        records.append(
            {
                "name": name,
                "category": shape.category,
                "model_id": shape.model_id,
                "points": len(shape.xyz),
                "tree": tree and {"parents": tree.parents, "tags": tree.tags},
            }
        )
        parts.append(blank if shape.parts is None else shape.parts)
        nodes.append(tree.nodes if tree else blank)
    return pack_arrays(
        {
            "xyz": np.concatenate([normalised(shape.xyz) for shape in shapes.values()]),
            "parts": np.concatenate(parts, dtype=np.int16),
            "nodes": np.concatenate(nodes, dtype=np.int32),
            "records": np.frombuffer(json.dumps(records).encode(), np.uint8),
        }
    )


def shape_counts(shapes: Mapping[str, Shape]) -> dict[str, dict[str, int]]:
    """Return each shape's number of points, by category."""
    counts: dict[str, dict[str, int]] = {}
    for name, shape in shapes.items():
        counts.setdefault(shape.category, {})[name] = len(shape.xyz)
    return counts


def read_pack(path: Path, remedy: str) -> Iterator[tuple[str, Shape]]:
    arrays, end = read_arrays(path, remedy), 0
    for record in json.loads(arrays["records"].tobytes()):
        start, end = end, end + record["points"]
        # Copies, so that keeping one shape does not keep its pack in memory.
        xyz, parts, nodes = (arrays[key][start:end].copy() for key in ("xyz", "parts", "nodes"))
        tree = record["tree"] and Tree(nodes, **record["tree"])
        labels = None if parts[0] == NONE else parts
        yield record["name"], Shape(xyz, record["category"], record["model_id"], labels, tree)
