"""What each setting may know, proved on the weights themselves."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from stages.evidence.knowledge import Knowledge
from tests.helpers import TINY, color_of, e3dpc, read_ply, weights, write_room, xyz_of

SOFA, WINDOW, UNLISTED = 9, 10, 77


def moved(xyz, color, ids, hidden):
    xyz[hidden] = xyz[hidden] * 3 - 40
    return xyz, color, ids


def recoloured(xyz, color, ids, hidden):
    color[hidden] = 255 - color[hidden]
    return xyz, color, ids


def relabelled(xyz, color, ids, hidden):
    ids[hidden] = np.random.default_rng(0).choice([SOFA, WINDOW, UNLISTED], hidden.sum())
    return xyz, color, ids


def deleted(xyz, color, ids, hidden):
    return xyz[~hidden], color[~hidden], ids[~hidden]


def all_three(xyz, color, ids, hidden):
    return relabelled(*recoloured(*moved(xyz, color, ids, hidden), hidden), hidden)


def unchanged(xyz, color, ids, hidden):
    return xyz, color, ids


def weights_after(change, dataset, *flags, split="train"):
    data = shutil.copytree(dataset.parent, Path(change.__name__))
    for path in data.glob(f"{split}/*.ply"):
        vertices = read_ply(path)
        ids = vertices["class"].astype(int)
        write_room(path, *change(xyz_of(vertices), color_of(vertices), ids, ids >= SOFA))
    e3dpc("run", "--dataset", data / "demo.yaml", "--workdir", data / "run", *TINY, *flags)
    found = weights(data / "run")
    assert len(found) == 4
    return found


@pytest.mark.parametrize(
    "flags",
    [
        ["--setting", "names"],
        ["--setting", "described"],
        ["--setting", "names", "--set", "calibration.method=evidential"],
    ],
)
def test_inductive_settings_learn_nothing_from_other_points(small_rooms, flags):
    expected = weights_after(unchanged, small_rooms, *flags)
    assert weights_after(all_three, small_rooms, *flags) == expected
    assert weights_after(deleted, small_rooms, *flags) == expected


def test_transductive_uses_the_pool_but_not_its_labels(small_rooms):
    flags = ["--setting", "transductive", "--set", "synthesis.self_training_rounds=1"]
    expected = weights_after(unchanged, small_rooms, *flags)
    assert weights_after(relabelled, small_rooms, *flags) == expected
    changed = weights_after(recoloured, small_rooms, *flags)
    assert changed["encoder"] == expected["encoder"]
    assert changed["classifier"] != expected["classifier"]


def test_published_uses_unseen_labels_but_not_those_points_features(small_rooms):
    expected = weights_after(unchanged, small_rooms, "--preset", "paper-method")
    assert weights_after(recoloured, small_rooms, "--preset", "paper-method") == expected
    changed = weights_after(relabelled, small_rooms, "--preset", "paper-method")
    assert changed["encoder"] == expected["encoder"]
    assert changed["decoder"] != expected["decoder"]


def test_no_weight_depends_on_the_evaluation_scenes(small_rooms):
    flags = ["--setting", "transductive"]
    expected = weights_after(unchanged, small_rooms, *flags, split="val")
    assert weights_after(all_three, small_rooms, *flags, split="val") == expected


def test_names_does_not_read_descriptions(small_rooms):
    expected = weights_after(unchanged, small_rooms, "--setting", "names")
    file = Path("unchanged/demo.yaml")
    file.write_text(file.read_text().replace("resembles: chair", "orientation: flat"))
    e3dpc("run", "--workdir", "unchanged/run", "--force")
    assert weights(Path("unchanged/run")) == expected


def test_the_pool_follows_the_word_weight(workdir, monkeypatch):
    weights, original = [], Knowledge.name_source
    monkeypatch.setattr(
        Knowledge,
        "name_source",
        lambda *given: weights.append(given[1].word_weight) or original(*given),
    )
    flags = ["--setting", "transductive", "--set", "calibration.word_weight=7"]
    e3dpc("synthesize", "--workdir", workdir, *flags)
    assert set(weights) == {7}
