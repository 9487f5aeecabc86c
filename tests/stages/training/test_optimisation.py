import pytest
import torch

from stages.config.sections import Training
from stages.training.muon import orthogonalised
from stages.training.optimizers import learning_rate
from tests.helpers import e3dpc, weights


@pytest.mark.parametrize("shape", [(24, 64), (64, 24)])
def test_muon_keeps_the_singular_vectors_and_evens_their_values(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape) * torch.linspace(1, 9, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.allclose(
        left.T @ orthogonalised(matrix[None])[0] @ right.T, torch.eye(24), atol=0.35
    )


@pytest.mark.parametrize(
    ("schedule", "step", "rate"),
    [
        ("trapezoid", 30_000, 2),
        ("trapezoid", 97_500, 1),
        ("polynomial", 75_000, 2 * 0.5**0.9),
        ("exponential", 75_000, 0.2),
    ],
)
def test_schedules(schedule, step, rate):
    options = Training(steps=150_000, learning_rate=2, schedule=schedule)
    assert learning_rate(options, step) == pytest.approx(rate)


def test_loading_ahead_in_threads_gives_the_same_weights(workdir, monkeypatch):
    before = weights(workdir)
    monkeypatch.setattr("stages.training.loop.LOADING_AHEAD", ("cpu",))
    monkeypatch.setattr("stages.training.loop.granted_cpus", lambda: 3)
    e3dpc("train-encoder", "--workdir", workdir, "--force")
    assert weights(workdir) == before


def test_two_threads_give_the_weights_of_one(workdir, monkeypatch):
    before = weights(workdir)
    for module in ("runtime.threads", "runtime.cpus", "training.loop"):
        monkeypatch.setattr(f"stages.{module}.granted_cpus", lambda: 2)
    e3dpc("train-encoder", "--workdir", workdir, "--force")
    assert weights(workdir) == before
