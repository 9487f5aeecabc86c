"""SemanticKITTI: `sequences/NN/velodyne/*.bin` and `labels/*.label`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from stages.clouds.cloud import Cloud
from stages.clouds.formats import read_cloud
from stages.clouds.headerless import KITTI
from stages.clouds.read_options import ReadOptions
from stages.config.settings import Settings
from stages.datasets.listing import Listing, SceneSource, visible
from stages.runtime.errors import InputError, reading

VALIDATION_SEQUENCE = 8
FIRST_TEST_SEQUENCE = 11


def list_scenes(source: Path, settings: Settings) -> Listing:
    roots = (source / "dataset/sequences", source / "sequences", source)
    scans = next(filter(None, (visible(r.glob("[0-9][0-9]/velodyne/*.bin")) for r in roots)), None)
    if not scans:
        raise InputError(
            f"{source} has no sequences/NN/velodyne/*.bin. Point --source at SemanticKITTI."
        )
    scenes = {}
    splits: dict[str, list[str]] = {"train": [], "val": [], "test": []}
    for scan in scans:
        sequence = scan.parent.parent
        number, name = int(sequence.name), f"{sequence.name}/{scan.stem}"
        labels = sequence / "labels" / f"{scan.stem}.label"
        files = (scan, labels) if labels.exists() else (scan,)
        is_test = number >= FIRST_TEST_SEQUENCE
        wanted = None if is_test and labels not in files else labels
        scenes[name] = SceneSource(files, partial(_read_scan, scan, wanted))
        splits["test" if is_test else "val" if number == VALIDATION_SEQUENCE else "train"] += [name]
    return Listing(scenes, splits)


def _read_scan(scan: Path, labels: Path | None, notes: list[str]) -> Cloud:
    cloud = read_cloud(scan, ReadOptions("m", columns=KITTI))
    if labels is None:
        return cloud
    with reading(labels, "SemanticKITTI labels", "Download it again."):
        if labels.stat().st_size != 4 * len(cloud):
            raise ValueError(
                f"it has {labels.stat().st_size // 4} labels for the {len(cloud)} points of "
                f"{scan.name}, so one of them is truncated"
            )
        # The high bits number the instance.
        return replace(cloud, ids=np.fromfile(labels, "<u4") & 0xFFFF)
