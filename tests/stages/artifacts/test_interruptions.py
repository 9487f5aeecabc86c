"""Kills, signals, full disks and rivals, in real processes."""

import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

from stages.artifacts.stage import STAGES as stage_records
from stages.zero_shot.classifier import Classifier
from tests.helpers import STAGES, TINY, e3dpc, fingerprints, refused, states
from tests.processes import Forked


def kill_until_done(*command):
    """Kill each attempt later than the last. Returns their logs."""
    logs = []
    for power in count(1):
        process = Forked(*command, at_write=(2**power, signal.SIGKILL))
        code = process.wait()
        logs.append(process.log)
        if code != -signal.SIGKILL:
            assert code == 0, process.log
            assert len(logs) > 1
            return "".join(logs)


@pytest.mark.parametrize("stage", STAGES)
def test_a_killed_stage_resumes_to_the_unbroken_result(workdir, stage):
    unbroken = fingerprints(workdir)
    shutil.rmtree(workdir / stage_records[stage].folder)
    log = kill_until_done(stage, "--workdir", workdir)
    assert fingerprints(workdir) == unbroken
    assert ("Resuming from step" in log) == stage.startswith("train")
    assert set(states(workdir).values()) == {"done"}


@pytest.mark.parametrize("command", [["pretrain"], ["evaluate", "--shots", "2", "--repeats", "1"]])
def test_a_killed_few_shot_stage_resumes_to_the_unbroken_result(shape_workdir, command):
    e3dpc("few-shot", *command, "--workdir", shape_workdir)
    unbroken = fingerprints(shape_workdir)
    shutil.rmtree(shape_workdir / stage_records[f"few-shot {command[0]}"].folder)
    assert "Resuming" in kill_until_done("few-shot", *command, "--workdir", shape_workdir)
    assert fingerprints(shape_workdir) == unbroken


def test_a_killed_predict_keeps_its_finished_files_and_leaves_no_litter(workdir, small_rooms):
    command = ["predict", small_rooms.parent / "train", "--model", workdir, "--out"]
    e3dpc(*command, "unbroken")
    assert "already done" in kill_until_done(*command, "killed")
    unbroken, killed = (
        {path.name: path.read_bytes() for path in Path(out).iterdir()}
        for out in ("unbroken", "killed")
    )
    assert killed == unbroken


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_saves_the_current_step_and_exits_with_75(workdir, number):
    unbroken = fingerprints(workdir)
    shutil.rmtree(workdir / "encoder")
    assert Forked("run", "--workdir", workdir, at_step=(1, number)).wait() == 75
    assert states(workdir)["train-encoder"] == "interrupted"
    assert "Resuming from step 2" in e3dpc("run", "--workdir", workdir).err
    assert fingerprints(workdir) == unbroken


def test_a_signal_outside_training_stops_at_once(small_rooms):
    command = ["preprocess", "--dataset", small_rooms]
    process = Forked(*command, at_write=(3, signal.SIGTERM))
    assert process.wait() == 75
    assert "The same command resumes" in process.log
    assert states("runs/demo")["preprocess"] == "interrupted"


@pytest.mark.parametrize("stage", STAGES)
def test_a_disk_that_takes_no_more_leaves_the_old_artifact(workdir, stage):
    before = fingerprints(workdir)
    process = Forked(stage, "--workdir", workdir, "--force", largest_file=3000)
    assert process.wait() == 1
    assert process.log.endswith("File too large. What was complete before is unharmed.\n")
    assert "Traceback" not in process.log
    assert set(states(workdir).values()) == {"done"}
    assert before.items() <= fingerprints(workdir).items()
    e3dpc(stage, "--workdir", workdir, "--force")
    assert set(states(workdir).values()) == {"done"}


def test_two_jobs_in_one_workdir_share_the_work(workdir, small_rooms):
    rivals = [Forked("run", "--dataset", small_rooms, *TINY) for _ in range(2)]
    assert [process.wait() for process in rivals] == [0, 0]
    assert sum(process.log.count(": started") for process in rivals) == len(STAGES)
    assert fingerprints(Path("runs/demo"))["calibration"] == fingerprints(workdir)["calibration"]


def test_a_stage_whose_input_a_rival_replaces_keeps_nothing(workdir, monkeypatch):
    def fit_after_a_rival(*arguments, fit=Classifier.fit):
        assert Forked("train-encoder", "--workdir", workdir, "--seed", "2").wait() == 0
        return fit(*arguments)

    before = fingerprints(workdir)["classifier"]
    monkeypatch.setattr(Classifier, "fit", fit_after_a_rival)
    command = ["train-classifier", "--workdir", workdir, "--set", "classifier.steps=3"]
    assert "Another process replaced" in e3dpc(*command, expect=1).err
    assert fingerprints(workdir)["classifier"] == before
    assert not (workdir / ".classifier.partial").exists()


def test_a_full_disk_ends_predict_at_once(workdir, small_rooms):
    command = ["predict", small_rooms.parent, "--model", workdir, "--out", "out"]
    process = Forked(*command, largest_file=3000)
    assert process.wait() == 1
    assert process.log.count("File too large") == 1
    assert not any(path.is_file() for path in Path("out").rglob("*"))


def test_a_stopped_training_outlives_a_mistake_and_names_its_flags(workdir):
    shutil.rmtree(workdir / "decoder")
    command = ["train-decoder", "--workdir", workdir, "--set", "decoder.steps=9"]
    assert Forked(*command, at_step=(1, signal.SIGTERM)).wait() == 75
    assert "no device" in refused(*command, "--device", "cuda:99")
    assert "started with decoder.steps=9" in refused("synthesize", "--workdir", workdir)
    assert "Resuming from step 2" in e3dpc(*command).err


def test_a_stopped_forced_run_does_not_force_its_finished_stages_again(workdir):
    command = ["run", "--workdir", workdir, "--force"]
    assert Forked(*command, at_step=(6, signal.SIGTERM)).wait() == 75
    resumed = e3dpc(*command).err
    assert "train-encoder: current" in resumed
    assert "calibrate: started" in resumed
    assert "current" not in e3dpc(*command).err


def test_scratch_that_outlived_its_artifacts_completion_is_removed(workdir):
    (workdir / ".encoder.partial/attempt/scratch").mkdir(parents=True)
    e3dpc("train-encoder", "--workdir", workdir)
    assert not (workdir / ".encoder.partial").exists()
