"""ShapeNetPart: `<synset>/points/<id>.pts` with `points_label/<id>.seg`, or `<synset>/<id>.txt`."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np

from stages.config.settings import Settings
from stages.datasets.listing import Listing, SceneSource, read_list, visible
from stages.datasets.number_rows import read_points, read_rows
from stages.runtime.errors import InputError, naming, reading
from stages.shapes.parts import Parts, find_category
from stages.shapes.shape import Shape

CATEGORY_FILE = "synsetoffset2category.txt"


def list_shapes(source: Path, settings: Settings) -> Listing:
    found = [*source.glob(CATEGORY_FILE), *visible(source.glob(f"*/{CATEGORY_FILE}"))]
    if not found:
        raise InputError(f"{source} has no {CATEGORY_FILE}. Point --source at ShapeNetPart.")
    if len(found) > 1 and found[0].parent != source:
        folders = " and ".join(path.parent.name for path in found)
        raise InputError(f"{source} holds {folders}. Point --source at one of them.")
    root, parts = found[0].parent, Parts(settings.table.categories or {})
    shapes = {}
    for synset, category in _categories(found[0], parts).items():
        labels = parts.labels[category]
        for path in visible((root / synset).glob("*.txt")):
            read = partial(_read_table, path, category, labels)
            shapes[f"{synset}/{path.stem}"] = SceneSource((found[0], path), read)
        for path in visible((root / synset).glob("points/*.pts")):
            files = (path, root / synset / "points_label" / f"{path.stem}.seg")
            read = partial(_read_pair, *files, category, labels)
            shapes[f"{synset}/{path.stem}"] = SceneSource(
                (found[0], *filter(Path.exists, files)), read
            )
    if not shapes:
        raise InputError(f"{root} has neither <synset>/points/<id>.pts nor <synset>/<id>.txt.")
    if settings.splits:
        return Listing(shapes, {})

    splits, absent, notes = {}, {}, []
    for split in ("train", "val", "test"):
        path = split_list(root, split)
        listed = [] if split == "val" and not path.exists() else _listed(path)
        splits[split] = sorted(shapes.keys() & listed)
        if lacking := sorted(set(listed) - shapes.keys()):
            absent[split] = lacking
            notes.append(f"{len(lacking)} shapes of {path.name} are absent, such as {lacking[0]}.")
        if repeats := len(listed) - len(set(listed)):
            notes.append(f"{path.name} repeats {repeats} shapes. Each counts once.")
    if not any(splits.values()):
        raise InputError(f"The lists in {path.parent} name none of the shapes in {root}.")
    return Listing(shapes, splits, notes=tuple(notes), absent=absent)


def _listed(path: Path) -> list[str]:
    with reading(path, "a list of shapes", 'It should be like ["shape_data/<synset>/<id>", ...].'):
        entries = json.loads(path.read_bytes())
        return ["/".join(re.split(r"[/\\]", str(entry))[-2:]) for entry in entries]


def split_list(root: Path, split: str) -> Path:
    return root / "train_test_split" / f"shuffled_{split}_file_list.json"


def read_seg(path: Path, labels: range) -> np.ndarray:
    """Return the (N,) global labels, from a file that counts a category's parts from 1."""
    values = read_rows(path, range(1, 2), "one label a line")[:, 0]
    return _within(path, values, range(1, len(labels) + 1)) + (labels.start - 1)


def _categories(path: Path, parts: Parts) -> dict[str, str]:
    """Return each synset's category."""
    rows = [line.rsplit(maxsplit=1) for line in read_list(path)]
    if any(len(row) != 2 for row in rows):
        raise InputError(f"{path} must have a category and its folder on each line.")
    with naming(path):
        return {synset: find_category(name, parts.categories) for name, synset in rows}


def _read_pair(points: Path, seg: Path, category: str, labels: range, notes: list[str]) -> Shape:
    xyz, parts = read_points(points)[:, :3], read_seg(seg, labels)
    if len(xyz) != len(parts):
        raise InputError(
            f"{seg} has {len(parts)} labels for the {len(xyz)} points of {points.name}, "
            "so one of them is truncated."
        )
    return Shape(xyz, category, points.stem, parts)


def _read_table(path: Path, category: str, labels: range, notes: list[str]) -> Shape:
    rows = read_points(path)
    if rows.shape[1] < 4:
        raise InputError(f"{path} has no label after x, y and z.")
    return Shape(rows[:, :3], category, path.stem, _within(path, rows[:, -1], labels))


def _within(path: Path, values: np.ndarray, allowed: range) -> np.ndarray:
    if len(wrong := values[~np.isin(values, allowed)]):
        raise InputError(
            f"{path} has the label {wrong[0]:g}, but its category's run from {allowed[0]} to "
            f"{allowed[-1]} in a {path.suffix} file."
        )
    return values.astype(np.int16)
