"""`e3dpc score`, and `evaluate --model`."""

from pathlib import Path

import laspy
import numpy as np
import pytest
import yaml

import e3dpc as api
from stages.config.dataset_file import ClassEntry
from stages.model.card import ModelCard
from tests.helpers import (
    DEMO_IDS,
    e3dpc,
    read_ply,
    refused,
    room,
    states,
    write_las,
    write_ply,
    xyz_of,
)

SHARED_KEYS = ("iou", "precision", "recall", "hmiou", "confusion", "auroc", "ece", "unseen_classes")


def test_predicts_files_score_as_evaluate_does(trained, model, rooms):
    e3dpc("predict", rooms.parent / "val", "--model", model, "--out", "out")
    scored = e3dpc("score", "out", "--truth", "Class", "--json").json
    evaluated = e3dpc("evaluate", "--workdir", "copy", "--from", trained, "--json").json
    assert scored.keys() == evaluated.keys()
    assert {key: scored[key] for key in SHARED_KEYS} == {key: evaluated[key] for key in SHARED_KEYS}
    assert scored["setting"] == "described"
    assert "Precision" in e3dpc("score", "out", "--truth", "class").out
    assert b"<td>sofa" in Path("out/score/report.html").read_bytes()


def test_all_of_a_classes_ids_count_and_the_truth_outlives_being_written_over(small_rooms, workdir):
    table = yaml.safe_load(small_rooms.read_text())
    table["classes"][-1]["ids"] = [10, 20]
    Path("two.yaml").write_text(yaml.safe_dump(table))
    e3dpc("run", "--workdir", workdir, "--dataset", "two.yaml", "--source", small_rooms.parent)
    xyz, _, ids = room(3)
    ids[np.flatnonzero(ids == 10)[::2]], ids[:50], ids[50:60] = 20, 30, 18
    write_las(Path("a.laz"), xyz, 6, classification=ids)
    flags = ["--classification", "--min-confidence", 0.2, "--units", "m", "--up", "+z"]
    e3dpc("predict", "a.laz", "--model", workdir, "--out", "out", *flags)
    scored = e3dpc("score", "out", "--truth", "classification", "--json").json
    label, truth = np.asarray(laspy.read("out/a.laz").label), np.where(ids == 20, 10, ids)
    label, truth = label[truth <= 10], truth[truth <= 10]
    assert sum(scored["unlabelled"].values()) == (label == -1).sum() > 0
    for name, id_ in DEMO_IDS.items():
        hits = ((label == id_) & (truth == id_)).sum()
        assert scored["points"][name] == (truth == id_).sum()
        assert scored["iou"][name] == pytest.approx(hits / ((label == id_) | (truth == id_)).sum())
        assert scored["recall"][name] == pytest.approx(hits / (truth == id_).sum())


@pytest.fixture
def other_tool():
    """Ground is 2. The tool has found three of its four points, and taken one roof point too."""
    xyz = np.arange(24.0).reshape(8, 3)
    write_las(Path("true/a.las"), xyz, classification=[2, 2, 2, 2, 6, 6, 5, 7])
    write_ply(
        Path("tool/A.ply"), **dict(zip("xyz", xyz.T, strict=True)), kind=[2.0, 2, 2, 1, 2, 1, 1, 2]
    )
    return ["score", "tool", "--label", "kind", "--truth", "classification", "--reference", "true"]


def test_another_tools_files_are_scored_against_their_originals(other_tool):
    scored = e3dpc(*other_tool, "--json").json
    assert scored["iou"] == {"2": 0.6, "5": 0, "6": 0}
    assert (scored["precision"]["2"], scored["recall"]["2"], scored["ece"]) == (0.75, 0.75, None)
    Path("t.yaml").write_text("classes: [{name: <b>, ids: [1, 5, 6]}, {name: ground, ids: 2}]")
    scored = e3dpc(*other_tool, "--classes", "t.yaml", "--out", "s", "--json").json
    assert scored["iou"] == {"<b>": 0.5, "ground": 0.6}
    assert b"<td>&lt;b&gt;" in Path("s/report.html").read_bytes()


def test_what_would_give_a_wrong_score_is_refused(other_tool):
    assert "against itself" in refused("score", "tool", "--label", "kind", "--truth", "KIND")
    assert "Unknown field 'label'" in refused("score", "true", "--truth", "classification")
    assert "has no cloud" in refused(*other_tool, "absent.laz")
    assert "gives the classes' ids" in refused(*other_tool, "--classes", "ground,tree")
    assert "other things than a score" in refused(*other_tool, "--out", "true")
    Path("t.yaml").write_text("classes: [{name: water, ids: 9}]")
    assert "one of the classes' ids" in refused(*other_tool, "--classes", "t.yaml")
    write_las(Path("true/a.las"), np.arange(24.0).reshape(8, 3)[::-1], classification=[2] * 8)
    assert "differ in their points or their order" in refused(*other_tool)


