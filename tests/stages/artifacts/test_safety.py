import json
from pathlib import Path

import pytest
import zarr
from filelock import FileLock

from tests.helpers import e3dpc, refused, spawn, states


@pytest.mark.parametrize(
    ("stage", "section"), [("train-encoder", "encoder"), ("train-classifier", "classifier")]
)
def test_a_nan_loss_stops_training_and_keeps_the_old_artifact(workdir, stage, section):
    rate = f"{section}.learning_rate"
    message = e3dpc(stage, "--workdir", workdir, "--set", f"{rate}=1e30", expect=1).err
    assert "NaN" in message
    assert rate in message
    assert set(states(workdir).values()) == {"done"}


def test_a_kill_between_the_two_renames_loses_nothing(workdir):
    (workdir / "encoder").rename(workdir / ".encoder.old")
    assert "started" not in e3dpc("run", "--workdir", workdir).err


def test_a_second_process_waits_and_then_finds_the_work_done(workdir):
    (workdir / "scenes").rename("aside")
    with FileLock(workdir / ".scenes.lock"):
        process = spawn("preprocess", "--workdir", workdir)
        assert "Waiting" in process.stderr.readline()
        Path("aside").rename(workdir / "scenes")
    assert "current" in process.communicate()[1]
    assert process.returncode == 0


def test_a_users_own_folder_is_never_replaced(small_rooms):
    Path("mine/scenes").mkdir(parents=True)
    Path("mine/scenes/precious.txt").write_text("keep")
    assert "not written by e3dpc" in refused(
        "preprocess", "--dataset", small_rooms, "--workdir", "mine"
    )
    assert Path("mine/scenes/precious.txt").exists()


def test_a_newer_format_is_refused(workdir):
    path = workdir / "encoder/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    assert "Upgrade" in refused("run", "--workdir", workdir)


def test_the_bank_is_plain_zarr_and_leads_back_to_its_points(workdir):
    def group(name):
        return zarr.open_group(zarr.storage.ZipStore(workdir / name), mode="r")

    bank, scene = group("encoder/bank.zarr.zip"), group("scenes/train/room_02.zarr.zip")
    here = bank["scene"][:] == 1
    # A voxel's label is its majority, and its point is any one of them.
    assert (scene["ids"][:][bank["point"][:][here]] == bank["labels"][:][here] + 1).mean() > 0.7
    assert bank.metadata.zarr_format == 3
