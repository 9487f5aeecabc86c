"""PartNet: `<id>/result.json`, `meta.json` and `point_sample/{pts,label}-10000.txt`."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from stages.config.settings import Settings
from stages.datasets.listing import Listing, SceneSource, visible
from stages.datasets.number_rows import read_points, read_rows
from stages.runtime.errors import InputError, reading
from stages.shapes.shape import NONE, Shape, Tree

FILES = ("meta.json", "result.json", "point_sample/pts-10000.txt", "point_sample/label-10000.txt")
FACING_X = np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]])
"""PartNet's shapes face +z."""


def list_shapes(source: Path, settings: Settings) -> Listing:
    places = ("result.json", "*/result.json", "data_v0/*/result.json")
    trees = next(filter(None, (visible(source.glob(place)) for place in places)), None)
    if not trees:
        raise InputError(f"{source} has no <id>/result.json. Point --source at PartNet.")
    shapes = {}
    for tree in trees:
        present = tuple(filter(Path.exists, (tree.parent / name for name in FILES)))
        shapes[tree.parent.name] = SceneSource(present, partial(_read_shape, tree.parent))
    return Listing(shapes, {"train": list(shapes)})


def _read_shape(folder: Path, notes: list[str]) -> Shape:
    meta, result, points, leaves = (folder / name for name in FILES)
    with reading(meta, "PartNet's model_id and model_cat"):
        facts = json.loads(meta.read_bytes())
        model_id, category = str(facts["model_id"]), str(facts["model_cat"])
    places: dict[int, int] = {}
    parents: list[int] = []
    tags = []
    with reading(result, "a part tree"):
        waiting = [(root, NONE) for root in json.loads(result.read_bytes())]
        while waiting:
            node, parent = waiting.pop()
            waiting += [(child, len(parents)) for child in node.get("children", ())]
            places[int(node["id"])] = len(parents)
            parents.append(parent)
            tags.append(str(node.get("name") or "").strip().lower())

    xyz = read_points(points)[:, :3] @ FACING_X
    ids = read_rows(leaves, range(1, 2), "one leaf id a line")[:, 0].tolist()
    if len(ids) != len(xyz):
        raise InputError(f"{leaves} has {len(ids)} ids for {len(xyz)} points, so one is truncated.")
    if strays := set(ids) - places.keys():
        raise InputError(f"{leaves} has the id {min(strays):g}, which {result.name} lacks.")
    tree = Tree(np.array([places[id_] for id_ in ids]), parents, tags)
    return Shape(xyz, category, model_id, tree=tree)
