"""Generated files in the layouts of DALES, Semantic3D, Vaihingen and nuScenes."""

import json
from pathlib import Path

import numpy as np
import pytest

from stages.clouds.scene_file import read_scene_file
from stages.datasets.nuscenes import CATEGORIES, TRAINVAL, validation_scenes
from tests.helpers import TINY, e3dpc, refused, room, write_las, write_ply

EXAMPLES = Path(__file__).parents[3] / "examples"
XYZ, COLOR, ROOM_IDS = room(0, density=8)
COLOR, IDS = COLOR.astype(int), ROOM_IDS % 8 + 1
ONES = np.ones(len(XYZ), int)


def preprocess(dataset, expect=0):
    flags = ("--dataset", dataset, "--source", "data", "--workdir", "w", "--json")
    return e3dpc("preprocess", *flags, expect=expect)


def scene(name):
    (path,) = Path("w/scenes").rglob(f"{name}*")
    return read_scene_file(path, "")


def count(id_):
    assert id_ in IDS
    return int((id_ == IDS).sum())


@pytest.fixture(autouse=True)
def data(in_a_scratch_folder):
    Path("data").mkdir()


def test_dales_as_las_keeps_the_class_that_others_call_noise():
    for split in ("train", "test"):
        write_las(Path(f"data/dales_las/{split}/5080_54435.las"), XYZ, 1, classification=IDS)
    points = preprocess(EXAMPLES / "dales.yaml").json["points"]
    assert (points["train"]["pole"], points["val"]["building"]) == (count(7), count(8))


def test_dales_as_ply():
    for split in ("train", "test"):
        path = Path(f"data/{split}/5080_54435_new.ply")
        write_ply(path, **dict(zip("xyz", XYZ.T, strict=True)), sem_class=IDS.astype("i4"))
        path.write_bytes(path.read_bytes().replace(b"element vertex", b"element testing"))
    assert preprocess(EXAMPLES / "dales-objects.yaml").json["points"]["val"]["car"] == count(3)


def test_semantic3d_has_its_labels_in_a_second_file():
    stations = "bildstein 1,bildstein 3,domfountain 1,neugasse 1,sg27 1,sg27 2,sg28 4"
    for station in [*stations.split(","), "untermaederbrunnen 1"]:
        path = Path(f"data/{station.replace(' ', '_station')}_xyz_intensity_rgb.txt")
        np.savetxt(path, np.column_stack([XYZ, -900 * ONES, COLOR]), "%.3f %.3f %.3f %d %d %d %d")
        np.savetxt(path.with_suffix(".labels"), IDS, "%d")
    dataset = EXAMPLES / "semantic3d.yaml"
    assert preprocess(dataset).json["points"]["val"]["building"] == 2 * count(5)
    assert np.array_equal(scene("sg28").ids, IDS)
    assert np.array_equal(scene("sg28").channels["color"], COLOR)

    np.savetxt(path.with_suffix(".labels"), IDS[:9], "%d")
    assert f"9 labels on 9 lines for {len(IDS):,} points" in preprocess(dataset, expect=2).err
    path.with_suffix(".labels").unlink()
    assert f"beside it in {path.stem}.labels" in preprocess(dataset, expect=2).err


def test_vaihingen_has_returns_and_only_a_test_split_may_lack_the_label_column():
    rows = np.column_stack([XYZ, COLOR[:, 0], ONES, 2 * ONES, IDS])
    for name, width in (("Traininig", 7), ("EVAL_WITH_REF", 7), ("EVAL_WITHOUT_REF", 6)):
        np.savetxt(f"data/Vaihingen3D_{name}.pts", rows[:, :width], "%.8g")
    text = (EXAMPLES / "vaihingen.yaml").read_text()
    Path("v.yaml").write_text(f"{text}  test: ['*WITHOUT*']\n")
    assert preprocess("v.yaml").json["points"]["train"]["roof"] == count(5)
    unlabelled = scene("Vaihingen3D_EVAL_WITHOUT")
    assert unlabelled.channels.keys() == {"intensity", "returns"}
    assert (unlabelled.channels["returns"] == [1, 2]).all()
    Path("v.yaml").write_text(f"{text}  other: ['*WITHOUT*']\n")
    error = refused("preprocess", "--dataset", "v.yaml", "--source", "data")
    assert "has 6 columns, but 7 are named" in error


