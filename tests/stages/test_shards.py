import shutil
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stages.artifacts.locks import locked
from stages.model.scene_model import SceneModel
from stages.runtime.shard import Shard
from tests.helpers import e3dpc, fingerprints, refused, states
from tests.processes import Forked


@given(st.integers(0, 50), st.integers(1, 60))
def test_shards_cover_the_items_once_and_evenly(items, count):
    shares = [Shard(index, count).of(range(items)) for index in range(count)]
    assert [item for share in shares for item in share] == list(range(items))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@pytest.mark.parametrize("text", ["2/2", "1", "-1/4", "a/b", ""])
def test_a_wrong_shard_is_refused(workdir, text):
    assert "from 0 to N-1" in refused("evaluate", "--workdir", workdir, "--shard", text)


def run_shards(*command, count):
    shards = [Forked(*command, "--shard", f"{index}/{count}") for index in range(count)]
    assert [shard.wait() for shard in shards] == [0] * count, [shard.log for shard in shards]


def test_sharded_preprocessing_is_merged_without_reading_again(workdir, small_rooms, monkeypatch):
    run_shards("preprocess", "--dataset", small_rooms, count=5)
    assert states("runs/demo")["preprocess"] == "interrupted"
    monkeypatch.delattr("stages.preprocess._read")
    e3dpc("preprocess", "--workdir", "runs/demo")
    assert fingerprints(Path("runs/demo"))["scenes"] == fingerprints(workdir)["scenes"]


def test_sharded_evaluation_equals_the_unsharded(workdir, monkeypatch):
    command = ["evaluate", "--workdir", workdir, "--split", "train"]
    e3dpc(*command)
    unsharded = fingerprints(workdir)
    shutil.rmtree(workdir / "evaluate/train")
    run_shards(*command, count=2)
    monkeypatch.setattr(SceneModel, "predict", None)
    e3dpc(*command)
    assert fingerprints(workdir) == unsharded


def test_the_final_call_does_what_a_lost_shard_left(workdir):
    command = ["evaluate", "--workdir", workdir, "--split", "train", "--json"]
    unsharded = e3dpc(*command).json
    shutil.rmtree(workdir / "evaluate/train")
    e3dpc(*command, "--shard", "1/2")
    assert e3dpc(*command).json == unsharded


def test_sharded_prediction_equals_the_unsharded(workdir, small_rooms):
    def contents():
        return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}

    # Two of the inputs have one name, which every shard must resolve alike.
    command = ["predict", small_rooms.parent, "--model", workdir, "--out", "out", "--json"]
    summary, files = e3dpc(*command).json, contents()
    shutil.rmtree("out")
    run_shards(*command, count=3)
    merged = e3dpc(*command)
    assert merged.err.count("already done") == len(files) == 4
    assert (merged.json, contents()) == (summary, files)


def test_a_shards_output_is_not_kept_under_other_options(workdir, small_rooms):
    command = ["predict", small_rooms.parent / "val", "--model", workdir, "--out", "out", "--json"]
    e3dpc(*command, "--shard", "0/1")
    assert e3dpc(*command, "--min-confidence", "1").json["outputs"][0]["unlabelled"] > 0


def test_the_final_call_waits_for_a_running_shard(workdir):
    with locked(workdir / "evaluate/train", Shard(1, 2)):
        final = Forked("evaluate", "--workdir", workdir, "--split", "train")
        for _ in range(3000):
            if final.log:
                break
            time.sleep(0.02)
        assert final.log.startswith("Waiting")
    assert final.wait() == 0
