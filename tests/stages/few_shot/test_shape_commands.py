import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from stages.artifacts.shape_index import ShapeIndex
from stages.artifacts.workdir import Workdir
from stages.datasets.demo_shapes import write_labelled_shapes, write_shapes_with_trees
from stages.datasets.furniture import PARTS, furniture
from stages.shapes.shape import normalised
from tests.helpers import e3dpc, fingerprints, read_ply, refused, sets, states, write_room

FIRST = {"chair": 0, "lamp": 4, "table": 7}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A smaller demo that has still learnt its shapes, with its results."""
    workdir = tmp_path_factory.mktemp("demo")
    write_labelled_shapes(workdir / "demo-data/labelled", {"train": 4, "val": 1, "test": 4}, 500)
    quick = sets("embedding={voxels: 120, widths: [32, 48, 64], depths: [1, 1, 1]}")
    quick += sets("pretrain={steps: 80, shapes_per_step: 8}", "finetune.steps=25")
    return workdir, e3dpc("few-shot", "demo", "--workdir", workdir, *quick, "--json").json


def test_the_demo_learns_and_pre_training_helps(demo):
    result = demo[1]
    assert [entry["shots"] for entry in result["curve"]] == [1, 4]
    for start in ("pretrained", "scratch"):
        draws = [
            np.mean([np.mean(ious) for ious in json.loads(path.read_text())["ious"].values()])
            for path in (Path(folder, "scores.json") for folder in result[start]["trials"])
        ]
        expected = {"mean": np.mean(draws), "std": abs(draws[0] - draws[1]) / 2}
        assert result[start]["category_miou"] == pytest.approx(expected)
        assert result[start]["categories"].keys() == PARTS.keys()
    assert result["pretrained"]["miou"]["mean"] > 0.7
    assert result["curve"][0]["error_reduction"]["miou"] > 0


def test_categories_are_told_apart_after_one_labelled_shape_of_each(demo):
    paths = demo[0].glob("trials/*/shots-1-*-pretrained/scores.json")
    assert min(json.loads(path.read_text())["category_accuracy"] for path in paths) > 0.9


def test_an_exported_model_labels_a_shape_in_any_unit_and_pose(demo):
    xyz, owners, pieces = furniture("Lamp", 6000, np.random.default_rng(77))
    truth = np.array([4 + PARTS["Lamp"].index(piece.part) for piece in pieces])[owners]
    np.save("plain.npy", np.vstack([xyz, [np.nan] * 3]))
    np.save("posed.npy", np.column_stack([-xyz[:, 2], -xyz[:, 0], xyz[:, 1]]) * 1000 + 5e4)
    e3dpc("export", "--workdir", demo[0], "--out", "parts.e3dpc")
    guessed = e3dpc("predict", "plain.npy", "--model", "parts.e3dpc", "--out", "out")
    pose = ["--up", "z", "--front", "-y", "--category", "lamp"]
    e3dpc("predict", "posed.npy", "--model", demo[0], "--out", "out", *pose)

    assert "Taken for 'Lamp'" in guessed.err
    assert "Lamp" in guessed.out and "Chair" not in guessed.out
    plain, posed = (read_ply(f"out/{name}.ply")["label"] for name in ("plain", "posed"))
    assert plain[-1] == -1
    assert (plain[:-1] == truth).mean() > 0.85
    assert (plain[:-1] == posed).mean() > 0.99


def test_predictions_saved_by_predict_score_as_in_the_trial(demo):
    workdir, result = demo
    data = workdir / "demo-data/labelled/chair/points"
    e3dpc("predict", data / "*-test-*", "--model", workdir, "--out", "out", "--category", "chair")
    for path in Path("out").glob("*.ply"):
        np.save(path.with_suffix(".npy"), read_ply(path)["label"])
    score = e3dpc(
        "few-shot", "score", "out", "--workdir", workdir, "--categories", "Chair", "--json"
    )
    trial = json.loads(Path(result["pretrained"]["trials"][0], "scores.json").read_text())
    assert score.json["miou"] == pytest.approx(np.mean(trial["ious"]["Chair"]), abs=0.01)


@pytest.mark.parametrize("points", [1, 2, 30])
def test_a_degenerate_shape_still_gets_labels(demo, points):
    np.save("line.npy", np.outer(range(points), [0.0, 1, 0]))
    e3dpc("predict", "line.npy", "--model", demo[0], "--out", "out")
    assert (read_ply("out/line.ply")["confidence"] > 0).sum() == points


def test_both_layouts_give_the_same_few_packs(small_shapes, shape_workdir, monkeypatch):
    data = shutil.copytree(small_shapes.parent, Path("data"))
    for path in list(data.glob("*/points/*.pts")):
        xyz, folder = np.loadtxt(path), path.parents[1]
        labels = np.loadtxt(folder / f"points_label/{path.stem}.seg") - 1 + FIRST[folder.name]
        np.savetxt(folder / f"{path.stem}.txt", np.column_stack([xyz, 0 * xyz, labels]), "%.6f")
        path.unlink()
    e3dpc("preprocess", "--dataset", data / "demo-shapes.yaml")
    assert fingerprints(Path("runs/demo-shapes"))["scenes"] == fingerprints(shape_workdir)["scenes"]

    monkeypatch.setattr("stages.datasets.catalog.SHAPES_PER_PACK", 8)
    e3dpc("preprocess")
    assert len(list(Path("runs/demo-shapes/scenes").glob("*.zip"))) == 3
    index = ShapeIndex.of(Workdir("runs/demo-shapes"))
    ((_, shape),) = index.read([f"{folder.name}/{path.stem}"])
    assert np.array_equal(shape.xyz, normalised(xyz))
    assert np.array_equal(shape.parts, labels)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("lamp/points_label/lamp-val-00.seg", "1\n2\n", "2 labels for the 200 points"),
        ("lamp/points_label/lamp-val-00.seg", "0\n" * 200, "from 1 to 3"),
        ("lamp/points_label/lamp-val-00.seg", None, "does not exist"),
        ("lamp/points/lamp-val-00.pts", "", "empty"),
        ("lamp/points/lamp-val-00.pts", "1 2 3\n1 nan 3\n", "row 2"),
        ("train_test_split/shuffled_val_file_list.json", "[", "a list of shapes"),
        ("synsetoffset2category.txt", "Lump lamp\n", "Did you mean 'Lamp'?"),
    ],
)
def test_a_bad_file_is_named(small_shapes, name, text, message):
    path = shutil.copytree(small_shapes.parent, Path("data")) / name
    path.unlink() if text is None else path.write_text(text)
    error = refused("preprocess", "--dataset", "data/demo-shapes.yaml")
    assert message in error
    assert path.name in error


def test_partnet_is_turned_to_face_x_and_its_ids_are_checked():
    trees = write_shapes_with_trees(Path("data/partnet/data_v0"), count=1, points=50)
    e3dpc("preprocess", "--dataset", "partnet")
    ((_, shape),) = ShapeIndex.of(Workdir("runs/partnet")).read(["chair-00"])
    x, y, z = np.loadtxt(trees / "chair-00/point_sample/pts-10000.txt").T
    assert np.allclose(shape.xyz, normalised(np.column_stack([z, y, -x])))
    (trees / "chair-00/point_sample/label-10000.txt").write_text("99\n" * 50)
    assert "the id 99, which result.json lacks" in refused("preprocess", "--dataset", "partnet")


def test_the_seed_of_an_evaluation_leaves_pre_training_current(shape_workdir):
    command = ["few-shot", "evaluate", "--workdir", shape_workdir, "--shots", "1,9", "--repeats", 1]
    result = e3dpc(*command, "--seed", 5, "--categories", "lamp,Chair")
    assert "all are used: Chair (4), Lamp (4)" in result.err
    assert "Table" not in result.out
    assert list(states(shape_workdir).values()) == ["done"] * 6
    assert "started" not in e3dpc(*command, "--seed", 5, "--categories", "chair,lamp").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("few-shot evaluate", "one of --shots"),
        ("few-shot evaluate --shots 1 --points 1", "one of --shots"),
        ("few-shot evaluate --shots 0", "whole numbers"),
        ("few-shot evaluate --fraction 5", "up to 1"),
        ("few-shot evaluate --shots 1 --categories Chiar", "Did you mean 'Chair'?"),
        ("few-shot evaluate --shots 1 --split train", "Unknown held-out split"),
        ("few-shot evaluate --shots 1 --set pretrain.steps=9", "e3dpc few-shot pretrain --workdir"),
        ("few-shot pretrain --repository nowhere", "not a workdir"),
        ("export --out model.e3dpc", "no current fine-tuned model"),
        ("few-shot score . --source .", "is stale"),
        ("few-shot pretrain --holdout val", "are for scenes"),
        ("run", "a dataset of shapes"),
        ("train-encoder", "a dataset of shapes"),
        ("evaluate", "a dataset of shapes"),
    ],
)
def test_a_mistake_is_named(shape_workdir, command, message):
    assert message in refused(*command.split(), "--workdir", shape_workdir)


def test_models_of_scenes_and_of_shapes_are_not_confused(workdir, demo):
    assert "a dataset of scenes" in refused("few-shot", "pretrain", "--workdir", workdir)
    predict = ["predict", "a.ply", "--out", "out", "--model"]
    assert "for models of shapes" in refused(*predict, workdir, "--category", "Chair")
    write_room(Path("a.ply"), np.eye(3), np.eye(3))
    assert "two different axes" in refused(*predict, demo[0], "--up", "x")
    assert "Only scenes" in refused("teach", "--model", demo[0], "--points", "a", "--out", "b")