def test_an_unlabelled_scene_that_leaves_the_test_split_is_read_again():
    np.savetxt("data/a.txt", np.column_stack([XYZ, IDS]), header="x y z label", comments="")
    np.savetxt("data/b.txt", XYZ, header="x y z", comments="")
    text = "name: own\nlabel_field: label\nclasses: [{name: a, ids: [1]}, {name: b, ids: [2]}]\n"
    Path("own.yaml").write_text(text + "splits: {train: [a.txt], test: [b.txt]}")
    preprocess("own.yaml")
    Path("own.yaml").write_text(text + "splits: {train: [a.txt], val: [b.txt]}")
    assert "Set label_field" in refused("preprocess", "--dataset", "own.yaml", "--source", "data")


def write_nuscenes():
    categories = [{"name": name, "index": n} for n, name in enumerate(CATEGORIES.split())]
    tables = {"category": categories, "scene": [], "sample": [], "sample_data": [], "lidarseg": []}
    for folder in (TRAINVAL, f"lidarseg/{TRAINVAL}", "samples/LIDAR_TOP"):
        Path("data", folder).mkdir(parents=True)
    for n in (1, 2, 3):
        scan, labels = f"samples/LIDAR_TOP/{n}.pcd.bin", f"lidarseg/{TRAINVAL}/d{n}_lidarseg.bin"
        tables["scene"].append({"token": f"c{n}", "name": f"scene-{n:04}"})
        tables["sample"].append({"token": f"s{n}", "scene_token": f"c{n}"})
        tables["lidarseg"].append({"sample_data_token": f"d{n}", "filename": labels})
        files = {"w": f"sweeps/LIDAR_TOP/{n}.pcd.bin", "d": scan, "i": f"samples/CAM_BACK/{n}.jpg"}
        for kind, file in files.items():
            tables["sample_data"] += [
                {"token": f"{kind}{n}", "sample_token": f"s{n}", "filename": file}
            ]
        if n != 2:
            np.column_stack([XYZ, COLOR[:, 0], IDS]).astype("<f4").tofile(f"data/{scan}")
        np.array([0, 30, 24, 26, 28, 17, 15, 16, 12], "u1")[IDS].tofile(f"data/{labels}")
    for name, records in tables.items():
        Path(f"data/{TRAINVAL}/{name}.json").write_text(json.dumps(records, indent=0))


def test_nuscenes_trains_on_the_key_frames_that_are_there():
    write_nuscenes()
    result = e3dpc(
        "run", "--dataset", "nuscenes", "--source", "data", "--workdir", "w", "--json", *TINY
    )
    assert result.json["points"]["bus"] == count(6) + count(7)
    assert result.json["points"]["traffic cone"] == count(8)
    assert "1 listed scans are absent" in result.err
    assert np.allclose(scene("d3").xyz, XYZ)
    assert len(validation_scenes(TRAINVAL)) == 150


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (f"lidarseg/{TRAINVAL}/d1_lidarseg.bin", "90 labels for the"),
        (f"{TRAINVAL}/sample_data.json", "truncated"),
        (f"{TRAINVAL}/category.json", "Unpack nuScenes"),
    ],
)
def test_a_truncated_nuscenes_file_is_named(file, message):
    write_nuscenes()
    Path("data", file).write_bytes(Path("data", file).read_bytes()[:90])
    error = refused("preprocess", "--dataset", "nuscenes", "--source", "data")
    assert message in error
    assert Path(file).name in error
