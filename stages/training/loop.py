"""The one training loop. Every network is a module and a function that returns its losses."""

import json
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from stages.artifacts.files import replacing, write_bytes
from stages.artifacts.graph import FOLDERS
from stages.artifacts.job import Job
from stages.artifacts.workdir import Workdir
from stages.config.settings import Training
from stages.runtime.device import mixed_precision
from stages.runtime.errors import PipelineError
from stages.runtime.progress import log, progress
from stages.training.muon import Muon

Losses = Callable[[np.random.Generator], dict[str, Tensor]]
"""Draws a batch with the generator, and returns named, weighted terms whose sum is minimised."""

CURVE_FILE = "training.jsonl"
CURVE_POINTS = 100
SECONDS_BETWEEN_SAVES = 30
WARM_UP, DECAY = 0.05, 0.7
TENFOLD_DECAY_STEPS = 75_000
MUON_MIN_WIDTH = 24


def seeded(seed: int, *stream: int) -> np.random.Generator:
    """Seed torch, and return a generator. Each step reseeds, so resuming needs no saved state."""
    rng = np.random.default_rng([seed, *stream])
    torch.manual_seed(int(rng.integers(2**63)))
    return rng


def train(
    network: nn.Module, losses: Losses, options: Training, seed: int, name: str, job: Job | None
) -> None:
    """`name` is the settings section. With a job, training resumes and leaves its curve."""
    device = next(network.parameters()).device
    optimizers = _optimizers(network, options)
    saved = job.scratch / f"{name}.pt" if job else None
    start, curve = _restore(saved, network, optimizers) if saved and saved.exists() else (0, [])
    last_save = time.monotonic()
    network.train()
    with progress(name, options.steps, start) as advance:
        for step in range(start, options.steps):
            terms = losses(seeded(seed, step + 1))
            total = torch.stack(list(terms.values())).sum()
            if not math.isfinite(value := total.item()):
                raise PipelineError(
                    f"The {name}'s loss became NaN or infinite at step {step + 1}, so nothing was "
                    f"saved. Lower {name}.learning_rate (now {options.learning_rate:g})."
                )
            network.zero_grad()
            total.backward()
            if options.gradient_clip:
                nn.utils.clip_grad_value_(network.parameters(), options.gradient_clip)
            with mixed_precision(device):
                for optimizer in optimizers:
                    optimizer.param_groups[0]["lr"] = learning_rate(options, step)
                    optimizer.step()

            if step % math.ceil(options.steps / CURVE_POINTS) == 0:
                point = {term: round(loss.item(), 5) for term, loss in terms.items()}
                curve.append(json.dumps({"step": step + 1} | point))
            if saved and time.monotonic() - last_save > SECONDS_BETWEEN_SAVES:
                _save(saved, network, optimizers, step + 1, curve)
                last_save = time.monotonic()
            advance(note=f"loss {value:.3f}")
    network.eval()
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise PipelineError(f"The {name}'s weights became NaN. Lower {name}.learning_rate.")
    if job:
        write_bytes(job.out / CURVE_FILE, "".join(f"{line}\n" for line in curve).encode())


def learning_rate(options: Training, step: int) -> float:
    done = step / options.steps
    factor = {
        "trapezoid": min((step + 1) / options.steps / WARM_UP, (1 - done) / DECAY, 1),
        "constant": 1,
        "polynomial": (1 - done) ** 0.9,
        "exponential": 0.1 ** (step / TENFOLD_DECAY_STEPS),
    }
    return options.learning_rate * factor[options.schedule]


def read_curves(workdir: Workdir) -> dict[str, list[dict[str, float]]]:
    """The loss terms of each network that was trained, by its artifact's name."""
    stages = ("train-encoder", "train-decoder", "train-classifier", "calibrate")
    paths = {FOLDERS[stage]: workdir.require(stage) / CURVE_FILE for stage in stages}
    return {
        name: [json.loads(line) for line in path.read_text().splitlines()]
        for name, path in paths.items()
        if path.exists()
    }


def _optimizers(network: nn.Module, options: Training) -> list[torch.optim.Optimizer]:
    rate, decay = options.learning_rate, options.weight_decay
    if options.optimizer == "sgd":
        return [
            torch.optim.SGD(
                network.parameters(), rate, momentum=options.momentum, weight_decay=decay
            )
        ]
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for weights in network.parameters():
        wide = weights.ndim == 2 and min(weights.shape) >= MUON_MIN_WIDTH
        (matrices if wide and options.optimizer == "muon" else others).append(weights)
    adam = torch.optim.AdamW(others, rate, weight_decay=decay, fused=True)
    return [adam, Muon(matrices, rate, decay)] if matrices else [adam]


def _save(
    path: Path,
    network: nn.Module,
    optimizers: list[torch.optim.Optimizer],
    step: int,
    curve: list[str],
) -> None:
    states = [network.state_dict(), *(optimizer.state_dict() for optimizer in optimizers)]
    with replacing(path) as temporary, temporary.open("wb") as file:
        torch.save({"step": step, "curve": curve, "states": states}, file)


def _restore(
    path: Path, network: nn.Module, optimizers: list[torch.optim.Optimizer]
) -> tuple[int, list[str]]:
    saved = torch.load(path, map_location="cpu", weights_only=True)
    network.load_state_dict(saved["states"][0])
    for optimizer, state in zip(optimizers, saved["states"][1:], strict=True):
        optimizer.load_state_dict(state)
    log.info("Resuming from step %d", saved["step"])
    return saved["step"], saved["curve"]
