import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from stages.artifacts.scenes import read_scene
from stages.artifacts.workdir import Workdir
from tests.helpers import (
    DEMO_IDS,
    TINY,
    e3dpc,
    refused,
    room,
    write_kitti,
    write_las,
    write_room,
    write_s3dis,
    write_scannet,
)


def preprocess(dataset, *flags):
    return e3dpc("preprocess", "--dataset", dataset, "--workdir", "w", "--json", *flags)


def true_count(seed, name):
    return int((room(seed)[2] == DEMO_IDS[name]).sum())


def test_s3dis_loads_with_the_defects_of_the_official_download():
    objects = write_s3dis(Path("data/s3dis")) / "Area_5/office_1/Annotations"
    raw = b"1 2 3 4 5 6\n1 2 3 185\x00187 9\n1 2 3 103.0\x100000 4.0 5.0\n1 2 3 71.000 4.0 5.0\n"
    (objects / "beam_1.txt").write_bytes(raw)
    (objects / "stairs_1.txt").write_text("0 0 0 1 1 1\n")
    (objects / "wall_1 (1).txt").write_text("0 0 0 1 1 1\n")
    shutil.copy(objects / "door_1.txt", objects / "door_1 (1).txt")
    for litter in (objects / "Icon\r", objects / "._wall_1.txt", objects.parents[1] / ".DS_Store"):
        litter.write_bytes(b"\x00\x01")

    result = preprocess("s3dis", "--holdout", "area5")
    points = result.json["points"]["area5"]
    assert points["beam"] == 3
    assert points["clutter"] == true_count(5, "clutter") + 1
    assert points["wall"] == true_count(5, "wall") + 1
    assert points["door"] == true_count(5, "door")
    assert result.json["points"]["train"]["sofa"] == true_count(1, "sofa") + true_count(2, "sofa")
    assert "line 2: a stray control byte; the row was repaired" in result.err
    assert "line 3: a stray control byte; the row was dropped" in result.err
    assert (objects / "beam_1.txt").read_bytes() == raw


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wall_2.txt", "1 2 3 4 5 6\n1 2 3", "wall_2.txt, line 2"),
        ("wall_2.txt", "", "wall_2.txt is empty"),
        ("wal_2.txt", "1 2 3 4 5 6", "Did you mean 'wall'?"),
    ],
)
def test_a_bad_room_is_named_and_the_finished_ones_are_kept(name, content, message):
    bad = write_s3dis(Path("data/s3dis")) / "Area_2/office_1/Annotations" / name
    bad.write_text(content)
    assert message in refused("preprocess", "--dataset", "s3dis")
    (finished,) = Path("runs/s3dis").glob(".scenes.partial/*/out/Area_1/*")
    written = finished.stat().st_mtime_ns
    bad.unlink()
    e3dpc("preprocess", "--dataset", "s3dis")
    assert Path("runs/s3dis/scenes/Area_1", finished.name).stat().st_mtime_ns == written


def test_workers_give_the_same_scenes(monkeypatch):
    write_s3dis(Path("data/s3dis"))
    preprocess("s3dis")
    before = Path("w/scenes/Area_2/office_1.zarr.zip").read_bytes()
    monkeypatch.setattr("stages.preprocess.BYTES_PER_WORKER", 1)
    monkeypatch.setattr("stages.preprocess.granted_cpus", lambda: 2)
    preprocess("s3dis", "--force")
    assert Path("w/scenes/Area_2/office_1.zarr.zip").read_bytes() == before


def test_split_lists_replace_the_official_splits():
    write_s3dis(Path("data/s3dis"))
    Path("lists").mkdir()
    Path("lists/train.txt").write_bytes(b"\xef\xbb\xbfArea_[12]/*\r\n\r\n")
    Path("lists/Val.TXT").write_text("# mine\nArea_5\\office_1\n")
    assert preprocess("s3dis", "--splits", "lists").json["scenes"] == {"train": 2, "val": 1}
    Path("lists/Val.TXT").write_text("Area_5/office_2")
    assert "'Area_5/office_2', which matches no scene" in refused("preprocess", "--workdir", "w")


def test_scannet_takes_colour_from_the_mesh_and_labels_from_its_twin():
    root = write_scannet(Path("data/scannet"))
    counts = preprocess("scannet").json
    assert counts["points"]["val"]["bookshelf"] == true_count(1, "bookcase")
    assert counts["unlabelled"] == {
        "train": true_count(0, "ceiling"),
        "val": true_count(1, "ceiling"),
        "test": len(room(2)[0]),
    }
    assert read_scene(Workdir("w"), "scene0000_00").channels["color"].max() > 100
    for path in root.glob("*.txt"):
        path.unlink()
    assert "github.com/ScanNet" in refused("preprocess", "--dataset", "scannet")


