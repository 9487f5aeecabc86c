"""What may reach training: no held-out shape, and no label beyond the budget."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from stages.config.sections import EmbeddingSettings, FinetuneSettings, SelfTrainingSettings
from stages.datasets.demo_shapes import write_shapes_with_trees
from stages.datasets.furniture import furniture
from stages.experiments.trials import Trial, training_options
from stages.few_shot.budget import Budget
from stages.few_shot.segmenter import Segmenter
from stages.few_shot.self_training import pseudo_labelled
from stages.shapes.parts import Parts
from stages.shapes.sample import Sample
from stages.shapes.shape import Shape
from stages.shapes.twins import TwinFinder
from stages.storage.checkpoint import Checkpoint
from tests.helpers import TINY_SHAPES, e3dpc, refused, states


@pytest.fixture
def data(small_shapes):
    return shutil.copytree(small_shapes.parent, Path("data"))


def run(data, workdir, *budget):
    """The pre-trained weights, then both fine-tuned models; and the results."""
    e3dpc("preprocess", "--dataset", data / "demo-shapes.yaml", "--workdir", workdir, *TINY_SHAPES)
    e3dpc("few-shot", "pretrain", "--workdir", workdir)
    result = e3dpc("few-shot", "evaluate", "--workdir", workdir, *budget, "--repeats", 1, "--json")
    files = [Path(workdir, "pretrained/checkpoint.safetensors")]
    files += [Path(result.json[s]["trials"][0], "model.e3dpc") for s in ("pretrained", "scratch")]
    return [path.read_bytes() for path in files], result.json


def relabel(path, rows):
    labels = np.loadtxt(path, int)
    labels[rows] = labels[rows] % 3 + 1
    np.savetxt(path, labels, "%d")


def scores_of(result, start):
    return json.loads(Path(result[start]["trials"][0], "scores.json").read_text())


def test_unlabelled_points_give_no_supervision(data):
    before, result = run(data, "before", "--points", 5)
    assert scores_of(result, "scratch")["labelled_points"] == 5 * 12
    seed = Trial(Budget("points", 5), seed=1, repeat=0, start="").draw_seed
    for path in data.glob("*/points_label/*-train-*.seg"):
        drawn = Budget("points", 5).labelled_rows(f"{path.parts[1]}/{path.stem}", 200, seed)
        relabel(path, np.setdiff1d(range(200), drawn))
    assert run(data, "unlabelled changed", "--points", 5)[0] == before

    relabel(path, drawn)
    pretrained, *tuned = run(data, "labelled changed", "--points", 5)[0]
    assert pretrained == before[0]
    assert not set(tuned) & set(before)


@pytest.mark.parametrize("more", [[], ["--self-train"]])
def test_only_the_drawn_shapes_labels_count_and_both_starts_get_the_same(data, more):
    before, result = run(data, "before", "--shots", 2, *more)
    pretrained, scratch = (scores_of(result, start) for start in ("pretrained", "scratch"))
    drawn = scratch["labelled_shapes"]
    assert (pretrained["labelled_shapes"], pretrained["steps"]) == (drawn, scratch["steps"])
    assert sorted(name.partition("/")[0] for name in drawn) == sorted(
        ["chair", "lamp", "table"] * 2
    )
    for path in data.glob("*/points_label/*.seg"):
        if f"{path.parts[1]}/{path.stem}" not in drawn:
            relabel(path, slice(None))
    for path in data.glob("*/points/*-test-*.pts"):
        np.savetxt(path, np.loadtxt(path) * [1, 2, 1])
    assert run(data, "after", "--shots", 2, *more)[0] == before


def test_self_training_is_a_protocol_of_its_own_and_learns_from_the_other_shapes(shape_workdir):
    def evaluated(*flags):
        command = ["few-shot", "evaluate", "--workdir", shape_workdir, "--repeats", 1, "--json"]
        result = e3dpc(*command, "--shots", 1, *flags).json
        paths = (Path(result[s]["trials"][0], "model.e3dpc") for s in ("pretrained", "scratch"))
        return result, [Checkpoint.load(path).tensors["part_head.weight"] for path in paths]

    (plain, before), (further, after) = evaluated(), evaluated("--self-train")
    assert (plain["protocol"], further["protocol"]) == ("shots", "shots + self-training")
    assert (plain["unlabelled_shapes"], further["unlabelled_shapes"]) == (0, 9)
    assert plain["report"] != further["report"]
    assert "self-training" in Path(further["report"]).read_text()
    assert not any(map(torch.equal, before, after))
    change = ("--set", "self_training.shapes_per_category=1")
    stale = {name for name, state in states(shape_workdir, *change).items() if state != "done"}
    assert [name.endswith("-self-trained") for name in stale] == [True, True]
    fewer = evaluated("--self-train", *change)
    assert fewer[0]["unlabelled_shapes"] == 3
    assert not any(map(torch.equal, after, fewer[1]))


@pytest.mark.parametrize("budget", [["--points", 5], ["--fraction", "0.5,1"]])
def test_self_training_without_unlabelled_shapes_is_refused_at_once(shape_workdir, budget):
    command = ["few-shot", "evaluate", "--workdir", shape_workdir, *budget, "--self-train"]
    assert "leaves none" in refused(*command)
    assert not (shape_workdir / "trials").exists()


def test_a_test_shape_never_trains_under_any_name(data):
    clean = run(data, "clean", "--fraction", 1)[0]
    test = np.loadtxt(data / "chair/points/chair-test-01.pts")
    moved = np.random.default_rng(0).permutation(test) * 25.4 + 100
    for synset, id_, xyz in (
        ("chair", "copy", moved),
        ("table", "chair-test-00", test * [1, 3, 1]),
    ):
        np.savetxt(data / synset / f"points/{id_}.pts", xyz, "%.3f")
        np.savetxt(data / synset / f"points_label/{id_}.seg", np.ones(200), "%d")
    added = {
        "train": ["lamp/lamp-test-00", "chair/copy", "table/chair-test-00", "lamp/lamp-train-00"],
        "val": ["lamp/lamp-test-01"],
        "test": ["lamp/lamp-test-00"],
    }
    for split, names in added.items():
        path = data / f"train_test_split/shuffled_{split}_file_list.json"
        path.write_text(
            json.dumps(json.loads(path.read_text()) + [f"shape_data/{n}" for n in names])
        )

    weights, result = run(data, "leaky", "--fraction", 1)
    assert weights == clean
    assert result["shapes"] == {"Chair": 2, "Lamp": 2, "Table": 2}
    assert result["removed"] == {
        "train": {"same_id": 2, "same_geometry": 1},
        "val": {"same_id": 1, "same_geometry": 0},
    }
    assert "Removed 3 repeats" in e3dpc("preprocess", "--workdir", "leaky").out


def test_a_repositorys_shape_is_held_against_the_test_split_by_its_model_id(shape_workdir):
    trees = write_shapes_with_trees(Path("trees"), count=2, points=200)
    (trees / "lamp-01/meta.json").write_text('{"model_id": "lamp-test-01", "model_cat": "Lamp"}')
    e3dpc("preprocess", "--dataset", "partnet", "--source", trees)
    command = ["few-shot", "pretrain", "--workdir", shape_workdir, "--repository", "runs/partnet"]
    result = e3dpc(*command, "--json").json
    assert result["shapes"] == {"train": 12, "repository": 5}
    assert result["removed"]["repository"] == {"same_id": 1, "same_geometry": 0}
    assert (
        "lamp-01"
        not in json.loads((shape_workdir / "pretrained/shapes.json").read_text())["repository"]
    )
    assert '"tag"' in (shape_workdir / "pretrained/training.jsonl").read_text()

    shutil.rmtree(trees / "chair-00")
    e3dpc("preprocess", "--dataset", "partnet")
    assert e3dpc(*command, "--json").json["shapes"]["repository"] == 4


@pytest.mark.parametrize("category", ["Chair", "Lamp"])
@pytest.mark.parametrize("rows", [slice(2000, 4000), slice(2000, None), slice(0, 1000)])
def test_a_surface_sampled_afresh_or_thinned_is_a_twin_and_another_is_not(category, rows):
    clouds = [furniture(category, 12_000, np.random.default_rng(seed))[0] for seed in range(12)]
    finder = TwinFinder((str(n), Shape(xyz[:2000], "", str(n))) for n, xyz in enumerate(clouds[:6]))
    twins = [finder.twin_of(Shape(xyz[rows], "", "new")) for xyz in clouds]
    assert twins == [*"012345", *[None] * 6]


def test_a_listed_test_shape_without_files_is_still_held_out_and_reported(data):
    (data / "chair/points/chair-test-00.pts").rename(data / "table/points/chair-test-00.pts")
    np.savetxt(data / "table/points_label/chair-test-00.seg", np.ones(200), "%d")
    path = data / "train_test_split/shuffled_train_file_list.json"
    path.write_text(json.dumps([*json.loads(path.read_text()), "shape_data\\table\\chair-test-00"]))
    result = run(data, "run", "--shots", 1)[1]
    assert (result["absent"], result["removed"]["train"]["same_id"]) == (1, 1)


@pytest.mark.parametrize(("shapes", "steps"), [(4, 100), (32, 100), (128, 200), (9999, 500)])
def test_the_starts_differ_in_their_learning_rate_alone(shapes, steps):
    given = FinetuneSettings(steps=100, max_steps=500, learning_rate=1, scratch_learning_rate=2)
    for start, rate in (("pretrained", 1), ("scratch", 2)):
        expected = given.model_dump() | {"steps": steps, "learning_rate": rate}
        assert training_options(given, shapes, start).model_dump() == expected


def test_a_speck_is_dropped_unless_its_part_is_usually_that_small():
    segmenter = Segmenter(EmbeddingSettings(), Parts({"other": ["a"], "own": ["b", "c", "d"]}))
    segmenter.usual_shares[:] = torch.tensor([1, 0.7, 0.28, 0.02])
    logits = np.eye(4)[[1] * 96 + [2] * 2 + [3] * 2] + [9, 0.5, 0, 0]
    assert segmenter.probabilities(logits, "own").argmax(1).tolist() == [0] * 98 + [2] * 2


def test_draws_are_nested_and_independent_of_other_categories():
    training = {"a": [f"a{n}" for n in range(250)], "b": [f"b{n}" for n in range(30)]}
    few, many = (Budget("shots", k).draw_shapes(training, 7) for k in (4, 40))
    assert set(few) < set(many)
    assert len(many) == 70
    assert Budget("shots", 4).draw_shapes({"b": training["b"]}, 7) == few[4:]
    assert Budget("shots", 4).draw_shapes(training, 8) != few
    assert [name[0] for name in Budget("fraction", 0.012).draw_shapes(training, 7)] == [*"aaab"]


def test_each_category_keeps_its_surest_shapes_with_their_views_mean_labels():
    segmenter = Segmenter(EmbeddingSettings(), Parts({"a": ["x", "y"], "b": ["x", "y"]}))
    segmenter.usual_shares[:] = 0.5
    rng = np.random.default_rng(0)
    samples = [Sample.of(rng.random((50, 3), np.float32) - 0.5, 20) for _ in range(4)]
    # For two views of each shape, how much the second part leads.
    leads = iter([1, -2, -1, 9, -9, -9, 1, 1])
    segmenter.logits = lambda views: (
        (np.tile([0, next(leads)], (len(view), 2)), None) for view in views
    )
    options = SelfTrainingSettings(views=2, kept_share=0.5)
    kept = pseudo_labelled(segmenter, list(zip(samples, "aabb", strict=True)), options, rng)
    assert [id(shape.sample) for shape in kept] == [id(samples[1]), id(samples[2])]
    assert [shape.counts.mean(axis=0).tolist() for shape in kept] == [[0, 1], [1, 0]]
