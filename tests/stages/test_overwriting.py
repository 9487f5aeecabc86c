"""Clicks and hand corrections outlive a rerun, and nothing stale or half-made stays."""

import os
import signal
from pathlib import Path

import laspy
import numpy as np
import pytest
import torch
from plyfile import PlyData

import e3dpc as api
from stages.model.scene_model import SceneModel
from tests.helpers import e3dpc, read_ply, refused, room, write_las, write_room
from tests.processes import Forked

XYZ, COLOR, IDS = room(5, density=10)
FRAME = ("--units", "m", "--up", "+z")
"""Stated, so that no time goes into trying other frames."""


@pytest.fixture
def label(workdir):
    def run(*paths_and_flags, expect=0):
        return e3dpc("predict", *paths_and_flags, "--model", workdir, "--out", "out", expect=expect)

    return run


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_a_model_is_replaced_only_by_one_that_has_its_clicks(workdir):
    def teach(*ids, flags=(), expect=0):
        rows = ["a.ply,{},{},{},rug\n".format(*XYZ[id_ == IDS][0]) for id_ in ids]
        Path("c.csv").write_text("".join(["file,x,y,z,class\n", *rows]))
        command = ["teach", "--model", workdir, "--points", "c.csv", "--out", "m.e3dpc"]
        return e3dpc(*command, *flags, expect=expect)

    write_room(Path("a.ply"), XYZ, COLOR)
    export = ["export", "--workdir", workdir, "--out", "m.e3dpc"]
    e3dpc(*export)
    teach(1)
    teach(3, 1)
    taught = Path("m.e3dpc").read_bytes()
    assert "lacks 1 of them" in teach(1, 2, expect=2).err
    assert "lacks 2 of them" in refused(*export)
    with pytest.raises(api.InputError, match="force=True"):
        api.load(workdir).save("m.e3dpc")
    assert Path("m.e3dpc").read_bytes() == taught

    api.load("m.e3dpc").teach(XYZ, {"mat": [0]}, color=COLOR).save("m.e3dpc")
    assert api.load("m.e3dpc").classes[65] == "mat"
    teach(2, flags=["--force"])
    assert 65 not in api.load("m.e3dpc").classes
    e3dpc(*export, "--force")
    assert 64 not in api.load("m.e3dpc").classes
    Path("m.e3dpc").write_bytes(taught)
    api.load(workdir).save("m.e3dpc", force=True)
    assert 64 not in api.load("m.e3dpc").classes


def test_the_next_export_removes_what_a_killed_one_left(workdir):
    export = ["export", "--workdir", workdir, "--out", "models/m.e3dpc"]
    assert Forked(*export, at_write=(1, signal.SIGKILL)).wait() == -signal.SIGKILL
    e3dpc(*export)
    assert listing("models") == ["m.e3dpc"]


def test_hand_corrections_outlive_a_rerun(label):
    write_room(Path("in/a.ply"), XYZ, COLOR)
    write_las(Path("in/b.laz"), XYZ)
    np.column_stack([XYZ, IDS]).astype("f4").tofile("in/c.bin")
    label("in", *FRAME)
    label("in", *FRAME, "--min-confidence", 1)
    assert -1 in read_ply("out/a.ply")["label"]

    ply, las = PlyData.read("out/a.ply", mmap=False), laspy.read("out/b.laz")
    ply["vertex"]["label"][0] = las.label[0] = 77
    ply.write("out/a.ply")
    las.write("out/b.laz")
    np.full(len(XYZ), 77, "u4").tofile("out/c.label")

    def first_labels():
        kitti = np.fromfile("out/c.label", "u4")
        return {read_ply("out/a.ply")["label"][0], laspy.read("out/b.laz").label[0], kitti[0]}

    assert label("in", expect=2).err.count("has been edited") == 3
    assert first_labels() == {77}
    label("in", *FRAME, "--force")
    assert 77 not in first_labels()


def test_saved_clouds_are_replaced_unless_edited(workdir):
    command = ["evaluate", "--workdir", workdir, "--save-clouds", "out"]
    e3dpc(*command)
    e3dpc(*command)
    path = Path("out/val/room_01.ply")
    path.write_bytes(path.read_bytes()[:-4] + b"edit")
    assert "has been edited" in refused(*command)


def test_an_old_viewer_goes_with_its_labels_and_a_users_page_stays(label):
    label(write_room(Path("a.ply"), XYZ, COLOR), *FRAME, "--view")
    label("a.ply", *FRAME)
    assert listing("out") == ["a.ply"]
    Path("out/a.ply.html").write_text("mine")
    label("a.ply", *FRAME)
    assert "not a viewer" in label("a.ply", "--view", expect=2).err
    assert Path("out/a.ply.html").read_text() == "mine"


def test_dangling_links_and_unreadable_folders_are_errors(label, monkeypatch):
    def scandir(path, real=os.scandir):
        if "private" in str(path):
            raise PermissionError(13, "Permission denied")
        return real(path)

    for name in ("in/a.ply", "in/private/b.ply"):
        write_room(Path(name), XYZ, COLOR)
    for name in ("c.laz", "2024", "notes.md"):
        Path("in", name).symlink_to("unmounted")
    monkeypatch.setattr(os, "scandir", scandir)  # Permissions do not stop root.
    assert label("in", "--json", expect=2).json["errors"] == [
        "in/2024 is a link to unmounted, which does not exist.",
        "in/c.laz is a link to unmounted, which does not exist.",
        "in/private cannot be read: Permission denied.",
    ]
    assert listing("out") == ["a.ply"]


def test_a_refused_file_leaves_no_folder(label, monkeypatch):
    def refuse(*_):
        raise ValueError("no such field")

    assert "--units" in label(write_room(Path("mm.ply"), XYZ * 1000, COLOR), expect=2).err
    monkeypatch.setattr("stages.predict.write_ply", refuse)
    assert "no such field" in label(write_room(Path("a.ply"), XYZ, COLOR), expect=2).err
    assert not Path("out").exists()


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_costs_one_file(label, workdir, monkeypatch, allocate):
    def predict(self, cloud, *arguments, real=SceneModel.predict):
        if len(cloud) > 100:
            allocate(2**58)
        return real(self, cloud, *arguments)

    write_room(Path("in/large.ply"), XYZ, COLOR)
    write_room(Path("in/small.ply"), XYZ[:1], COLOR[:1])
    monkeypatch.setattr(SceneModel, "predict", predict)
    assert "large.ply: memory ran out" in label("in", expect=2).err
    assert listing("out") == ["small.ply"]
    assert "Memory ran out" in e3dpc("evaluate", "--workdir", workdir, "--force", expect=1).err