def write_pickles(points, labels):
    Path("data/scannet").mkdir(parents=True)
    for name in ("train", "test"):
        data = pickle.dumps(points, 2) + pickle.dumps(labels, 2)
        Path(f"data/scannet/scannet_{name}.pickle").write_bytes(
            data.replace(b"numpy._core", b"numpy.core")
        )


def test_scannet_pickles_have_their_own_ids():
    write_pickles([np.eye(4, 3, dtype="f4")], [np.array([0, 5, 11, 11], "u1")])
    points = preprocess("scannet").json["points"]["val"]
    assert {name: count for name, count in points.items() if count} == {"desk": 1, "toilet": 2}


def test_a_pickle_cannot_run_code():
    class Intruder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    write_pickles([Intruder()], [])
    assert "only arrays are allowed" in refused("preprocess", "--dataset", "scannet")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("dataset", "scene", "file", "labels", "expected"),
    [
        ("s3dis", "Area_2/office_1", "segment.npy", [[-1], [3], [12]], {"beam": 1, "clutter": 1}),
        (
            "scannet",
            "train/scene0000_00",
            "segment20.npy",
            [-1, 12, 19],
            {"desk": 1, "otherfurniture": 1},
        ),
    ],
)
def test_pointcept_folders(dataset, scene, file, labels, expected):
    folder = Path("data", dataset, scene)
    folder.mkdir(parents=True)
    for name, values in (("coord.npy", np.eye(3)), ("color.npy", np.eye(3)), (file, labels)):
        np.save(folder / name, values)
    points = preprocess(dataset).json["points"]["train"]
    assert {name: count for name, count in points.items() if count} == expected


def test_semantickitti_counts_moving_trucks_as_trucks_and_notices_truncation():
    root = write_kitti(Path("data/semantickitti"))
    counts = preprocess("semantickitti").json
    assert counts["points"]["val"]["truck"] == true_count(8, "sofa")
    assert counts["scenes"] == {"train": 1, "val": 1, "test": 1}
    labels = root / "dataset/sequences/08/labels/000000.label"
    labels.write_bytes(labels.read_bytes()[:-4])
    assert "truncated" in refused("preprocess", "--workdir", "w")


DATASET = """
Name: Café
Label_Field: Classification
classes:
  - {name: floor, ids: 1}
  - {name: wall, ids: [3, 64]}
  - {name: sofa, unseen: yes}
splits: {Train: "scans é/*.laz", val: [b.ply]}
"""


def write_own_dataset(text=DATASET):
    xyz, color, ids = room(0)
    write_las(Path("scans é/a 1.LAZ"), xyz, 6, classification=np.where(ids == 2, 65, ids))
    write_room(Path("b.ply"), xyz, color, scalar_Classification=ids.astype("f4"))
    Path("mine.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))


def test_own_files_train_and_an_unseen_class_gets_a_free_id():
    write_own_dataset()
    metrics = e3dpc("run", "--dataset", "mine.yaml", "--json", *TINY).json
    assert metrics["points"] == {
        "floor": true_count(0, "floor"),
        "wall": true_count(0, "wall"),
        "sofa": 0,
    }
    frame = ["--units", "m", "--up", "+z"]  # A model of four steps cannot judge it.
    ids = e3dpc("predict", "b.ply", "--model", "runs/Café", "--out", "o", *frame, "--json").json[
        "ids"
    ]
    assert ids == {"floor": 1, "wall": 3, "sofa": 66}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Classification", "clasification", "Did you mean"),
        ("ids: 1", "ids: 3", "Two classes have the id '3'"),
        ("ids: 1", "idz: 1", "Did you mean 'ids'?"),
        ("ids: 1", "ids: 1, ids: 2", "repeats the key"),
        ("[b.ply]", "[c*.ply]", "matches no cloud"),
        ("unseen: yes", "unseen: yes, description: {touches: flor}", "Did you mean 'floor'?"),
        ("unseen: yes", "unseen: yes, description: {height: [2, 1]}", "least value comes first"),
        ("Café", "../up", "name"),
        ("classes:", "classes: [", "cannot be read as YAML"),
    ],
)
def test_a_mistake_in_a_dataset_file_is_named(old, new, message):
    write_own_dataset(DATASET.replace(old, new))
    assert message in refused("preprocess", "--dataset", "mine.yaml")


def test_an_empty_scene_is_an_error():
    write_own_dataset()
    write_room(Path("b.ply"), np.empty((0, 3)), np.empty((0, 3)))
    assert "b.ply is empty" in refused("preprocess", "--dataset", "mine.yaml")


def test_a_wrong_source_leaves_nothing_behind():
    assert "--source" in refused("preprocess", "--dataset", "scannet")
    assert not Path("runs").exists()


def test_only_a_split_called_train_is_trained_on():
    write_own_dataset(DATASET.replace("Train", "training"))
    assert "no 'train' split" in refused("run", "--dataset", "mine.yaml")
