import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from stages.artifacts.scenes import training_split
from stages.artifacts.workdir import Workdir
from stages.storage.checkpoint import Checkpoint
from stages.training import plan
from tests.helpers import DEMO_IDS, TINY, e3dpc, refused, room, sets, states, write_room

SHORT = sets(
    "encoder={steps: 12, points_per_step: 2048, learning_rate: 0.001, bank_per_class: 200}"
)
SHORT += sets("decoder={steps: 5, points_per_class: 32}", "classifier.steps=60")
NAMES = ["wall", "floor", "ceiling", "table", "chair", "sofa"]


def survey(labelled_share, unseen=()):
    """A dataset that drops some of the model's classes, reorders others, and labels sofas."""
    for seed, split in ((50, "train"), (51, "val")):
        xyz, color, ids = room(seed, density=100)
        if split == "train":
            ids = np.where(np.random.default_rng(0).random(len(ids)) < labelled_share, ids, 0)
        write_room(Path(f"new/{split}/room.ply"), xyz, color, ids)
    classes = [{"name": n, "ids": [DEMO_IDS[n]], "unseen": n in unseen} for n in NAMES]
    splits = {split: [split] for split in ("train", "val")}
    Path("new/new.yaml").write_text(
        yaml.dump({"label_field": "class", "classes": classes, "splits": splits})
    )
    return ["--dataset", "new/new.yaml", "--workdir", "w"]


def test_training_starts_from_the_models_weights_and_follows_its_file(model):
    command = ["train-encoder", *survey(1), "--init", shutil.copy(model, "m.e3dpc"), *SHORT]
    e3dpc("preprocess", *command[1:])
    e3dpc(*command, *sets("encoder={steps: 1, learning_rate: 1.0e-9}"))
    old, new = Checkpoint.load(model), Checkpoint.load(Path("w/encoder/checkpoint.safetensors"))
    before, names = old.under("encoder"), old.facts["card"]["names"]
    assert new.tensors["encoder.output.0.weight"].allclose(
        before["encoder.output.0.weight"], atol=1e-6
    )
    for label, name in enumerate(NAMES[:5]):
        assert new.tensors["head.weight"][label].allclose(
            before["head.weight"][names.index(name)], atol=1e-6
        )
    Path("m.e3dpc").touch()
    assert states("w")["train-encoder"] == "stale"


def test_a_model_can_gain_a_channel_and_starts_as_it_was(small_rooms):
    plain = ["--dataset", small_rooms, *TINY, *sets("encoder.voxel_size=0.2")]
    e3dpc("run", *plain, "--workdir", "grey", *sets("encoder.channels=[]"))
    slowly = sets("encoder={steps: 1, learning_rate: 1.0e-9}")
    e3dpc("run", *plain, "--workdir", "w", "--init", "grey", *slowly)
    paths = (Path(name, "encoder/checkpoint.safetensors") for name in ("grey", "w"))
    old, new = (Checkpoint.load(path).tensors["encoder.stem.0.0.weight"] for path in paths)
    assert new.allclose(torch.cat([old[:, :11], torch.zeros(24, 4), old[:, 11:]], 1), atol=1e-6)


def test_one_label_in_fifty_teaches_a_new_class(model):
    flags = [*survey(0.02), "--init", shutil.copy(model, "m.e3dpc"), *SHORT]
    e3dpc("preprocess", *flags)
    e3dpc("train-encoder", *flags)
    Path("m.e3dpc").unlink()
    result = e3dpc("run", *flags, "--json").json
    assert result["setting"] == "transductive"
    assert min(result["iou"][name] for name in ("wall", "floor", "sofa")) > 0.5
    assert "--setting transductive" in refused("run", *flags, "--setting", "names")


def test_what_cannot_continue_is_refused(model):
    assert "labels of 'table'" in refused("run", *survey(1, ["table"]), "--init", model)
    flags = [*survey(1), "--init", model]
    assert "encoder.feature_size" in refused("run", *flags, *sets("encoder.feature_size=8"))
    assert "nowhere" in refused("run", *survey(1), "--init", "nowhere")


@pytest.mark.parametrize(("small", "steps"), [(1, 1500), (1 / 4, 3000), (1e-6, 30_000)])
def test_the_steps_follow_the_amount_of_data(_small_run, monkeypatch, small, steps):
    split = training_split(Workdir(_small_run))
    options = split.settings.encoder.model_copy(update={"steps": None})
    size = plan.TrainingPlan.of(split, options).spec.voxel_size
    voxels = sum(len(np.unique(s.cloud.xyz // size, axis=0)) for s in split.seen_scenes(range(3)))
    monkeypatch.setattr(plan, "SMALL_DATASET", small * voxels)
    assert plan.TrainingPlan.of(split, options).steps == pytest.approx(steps, rel=0.01)
