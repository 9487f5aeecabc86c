"""`--vision` in training: what it adds, what it may know, and what it hands on."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.special import softmax

import e3dpc as api
from stages.evidence.calibrated_sight import CalibratedSight
from stages.vision.siglip import VisionModel
from tests.helpers import TINY, e3dpc, read_ply, refused, room, sets, states, weights, write_room
from tests.leakage import all_three, deleted, relabelled, unchanged, weights_after


def test_sight_finds_a_class_by_name_and_changes_no_earlier_stage(
    sees_colors, painted_rooms, blind
):
    before = e3dpc("evaluate", "--workdir", blind, "--json").json
    result = e3dpc("run", "--from", blind, "--workdir", "run", "--vision", "--json")
    assert "train-decoder: current" in result.err
    assert "NOT THE PAPER'S TASK" in result.err
    assert "NOT THE PAPER" in Path("run/evaluate/val/report.html").read_text()
    assert (result.json["setting"], result.json["vision"]) == ("names + vision", True)
    assert result.json["unseen_miou"] > before["unseen_miou"] + 0.2
    assert result.json["seen_miou"] > before["seen_miou"] - 0.01

    scan, pictures = painted_rooms.parent / "val/room_01.ply", sees_colors.pictures
    e3dpc("export", "--workdir", "run", "--out", "sighted.e3dpc")
    e3dpc("export", "--workdir", "run", "--out", "alone.e3dpc", "--no-vision")
    plain = api.load(blind).predict(scan).label
    assert (api.load("alone.e3dpc").predict(scan).label == plain).all()
    assert (api.load("sighted.e3dpc", vision=False).predict(scan).label == plain).all()
    e3dpc("run", "--workdir", "run", "--setting", "described")
    assert sees_colors.pictures == pictures
    e3dpc("evaluate", "--from", "run", "--workdir", "other", "--save-clouds", "clouds")
    labels = api.load("run").predict(scan).label
    assert (read_ply(next(Path("clouds").rglob("*.ply")))["label"] == labels).all()
    assert (api.load("sighted.e3dpc").predict(scan).label != plain).any()


def test_a_vision_model_that_sees_nothing_has_no_say_and_is_not_needed(
    tiny_siglip, painted_rooms, blind
):
    folder, scan = (
        Path(shutil.copytree(tiny_siglip, "siglip")),
        painted_rooms.parent / "val/room_01.ply",
    )
    assert (
        "trust of 0.00"
        in e3dpc("run", "--from", blind, "--workdir", "run", "--vision-model", folder).err
    )
    (folder / "model.safetensors").touch()
    assert states("run")["synthesize"] == "stale"
    shutil.rmtree(folder)
    assert (api.load("run").predict(scan).label == api.load(blind).predict(scan).label).all()


def test_a_table_with_vision_says_so(sees_colors, blind):
    e3dpc("reproduce", "knowledge", "--from", blind, "--workdir", "run", "--vision", "--seeds", 1)
    assert "NOT THE PAPER" in Path("run/reproduce/knowledge-vision.md").read_text()


def test_another_vision_model_than_that_of_training_is_refused(sees_colors, blind, monkeypatch):
    e3dpc("run", "--from", blind, "--workdir", "run", "--vision")
    monkeypatch.setattr(VisionModel, "word_vectors", lambda _, words: np.zeros((len(words), 11)))
    with pytest.raises(api.InputError, match="not the vision model of"):
        api.load("run", vision_model="another/model")


def test_a_missing_vision_model_is_reported_before_any_training(painted_rooms):
    Path("empty").mkdir()
    flags = ["--dataset", painted_rooms, "--workdir", "run", "--vision"]
    assert "cannot be loaded" in refused("run", *flags, "--vision-model", "empty")
    assert not Path("run/encoder").exists()
    assert "calibration.method" in refused("run", *flags, "--preset", "paper-method")


@pytest.mark.parametrize(
    ("setting", "changes"), [("described", [all_three, deleted]), ("transductive", [relabelled])]
)
def test_training_knows_no_more_with_vision(sees_colors, painted_rooms, setting, changes):
    flags = ["--setting", setting, "--vision"]
    expected = weights_after(unchanged, painted_rooms, *flags)
    for change in changes:
        assert weights_after(change, painted_rooms, *flags) == expected


def test_sight_names_the_pool_for_a_network_that_then_needs_none(sees_colors, blind):
    flags = ["--from", blind, "--setting", "transductive", "--set", "inference.vision=false"]
    table = yaml.safe_load((blind / "settings.yaml").read_text())["settings"]
    nameless = table["table"] | {
        "classes": [e | {"description": None} for e in table["table"]["classes"]]
    }
    Path("bare.yaml").write_text(yaml.safe_dump(nameless))
    flags += [
        "--dataset",
        "bare.yaml",
        "--source",
        Path(table["dataset"]).parent,
        *sets("library=false"),
    ]
    sighted = e3dpc("run", "--workdir", "sighted", *flags, "--vision", "--json").json
    assert sighted["unseen_miou"] > 0.5


def test_a_dataset_without_any_label_learns_from_sight(sees_colors, painted_rooms, monkeypatch):
    data = shutil.copytree(painted_rooms.parent, Path("data"))
    for path in data.glob("train/*.ply"):
        path.write_bytes(path.read_bytes().replace(b"property int class", b"property int other"))
    write_room(data / "train/sliver.ply", *(values[:500] for values in room(0)[:2]))
    classes = [{"name": "floor", "ids": 1}, {"name": "wall", "ids": 3}, {"name": "table"}]
    table = yaml.safe_load(painted_rooms.read_text())
    (data / "demo.yaml").write_text(
        yaml.safe_dump(table | {"classes": [e | {"unseen": True} for e in classes]})
    )
    flags = ["--dataset", data / "demo.yaml", "--workdir", "run", *TINY]
    assert "--setting transductive --vision" in refused("run", *flags)
    flags += [
        "--setting",
        "transductive",
        "--vision",
        *sets("encoder.steps=20", "classifier.steps=100"),
    ]
    scores = e3dpc("run", *flags, "--json").json["iou"]
    assert min(scores["floor"], scores["wall"]) > 0.7
    assert len(weights(Path("run"))) == 4
    e3dpc("export", "--workdir", "run", "--out", "model.e3dpc")
    monkeypatch.setattr(VisionModel, "folder", property(lambda _: pytest.fail("It was loaded.")))
    model = api.load("model.e3dpc")
    assert model.classes == {1: "floor", 3: "wall", 64: "table", 65: "other"}
    is_ceiling = read_ply(data / "val/room_01.ply")["class"] == 2
    assert (model.predict(data / "val/room_01.ply").label[is_ceiling] == 65).mean() > 0.8


def test_the_fit_recovers_a_known_sharpness_and_trusts_no_noise():
    rng, words = np.random.default_rng(0), np.eye(4, dtype=np.float32)
    vectors = rng.normal(0, 0.03, (5000, 4))
    counts = softmax(80 * vectors[:, :3], axis=1)
    sight = CalibratedSight.fit(words, vectors, counts)
    assert (sight.sharpness, sight.trust) == (pytest.approx(80, rel=0.02), 1)
    ratios = np.exp(sight.log_ratios(vectors))[:, :3]
    assert ratios * np.exp(sight.log_prior) == pytest.approx(counts, abs=0.02)
    assert CalibratedSight.fit(words, vectors, rng.permutation(counts)).trust == 0
    assert CalibratedSight.fit(words, -vectors, counts).trust == 0


def test_a_word_between_two_seen_ones_is_not_distinct():
    words = np.vstack([np.eye(4)[:3], [0.7, 0.7, 0, 0.1], [0.5, 0, 0, 0.85]])
    vectors = np.random.default_rng(0).normal(0, 0.03, (500, 4))
    sight = CalibratedSight.fit(words, vectors, softmax(80 * vectors[:, :3], axis=1))
    assert sight.distinctness.tolist() == [0, 1]
