"""ScanNet v2: the raw scans, PointNet++'s pickles, or Pointcept's folders."""

from functools import partial
from pathlib import Path

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.ply import read_triangle_mesh
from stages.config.settings import Settings
from stages.datasets import pointcept, scannet_pickles
from stages.datasets.listing import Listing, SceneSource, read_list, visible
from stages.runtime.errors import InputError

SPLITS = ("train", "val", "test")
LISTS_URL = "https://github.com/ScanNet/ScanNet/tree/master/Tasks/Benchmark"


def list_scenes(source: Path, settings: Settings) -> Listing:
    root = source.parent if source.name == "scans" else source
    if scans := visible([*root.glob("scans/scene*/"), *root.glob("scans_test/scene*/")]):
        scenes = {scan.name: _scan(scan) for scan in scans}
        return Listing(scenes, {}) if settings.splits else _officially_split(root, scenes)
    ids = {entry.name: entry.ids[0] for entry in settings.table.classes}
    if scannet_pickles.present(root):
        return scannet_pickles.list_scenes(root, ids)
    folders = {
        split: list(filter(pointcept.is_scene, visible(root.glob(f"{split}/*"))))
        for split in SPLITS
    }
    scenes = {
        folder.name: pointcept.scene(
            folder, None if split == "test" else "segment20.npy", sorted(ids.values())
        )
        for split in SPLITS
        for folder in folders[split]
    }
    if not scenes:
        raise InputError(
            f"{source} has no ScanNet data: no scans/<id>/, scannet_train.pickle or "
            "train/<id>/coord.npy. Point --source at the folder that holds one of them."
        )
    return Listing(scenes, {split: [f.name for f in folders[split]] for split in SPLITS})


def _officially_split(root: Path, scenes: dict[str, SceneSource]) -> Listing:
    places = [root, root / "splits", root / "Tasks/Benchmark", root / "scans", root.parent]
    splits, notes = {}, []
    for split in SPLITS:
        lists = (place / f"scannetv2_{split}.txt" for place in places)
        if path := next(filter(Path.is_file, lists), None):
            listed = set(read_list(path))
            splits[split] = sorted(listed & scenes.keys())
            if absent := listed - scenes.keys():
                notes.append(
                    f"{len(absent)} of the {len(listed)} scans in {path} are not in {root}, "
                    f"so '{split}' is not the official split."
                )
    if not any(splits.values()):
        raise InputError(
            f"No scannetv2_train.txt or scannetv2_val.txt names the scans in {root}. Download "
            f"the lists from {LISTS_URL} into that folder, or give your own with --splits."
        )
    return Listing(scenes, splits, notes=tuple(notes))


def _scan(folder: Path) -> SceneSource:
    mesh = folder / f"{folder.name}_vh_clean_2.ply"
    labels = None if folder.parent.name == "scans_test" else mesh.with_suffix(".labels.ply")
    files = tuple(path for path in (mesh, labels) if path and path.exists())
    return SceneSource(files, partial(_read_scan, mesh, labels))


def _read_scan(mesh: Path, labels: Path | None, notes: list[str]) -> Cloud:
    vertices = read_triangle_mesh(mesh, ("x", "y", "z", "red", "green", "blue"))
    # The label file's own colours are a palette.
    ids = read_triangle_mesh(labels, ("label",))[0] if labels else None
    xyz, color = np.column_stack(vertices[:3]), np.column_stack(vertices[3:])
    if ids is not None and len(ids) != len(xyz):
        raise InputError(f"{labels} has {len(ids)} vertices, but {mesh} has {len(xyz)}.")
    return Cloud(xyz, {"color": color}, ids)
