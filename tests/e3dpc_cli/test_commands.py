import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import yaml

from stages.datasets.demo import write_demo
from tests.helpers import (
    STAGES,
    TINY,
    e3dpc,
    refused,
    room,
    spawn,
    states,
    weights,
    write_kitti,
    write_s3dis,
    write_scannet,
)
from tests.processes import Forked


def test_the_benchmark_commands_work_as_typed():
    write_s3dis(Path("data/s3dis/Stanford3dDataset_v1.2_Aligned_Version"))
    write_scannet(Path("data/scannet"))
    e3dpc("run", "--dataset", "s3dis", *TINY)

    table = e3dpc("preprocess", "--dataset", "scannet").out
    result = e3dpc("evaluate", "--split", "area1")

    assert "sofa (unseen)" in table
    assert "area1, setting names" in result.out
    assert "beam" in result.err  # It is absent, and named.
    assert Path("runs/s3dis/evaluate/area1/per_class.csv").exists()
    assert "runs/s3dis, runs/scannet" in refused("status")
    assert "NOT A HELD-OUT SCORE" in e3dpc("evaluate", "--split", "Area2").err


def test_each_stage_runs_in_its_own_process_once_the_raw_data_is_gone(small_rooms, workdir):
    data = shutil.copytree(small_rooms.parent, Path("data"))
    e3dpc("preprocess", "--dataset", data / "demo.yaml", "--workdir", "first", *TINY)
    shutil.rmtree(data)
    moved = Path("first").rename("moved")
    for stage in STAGES[1:]:
        process = Forked(stage, "--workdir", moved)
        assert process.wait() == 0, process.log
    assert weights(moved) == weights(workdir)


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["status"], ["config"]])
def test_quick_commands_do_not_import_torch(arguments, workdir, monkeypatch):
    monkeypatch.setenv("E3DPC_WORKDIR", str(workdir))
    process = spawn(*arguments, prelude="import sys; sys.modules['torch'] = None")
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert out


def test_demo_compares_the_kinds_of_knowledge():
    write_demo(Path("runs/demo/demo-data"), {"train": 2, "val": 1}, density=25)
    out = e3dpc("demo", *TINY).out
    assert "transductive" in out
    assert "20 clicks" in out
    assert set(states("runs/demo").values()) == {"done"}


def test_printed_config_can_be_given_back(workdir):
    printed = e3dpc("config", "--workdir", workdir).out
    Path("settings.yaml").write_text(printed)
    assert e3dpc("config", "--config", "settings.yaml", "--workdir", "new").out == printed
    assert yaml.safe_load(printed)["encoder"]["steps"] == 4
    assert not Path("new").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--split", "vall"], "Did you mean 'val'?"),
        (["--unseen", "soffa"], "Did you mean 'sofa'?"),
        (["--set", "encoder.stpes=3"], "Did you mean 'steps'?"),
        (["--set", "encoder.steps=many"], "encoder.steps"),
        (["--set", "encoder.steps"], "key=value"),
        (["--setting", "magic"], "'transductive'"),
        (["--preset", "quik"], "Did you mean 'quick'?"),
        (["--dataset", "s3dis"], "holds the dataset 'demo'"),
        (["--set", "table.voxel_size=1"], "edit a dataset file"),
        (["--force", "--device", "tpu"], "Unknown device"),
    ],
)
def test_a_mistake_is_named_and_not_remembered(workdir, flags, message):
    assert message in refused("evaluate", "--workdir", workdir, *flags)
    assert set(states(workdir).values()) == {"done"}


def test_without_unseen_classes_the_run_is_supervised(workdir):
    metrics = e3dpc("run", "--workdir", workdir, "--unseen", "none", "--json").json
    assert metrics["hmiou"] is None
    assert metrics["unseen_miou"] is None
    assert metrics["seen_miou"] == metrics["miou"] > 0
    page = (workdir / "evaluate/val/report.html").read_text()
    assert "<h2>Uncertainty</h2>" in page
    assert "–%" not in page


def test_unlabelled_test_splits_become_submissions():
    write_scannet(Path("data/scannet"))
    write_kitti(Path("data/semantickitti"))
    for dataset in ("scannet", "semantickitti"):
        e3dpc("run", "--dataset", dataset, *TINY)
        assert (
            e3dpc("evaluate", "--dataset", dataset, "--split", "test", "--json").json["miou"]
            is None
        )

    with ZipFile("runs/scannet/evaluate/test/submission.zip") as archive:
        assert archive.namelist() == ["scene0002_00.txt"]
        ids = np.loadtxt(archive.open("scene0002_00.txt"))
    assert len(ids) == len(room(2)[0])
    assert set(ids) <= {*range(1, 13), 14, 16, 24, 28, 33, 34, 36, 39}

    with ZipFile("runs/semantickitti/evaluate/test/submission.zip") as archive:
        *folders, name = archive.namelist()
        ids = np.frombuffer(archive.read(name), "<u4")
    assert folders == ["sequences/", "sequences/11/", "sequences/11/predictions/"]
    assert name == "sequences/11/predictions/000000.label"
    assert len(ids) == len(room(11)[0])
    assert set(ids) <= {10, 15, 18, 30, 31, 40, 50, 51, 70, 81}


def test_runs_whose_settings_are_all_damaged_are_named():
    for name in ("a", "b"):
        Path("runs", name).mkdir(parents=True)
        Path("runs", name, "settings.yaml").write_text("[")
    assert "None of runs/a, runs/b has settings that can be read" in refused("status")