def test_evaluate_scores_a_taught_model_with_only_the_scenes(model, rooms):
    scan = rooms.parent / "val/room_01.ply"
    vertices = read_ply(scan)
    x, y, z = xyz_of(vertices)[vertices["class"] == DEMO_IDS["table"]][0]
    Path("c.csv").write_text(f"file,x,y,z,class\n{scan},{x},{y},{z},altar\n")
    e3dpc("teach", "--model", model, "--points", "c.csv", "--out", "taught.e3dpc")
    e3dpc("preprocess", "--dataset", rooms, "--workdir", "run")
    command = ["evaluate", "--workdir", "run", "--json", "--model"]
    plain, taught = (e3dpc(*command, path).json for path in (model, "taught.e3dpc"))
    assert (plain["unlabelled"]["table"], taught["clicks"]) == (0, 1)
    assert taught["unlabelled"]["table"] > 0
    assert "evaluate: current" in e3dpc(*command, model).err
    assert states("run")["evaluate"] == "missing"
    e3dpc("predict", scan.parent, "--model", "taught.e3dpc", "--out", "out")
    scored = e3dpc("score", "out", "--truth", "class", "--classes", rooms, "--json").json
    assert scored["iou"] == taught["iou"]


def test_only_the_stated_classes_are_written_over(model):
    xyz = room(3, density=100)[0]
    before = np.resize([0, 1, 2, 6], len(xyz))
    write_las(Path("a.las"), xyz, classification=before)
    command = ["predict", "a.las", "--model", model, "--out", "out", "--overwrite"]
    assert "from 0 to 255" in refused(*command, "ground")
    e3dpc(*command, "0, 1", "--only-classes", "wall")
    after = laspy.read("out/a.las")
    is_wall = after.label == DEMO_IDS["wall"]
    assert is_wall[before > 1].any()
    assert np.array_equal(after.classification, np.where(is_wall & (before < 2), 3, before))


def test_the_truth_is_found_however_often_a_file_was_labelled_or_edited(workdir):
    xyz, _, ids = room(3)
    write_las(Path("a.las"), xyz, 6, classification=ids % 7, label=ids.astype("i4") % 7)
    flags = ["--model", workdir, "--only-classes", "floor,wall", "--units", "m", "--up", "+z"]

    def iou(folder, *more):
        return e3dpc("score", folder, "--json", "--truth", *more).json["iou"]

    e3dpc("predict", "a.las", "--out", "once", *flags)
    expected = iou("once", "classification")
    e3dpc("predict", "once", "--out", "twice", *flags)
    assert iou("twice", "classification") == iou("twice", "label") == expected
    assert expected["wall"] < 1
    assert "Score the field 'label'" in refused(
        "score", "once", "--truth", "label", "--label", "classification"
    )

    edited = laspy.read("once/a.las")
    edited.classification[:], edited.confidence[0] = 8, np.nan
    edited.write("once/a.las")
    assert "--as-is" in refused("score", "once", "--truth", "classification")
    assert iou("once", "classification_input") == expected
    assert iou("once", "classification", "--as-is")["wall"] is None


def test_ids_match_classes_only_if_they_agree_with_the_names():
    def card(**ids):
        return ModelCard.of_classes([ClassEntry(name=name, ids=own) for name, own in ids.items()])

    ours = card(ground=[2], low_vegetation=[3], tree=[5])
    assert ours.labels_in(card(plants=[3, 5], Ground=[2])).tolist() == [1, 0, 0, -1]
    other = card(**{"ground": [1], "Low vegetation": [2], "roof": [5]})
    assert ours.labels_in(other).tolist() == [0, 1, -1, -1]


def test_evaluate_scores_a_model_of_clicks_alone_and_run_continues_from_a_taught_one(
    workdir, small_rooms
):
    vertices = read_ply(scan := small_rooms.parent / "val/room_01.ply")
    clicks = {
        name: np.flatnonzero(vertices["class"] == DEMO_IDS[name])[::50]
        for name in ("floor", "wall")
    }
    api.untrained().teach(scan, clicks).save("first.e3dpc")
    Path("splits").mkdir()
    Path("splits/val.txt").write_text("val/room_01")
    e3dpc("preprocess", "--dataset", small_rooms, "--splits", "splits", "--workdir", "only-val")
    scored = e3dpc(
        "evaluate", "--workdir", "only-val", "--model", "first.e3dpc", "--no-vision", "--json"
    )
    assert (scored.json["setting"], scored.json["recall"]["floor"] > 0.9) == ("clicks", True)
    api.load(workdir).teach(scan, clicks, units="m", up="z").save("taught.e3dpc")
    command = ["train-encoder", "--from", workdir, "--workdir", "next", "--init"]
    assert "no model that was trained" in refused(*command, "first.e3dpc")
    e3dpc(*command, "taught.e3dpc")
