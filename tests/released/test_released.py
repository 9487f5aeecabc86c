"""What earlier releases stored still opens, and means the same."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import e3dpc, read_ply, states, weights

STORED = Path(__file__).with_name("format-1")
LABELS = dict(np.load(STORED / "labels.npz"))
WORKDIRS = ["default", "paper-method", "shapes"]


@pytest.fixture(autouse=True)
def _unpacked(in_a_scratch_folder):
    shutil.unpack_archive(STORED / "workdirs.zip")


def labels_by(model, name):
    cloud = STORED / ("chair.npy" if name == "shapes" else "room.ply")
    e3dpc("predict", cloud, "--model", model, "--out", "out")
    return read_ply(f"out/{cloud.stem}.ply")["label"]


def assert_as_released(model, name):
    # Another CPU rounds differently, which can move a segment to another class.
    assert (labels_by(model, name) == LABELS[name]).mean() > 0.98


@pytest.mark.parametrize("name", LABELS)
def test_an_export_gives_its_labels(name):
    assert_as_released(STORED / f"{name}.e3dpc", name)


@pytest.mark.parametrize("name", WORKDIRS)
def test_a_workdir_is_current_and_gives_its_labels_also_once_exported(name):
    assert {state for stage, state in states(name).items() if stage != "evaluate"} == {"done"}
    assert_as_released(name, name)
    e3dpc("export", "--workdir", name, "--out", "again.e3dpc")
    assert_as_released("again.e3dpc", name)


@pytest.mark.parametrize("name", ["default", "paper-method", "taught"])
def test_an_export_can_be_taught(name):
    command = ["teach", "--model", STORED / f"{name}.e3dpc", "--points", STORED / "clicks.csv"]
    assert e3dpc(*command, "--out", "new.e3dpc", "--json").json["ids"]["couch"] == 64
    is_sofa = read_ply(STORED / "room.ply")["class"] == 9
    assert np.isin(labels_by("new.e3dpc", name)[is_sofa], [9, 64]).mean() > 0.6


@pytest.mark.parametrize("name", ["default", "paper-method"])
def test_later_stages_rerun_on_the_stored_encoder(name):
    before = weights(Path(name))
    result = e3dpc("run", "--workdir", name, "--set", "classifier.steps=250", "--json")
    after = weights(Path(name))
    assert "train-decoder: current" in result.err
    assert after["encoder"] == before["encoder"]
    assert after["classifier"] != before["classifier"]
    assert result.json["iou"]["floor"] > 0.7


def test_a_new_trial_starts_from_the_stored_embedding():
    command = ["few-shot", "evaluate", "--workdir", "shapes", "--repeats", 1, "--json"]
    result = e3dpc(*command, "--shots", "1,2")
    assert result.err.count(": current") == result.err.count(": started") == 2
    assert result.json["pretrained"]["miou"]["mean"] > 0.4
