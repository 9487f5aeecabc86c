import json
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import DEMO_IDS, e3dpc, read_ply


def test_the_model_learns_the_seen_classes_and_finds_the_unseen(trained):
    metrics = json.loads((trained / "evaluate/val/metrics.json").read_text())
    assert metrics["setting"] == "described"
    # Another CPU acts like another seed. The worst of eight seeds scores 0.54, 0.28 and 0.87.
    assert metrics["seen_miou"] > 0.5
    assert metrics["unseen_miou"] > 0.17
    assert metrics["auroc"] > 0.83


@pytest.mark.parametrize(
    "flags", [["run", "--setting", "transductive"], ["evaluate", "--clicks", 20]]
)
def test_real_examples_beat_a_description(trained, flags):
    described = json.loads((trained / "evaluate/val/metrics.json").read_text())
    metrics = e3dpc(*flags, "--workdir", "more", "--from", trained, "--json").json
    assert metrics["unseen_miou"] > described["unseen_miou"]
    assert metrics["seen_miou"] > described["seen_miou"] - 0.03


def test_scoring_predicts_files_gives_evaluates_figures(trained, model, rooms):
    e3dpc("predict", rooms.parent / "val", "--model", model, "--out", "out")
    points = np.concatenate([read_ply(path) for path in sorted(Path("out").glob("*.ply"))])
    flags = ["--workdir", "copy", "--from", trained, "--save-clouds", "saved", "--json"]
    metrics = e3dpc("evaluate", *flags).json
    for name, id_ in DEMO_IDS.items():
        true, predicted = points["class"] == id_, points["label"] == id_
        assert metrics["iou"][name] == pytest.approx(
            (true & predicted).sum() / (true | predicted).sum()
        )

    saved = np.concatenate([read_ply(path) for path in sorted(Path("saved/val").glob("*.ply"))])
    assert np.array_equal(saved["label"], points["label"])
    assert np.array_equal(saved["truth"], points["class"])
