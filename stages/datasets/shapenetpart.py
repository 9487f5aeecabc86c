"""ShapeNetPart: `<synset>/points/<id>.pts` with `points_label/<id>.seg`, or `<synset>/<id>.txt`."""

import json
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
            shapes[f"{synset}/{path.stem}"] = SceneSource((path,), read)
        for path in visible((root / synset).glob("points/*.pts")):
            files = (path, root / synset / "points_label" / f"{path.stem}.seg")
            read = partial(_read_pair, *files, category, labels)
            shapes[f"{synset}/{path.stem}"] = SceneSource(tuple(filter(Path.exists, files)), read)
    if not shapes:
        raise InputError(f"{root} has neither <synset>/points/<id>.pts nor <synset>/<id>.txt.")
    if settings.splits:
        return Listing(shapes, {})

    splits, notes = {}, []
    for split in ("train", "val", "test"):
        path = split_list(root, split)
        with reading(path, "a list of shapes"):
            listed = ["/".join(entry.split("/")[-2:]) for entry in json.loads(path.read_bytes())]
        splits[split] = sorted(shapes.keys() & listed)
        if absent := sorted(set(listed) - shapes.keys()):
            notes.append(f"{len(absent)} shapes of {path.name} are absent, such as {absent[0]}.")
        if repeats := len(listed) - len(set(listed)):
            notes.append(f"{path.name} repeats {repeats} shapes. Each counts once.")
    return Listing(shapes, splits, notes=tuple(notes))


def split_list(root: Path, split: str) -> Path:
    return root / "train_test_split" / f"shuffled_{split}_file_list.json"


def read_seg(path: Path, labels: range) -> np.ndarray:
    """(N,) global labels, from a file that counts a category's parts from 1."""
    values = read_rows(path, range(1, 2), "one label a line")[:, 0]
    return _within(path, values, range(1, len(labels) + 1)) + (labels.start - 1)


def _categories(path: Path, parts: Parts) -> dict[str, str]:
    """Synset to category."""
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
