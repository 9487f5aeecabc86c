"""What a change to the raw data makes stale, and what it must not."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from stages.artifacts.sources import Stamps
from tests.helpers import (
    STAGES,
    TINY,
    color_of,
    e3dpc,
    read_ply,
    refused,
    room,
    states,
    write_las,
    write_room,
    xyz_of,
)


@pytest.fixture
def data(workdir, small_rooms):
    """The workdir's own copy of its raw data."""
    folder = shutil.copytree(small_rooms.parent, Path("data"))
    e3dpc("preprocess", "--workdir", workdir, "--dataset", folder / "demo.yaml")
    return folder


@pytest.mark.parametrize("gone", ["data/val", "lists"])
def test_the_data_that_remains_is_still_checked(workdir, data, gone):
    if gone == "lists":
        Path("lists").mkdir()
        for split in ("train", "val"):
            Path(f"lists/{split}.txt").write_text(f"{split}/*")
        e3dpc("preprocess", "--workdir", workdir, "--splits", "lists")
    shutil.rmtree(gone)
    assert states(workdir)["preprocess"] == "done"
    write_room(data / "train/room_01.ply", *room(9))
    assert set(states(workdir).values()) == {"stale"}
    for path in data.rglob("*.ply"):
        path.unlink()
    assert set(states(workdir).values()) == {"done"}


def test_a_source_that_is_gone_hides_no_other():
    then = {"glove": "1", "word2vec": "1"}
    assert Stamps({"glove": "1"}, complete=False).changed(then) is None
    assert Stamps({"glove": "2"}, complete=False).changed(then) == "glove"
    assert Stamps({"glove": "1"}).changed(then) == "word2vec"


def test_a_dangling_link_among_the_scans_is_refused(workdir, data):
    (data / "train/room_09.ply").symlink_to("unmounted")
    assert "room_09.ply is a link" in refused("preprocess", "--workdir", workdir, "--force")


@pytest.mark.parametrize("names_all_scenes", [False, True])
def test_other_splits_retrain_nothing(workdir, data, names_all_scenes):
    if names_all_scenes:  # As the first release's manifests do.
        whole = json.loads((workdir / "scenes/manifest.json").read_text())["fingerprint"]
        for folder in ("encoder", "decoder", "synthetic"):
            path = workdir / folder / "manifest.json"
            manifest = json.loads(path.read_text())
            manifest["inputs"]["preprocess"] = whole
            path.write_text(json.dumps(manifest))
    write_room(data / "val/room_02.ply", *room(8))
    e3dpc("preprocess", "--workdir", workdir)
    write_room(data / "north/a.ply", *room(9))
    file = data / "demo.yaml"
    table = yaml.safe_load(file.read_text())
    table["splits"]["north"] = ["north/*.ply"]
    file.write_text(yaml.safe_dump(table))
    assert "north" in e3dpc("preprocess", "--workdir", workdir, "--holdout", "north").out
    assert [s for s, state in states(workdir).items() if state == "done"] == STAGES[:-2]

    (data / "train/room_03.ply").unlink()
    e3dpc("preprocess", "--workdir", workdir)
    assert states(workdir)["train-encoder"] == "stale"


def test_a_copy_of_a_training_file_is_not_held_out(workdir, data):
    shutil.copy(data / "train/room_01.ply", data / "val/copy.ply")
    (data / "val/link.ply").symlink_to("../train/room_02.ply")
    points = read_ply(data / "train/room_03.ply")[::-1]
    colors = dict(zip(("red", "green", "blue"), color_of(points).T, strict=True))
    write_las(data / "val/other.las", xyz_of(points), **colors, **{"class": points["class"]})
    file = data / "demo.yaml"
    file.write_text(file.read_text().replace("val/*.ply", "val"))
    metrics = e3dpc("run", "--workdir", workdir, "--json").json
    assert (metrics["scenes"], metrics["scenes_shared_with_train"]) == (4, 3)


def test_only_the_pool_depends_on_the_word_weight(workdir):
    flags = ["--set", "calibration.word_weight=1"]
    assert states(workdir, *flags)["synthesize"] == "done"
    e3dpc("synthesize", "--workdir", workdir, "--setting", "transductive")
    path = workdir / "synthetic/manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["settings"]["calibration.word_weight"]
    path.write_text(json.dumps(manifest))
    assert states(workdir)["synthesize"] == "done"
    assert states(workdir, *flags)["synthesize"] == "stale"


def test_from_names_another_dataset_and_a_lender_that_is_gone(workdir):
    message = refused("run", "--workdir", "new", "--from", workdir, "--dataset", "s3dis")
    assert f"--from {workdir} holds the dataset 'demo'" in message
    e3dpc("calibrate", "--workdir", "new", "--from", workdir)
    workdir.rename("moved")
    assert f"{workdir}, which is gone" in refused("export", "--workdir", "new", "--out", "m")
    assert set(states("new", "--from", "moved").values()) == {"done"}


@pytest.mark.parametrize("command", [["run"], ["reproduce", "knowledge"]])
def test_a_name_without_a_vector_fails_before_the_encoder_trains(small_rooms, command):
    Path("words.txt").write_text("floor 1 0\n")
    flags = ["--dataset", small_rooms, "--word-vectors", "words.txt", *TINY]
    assert "has no vector for" in refused(*command, *flags)
    assert not list(Path().rglob("*encoder*"))
