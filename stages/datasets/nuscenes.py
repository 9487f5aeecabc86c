"""nuScenes-lidarseg: `samples/LIDAR_TOP/*.pcd.bin`, `lidarseg/` and the tables in `v1.0-*/`."""

import json
import mmap
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from stages.clouds.cloud import NO_ID, Cloud
from stages.clouds.formats import read_cloud
from stages.clouds.headerless import NUSCENES
from stages.clouds.read_options import ReadOptions
from stages.config.settings import Settings
from stages.datasets.listing import Listing, SceneSource, visible
from stages.runtime.errors import InputError, reading

TRAINVAL, MINI, TEST = "v1.0-trainval", "v1.0-mini", "v1.0-test"
# The download does not say which scenes are for validation. These are the benchmark's, by number.
VALIDATION_SCENES = {
    TRAINVAL: "3 12-18 35-36 38-39 92-110 221 268-278 329-332 344-346 519-524 552-565 625-627 "
    "629-630 632-638 770-771 775 777-778 780-784 794-800 802 904-917 919-931 962-963 966-969 "
    "971-972 1059-1073",
    MINI: "103 916",
}
# The categories in the order of their ids in the class table.
CATEGORIES = (
    "noise animal human.pedestrian.adult human.pedestrian.child "
    "human.pedestrian.construction_worker human.pedestrian.personal_mobility "
    "human.pedestrian.police_officer human.pedestrian.stroller human.pedestrian.wheelchair "
    "movable_object.barrier movable_object.debris movable_object.pushable_pullable "
    "movable_object.trafficcone static_object.bicycle_rack vehicle.bicycle vehicle.bus.bendy "
    "vehicle.bus.rigid vehicle.car vehicle.construction vehicle.emergency.ambulance "
    "vehicle.emergency.police vehicle.motorcycle vehicle.trailer vehicle.truck "
    "flat.driveable_surface flat.other flat.sidewalk flat.terrain static.manmade static.other "
    "static.vegetation vehicle.ego"
)
REMEDY = "Unpack nuScenes, and then nuScenes-lidarseg over it."


def list_scenes(source: Path, settings: Settings) -> Listing:
    """Return each key frame as a scene, named like `scene-0001/<its token>`."""
    roots = [source, *visible(source.glob("*/"))]
    found = (r / v for r in roots for v in (TRAINVAL, MINI) if (r / v / "scene.json").is_file())
    if (tables := next(found, None)) is None:
        raise InputError(
            f"{source} has no {TRAINVAL}/scene.json or {MINI}/scene.json. "
            "Point --source at nuScenes."
        )
    root = tables.parent
    if not (tables / "lidarseg.json").is_file():
        raise InputError(f"{tables} has no lidarseg.json, so there are no labels. {REMEDY}")
    label_files = _column(tables / "lidarseg.json", "sample_data_token", "filename")
    ids, validation = _ids(tables / "category.json"), validation_scenes(tables.name)

    scenes, absent = {}, []
    splits: dict[str, list[str]] = {"train": [], "val": [], "test": []}
    for folder in (tables, *filter(Path.is_dir, [root / TEST])):
        for scene, token, scan in _key_frames(folder):
            if not scan.is_file():  # The scans come in ten archives, and people fetch a few.
                absent.append(scan)
                continue
            if folder == tables and token not in label_files:
                raise InputError(f"{tables / 'lidarseg.json'} lacks {scan.name}. {REMEDY}")
            labels = root / label_files[token] if folder == tables else None
            files = (scan, labels) if labels and labels.exists() else (scan,)
            scenes[f"{scene}/{token}"] = SceneSource(files, partial(_read_scan, scan, labels, ids))
            split = "test" if labels is None else "val" if scene in validation else "train"
            splits[split].append(f"{scene}/{token}")
    if not scenes:
        raise InputError(f"{root} has none of its scans in samples/LIDAR_TOP. {REMEDY}")
    notes = (f"{len(absent)} listed scans are absent, such as {absent[0]}.",) if absent else ()
    return Listing(scenes, {split: sorted(names) for split, names in splits.items()}, notes=notes)


def validation_scenes(version: str) -> set[str]:
    """Return the names of the scenes in a version's official validation split."""
    spans = ([int(end) for end in span.split("-")] for span in VALIDATION_SCENES[version].split())
    return {f"scene-{number:04}" for span in spans for number in range(span[0], span[-1] + 1)}


def _column(table: Path, key: str, value: str) -> dict[str, Any]:
    with reading(table, f"a nuScenes table with '{key}' and '{value}'", REMEDY):
        return {record[key]: record[value] for record in json.loads(table.read_bytes())}


def _ids(table: Path) -> np.ndarray:
    """Return the class table's id for each of the 256 values of a label file."""
    known = {name: id_ for id_, name in enumerate(CATEGORIES.split())}
    ids = np.full(256, NO_ID, np.int16)
    with reading(table, "nuScenes categories", REMEDY):
        for name, index in _column(table, "name", "index").items():
            ids[index] = known.get(name, NO_ID)
    return ids


def _key_frames(tables: Path) -> Iterator[tuple[str, str, Path]]:
    """Yield the scene, the token and the file of each LiDAR scan that is a key frame."""
    scene_names = _column(tables / "scene.json", "token", "name")
    scene_of_sample = _column(tables / "sample.json", "token", "scene_token")
    table = tables / "sample_data.json"
    with (
        reading(table, "a nuScenes table", REMEDY),
        table.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        if not text[-100:].rstrip().endswith(b"]"):
            raise ValueError("it is truncated")
        # Every command lists the dataset, and this table is over a gigabyte, nearly all about other
        # sensors and sweeps. Its records are flat, so the few that matter are parsed alone.
        for place in [match.start() for match in re.finditer(rb"samples\\?/LIDAR_TOP", text)]:
            record = json.loads(text[text.rfind(b"{", 0, place) : text.find(b"}", place) + 1])
            scene = scene_names[scene_of_sample[record["sample_token"]]]
            yield scene, record["token"], tables.parent / record["filename"]


def _read_scan(scan: Path, labels: Path | None, ids: np.ndarray, notes: list[str]) -> Cloud:
    cloud = read_cloud(scan, ReadOptions("m", columns=NUSCENES))
    if labels is None:
        return cloud
    with reading(labels, "nuScenes labels", "Download it again."):
        if labels.stat().st_size != len(cloud):
            raise ValueError(
                f"it has {labels.stat().st_size} labels for the {len(cloud)} points of "
                f"{scan.name}, so one of them is truncated"
            )
        return replace(cloud, ids=ids[np.fromfile(labels, np.uint8)])
