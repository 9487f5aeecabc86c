"""Every use of a network, on a simulated GPU and, where there is one, on a real one."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch

import e3dpc as api
from stages.encoders import pyramid_network
from stages.zero_shot import classifier
from tests.helpers import TINY, TINY_SHAPES, e3dpc, read_ply, room, sets, write_room
from tests.simulated_gpu import DeviceFault, simulated_gpu

CUDA = ["--device", "cuda"]
BRIEF = [
    *TINY,
    *sets(*(f"{n}.steps=2" for n in ("encoder", "decoder", "classifier", "calibration"))),
]
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")


@pytest.fixture(params=["simulated", pytest.param("real", marks=NO_GPU)])
def gpu(request):
    """Runs a command with `--device cuda`, and checks that it used the device."""

    def allocations():
        return torch.cuda.memory_stats().get("allocation.all.allocated", 0)

    def run(*arguments):
        with simulated_gpu() if request.param == "simulated" else nullcontext(allocations) as uses:
            before, result = uses(), e3dpc(*arguments, *CUDA)
            assert uses() > before
        return result

    return run


@pytest.fixture
def scan():
    xyz, color, ids = room(7, density=20)
    rows = np.unique(ids, return_index=True)[1]
    lines = (
        f"scan.ply,{x},{y},{z},class {i}" for (x, y, z), i in zip(xyz[rows], ids[rows], strict=True)
    )
    Path("clicks.csv").write_text("\n".join(["file,x,y,z,class", *lines]))
    return write_room(Path("scan.ply"), xyz, color)


def test_training_writes_a_model_that_a_cpu_can_use(gpu, small_rooms, scan):
    gpu("run", "--dataset", small_rooms, "--workdir", "w", "--setting", "transductive", *BRIEF)
    assert len(api.load("w", device="cpu").predict(scan).label) == len(read_ply(scan))


def test_the_papers_method_trains(gpu, workdir):
    flags = ["--preset", "paper-method", *sets("decoder.steps=2", "classifier.steps=2")]
    assert gpu("run", "--workdir", workdir, *flags, "--json").json["setting"] == "published"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["convpoint", "fkaconv", "kpconv"])
def test_the_papers_encoders_train_and_label(gpu, small_rooms, name):
    flags = sets(f"encoder={{name: {name}, bank_crops: 4, test_stride: 4, window: 4}}")
    result = gpu("run", "--dataset", small_rooms, "--workdir", "w", *BRIEF, *flags, "--json")
    assert 0 <= result.json["seen_miou"] <= 1


def test_predict_and_teach_agree_with_the_cpu(gpu, model, scan):
    teach = ["teach", "--model", model, "--points", "clicks.csv", "--out"]
    gpu(*teach, "gpu.e3dpc")
    e3dpc(*teach, "cpu.e3dpc", "--device", "cpu")
    for on_gpu, on_cpu in ((model, model), ("gpu.e3dpc", "cpu.e3dpc")):
        gpu("predict", scan, "--model", on_gpu, "--out", "gpu")
        e3dpc("predict", scan, "--model", on_cpu, "--out", "cpu", "--device", "cpu")
        same = read_ply("gpu/scan.ply")["label"] == read_ply("cpu/scan.ply")["label"]
        assert same.mean() > 0.98


def test_sight_agrees_with_the_cpu(gpu, tiny_siglip, scan):
    command = ["predict", scan, "--classes", "floor,wall", "--vision-model", tiny_siglip, "--out"]
    gpu(*command, "gpu")
    e3dpc(*command, "cpu", "--device", "cpu")
    found = [read_ply(f"{folder}/scan.ply")["confidence"] for folder in ("gpu", "cpu")]
    assert np.abs(found[0] - found[1]).mean() < 0.01


def test_shapes_are_pretrained_and_fine_tuned(gpu, small_shapes):
    e3dpc("preprocess", "--dataset", small_shapes, "--workdir", "w", *TINY_SHAPES)
    gpu("few-shot", "pretrain", "--workdir", "w")
    flags = ["--shots", 1, "--repeats", 1, "--self-train", "--json"]
    result = gpu("few-shot", "evaluate", "--workdir", "w", *flags)
    assert result.json["pretrained"]["miou"]["mean"] > 0


@pytest.mark.parametrize(
    ("owner", "name", "fault", "message"),
    [
        (pyramid_network, "to_device", lambda array, _: torch.from_numpy(array), "two devices"),
        (
            classifier,
            "by_rows",
            lambda work, *_: torch.from_numpy(work(slice(None)).numpy()),
            "NumPy cannot",
        ),
    ],
)
def test_a_planted_fault_that_a_cpu_hides_is_caught(
    monkeypatch, model, scan, owner, name, fault, message
):
    monkeypatch.setattr(owner, name, fault)
    with simulated_gpu(), pytest.raises(DeviceFault, match=message):
        api.load(model, device="cuda").predict(scan)
