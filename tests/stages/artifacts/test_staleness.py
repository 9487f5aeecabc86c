import shutil
from pathlib import Path

import pytest

from tests.helpers import STAGES, TINY, e3dpc, refused, room, states, weights, write_room


@pytest.mark.parametrize(
    ("assignment", "first_stale"),
    [
        ("units=cm", "preprocess"),
        ("encoder.steps=5", "train-encoder"),
        ("seed=7", "train-encoder"),
        ("unseen=door", "train-encoder"),
        ("decoder.temperature=0.3", "train-decoder"),
        ("setting=published", "train-decoder"),
        ("synthesis.per_class=7", "synthesize"),
        ("setting=transductive", "synthesize"),
        ("classifier.steps=7", "train-classifier"),
        ("calibration.unseen_prior=0.5", "calibrate"),
        ("setting=names", "calibrate"),
        ("inference.tile_voxels=5000", "evaluate"),
    ],
)
def test_a_setting_makes_stale_its_stage_and_those_after_it(workdir, assignment, first_stale):
    first = STAGES.index(first_stale)
    expected = {stage: "done" if n < first else "stale" for n, stage in enumerate(STAGES)}
    assert states(workdir, "--set", assignment) == expected


def test_editing_the_dataset_file_or_a_scan_redoes_only_what_it_must(small_rooms):
    data = shutil.copytree(small_rooms.parent, Path("data"))
    file = data / "demo.yaml"
    e3dpc("run", "--dataset", file, "--workdir", "w", *TINY)

    file.write_text(file.read_text().replace("[0.7, 2.8]", "[0.5, 2.8]"))
    assert [stage for stage, state in states("w").items() if state != "done"] == STAGES[-2:]

    e3dpc("run", "--workdir", "w")
    file.write_text(file.read_text().replace("ids: [9]", "ids: [9, 99]"))
    assert "evaluate: started" in e3dpc("run", "--workdir", "w").err

    (data / "val/room_01.ply").touch()
    assert states("w")["preprocess"] == "stale"
    assert "train-encoder: current" in e3dpc("run", "--workdir", "w").err

    write_room(data / "train/room_09.ply", *room(9))
    e3dpc("preprocess", "--workdir", "w")
    assert states("w")["train-encoder"] == "stale"


def test_a_current_stage_is_skipped_unless_forced(workdir):
    assert "started" not in e3dpc("run", "--workdir", workdir).err
    assert "started" in e3dpc("train-decoder", "--workdir", workdir, "--force").err
    assert set(states(workdir).values()) == {"done"}


def test_a_stale_or_missing_input_is_refused_with_the_command_that_rebuilds_it(workdir):
    e3dpc("train-decoder", "--workdir", workdir, "--set", "decoder.steps=6")
    assert f"`e3dpc synthesize --workdir {workdir}`" in refused("calibrate", "--workdir", workdir)
    shutil.rmtree(workdir / "encoder")
    assert f"`e3dpc train-encoder --workdir {workdir}`" in refused("evaluate", "--workdir", workdir)


@pytest.mark.parametrize(
    "name",
    [
        "scenes/val/room_01.zarr.zip",
        "encoder/bank.zarr.zip",
        "decoder/manifest.json",
        "classifier/checkpoint.safetensors",
    ],
)
def test_a_damaged_artifact_is_named_and_run_mends_it(workdir, name):
    before = weights(workdir)
    damaged = bytearray((workdir / name).read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    (workdir / name).write_bytes(damaged)
    message = refused("evaluate", "--workdir", workdir)
    assert "damaged" in message
    assert name in message
    e3dpc("run", "--workdir", workdir)
    assert weights(workdir) == before


def test_from_borrows_what_matches_and_writes_nothing_there(workdir):
    def listing():
        return {path: path.stat().st_mtime_ns for path in workdir.rglob("*")}

    before = listing()
    e3dpc("run", "--workdir", "second", "--from", workdir, "--set", "classifier.steps=9")
    e3dpc("run", "--workdir", "third", "--from", "second", "--setting", "names")
    assert set(weights(Path("second"))) == {"classifier", "calibration"}
    assert set(weights(Path("third"))) == {"calibration"}
    assert set(states("third").values()) == {"done"}
    assert "only reads" in refused("run", "--workdir", workdir, "--from", workdir, "--seed", 2)
    assert listing() == before
