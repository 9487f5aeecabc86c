"""The one training loop. Every network is a module and a function that returns its losses."""

import io
import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stages.config.sections import Training
from stages.runtime.cpus import granted_cpus
from stages.runtime.device import mixed_precision
from stages.runtime.errors import PipelineError
from stages.runtime.progress import log, progress
from stages.runtime.randomness import seed_torch
from stages.runtime.stopping import Stopped, postponed_stop
from stages.storage.files import write_bytes
from stages.training.curves import Curve, write_curve
from stages.training.event_log import event_log
from stages.training.folders import TrainingFolders
from stages.training.optimizers import learning_rate, make_optimizers
from stages.training.process_group import ALONE, ProcessGroup

Draw = Callable[[np.random.Generator], Any]
"""Makes a batch. It may run ahead in another thread, so all its randomness is the generator's."""
Losses = Callable[[Any], dict[str, Tensor]]
"""From a batch (or, without a Draw, the generator) to named terms whose sum is minimised."""

CURVE_POINTS = 100
STEPS_BETWEEN_LOGS = 20
SECONDS_BETWEEN_SAVES = 30
MOST_LOADERS = 4
LOADING_AHEAD = ("cuda",)


def train(
    network: nn.Module,
    losses: Losses,
    options: Training,
    seed: int,
    name: str,
    folders: TrainingFolders | None,
    draw: Draw | None = None,
    group: ProcessGroup = ALONE,
) -> None:
    """Minimise a network's losses. `name` is the section of the settings that `options` are."""
    device = next(network.parameters()).device
    optimizers = make_optimizers(network, options)
    saved = folders.scratch / f"{name}.pt" if folders else None
    start, curve = _restore(saved, network, optimizers) if saved and saved.exists() else (0, [])
    losses, last_save = group.sharing_gradients(network, losses), time.monotonic()
    steps = range(start, options.steps)
    network.train()
    with (
        postponed_stop() as stop,
        progress(name, options.steps, start) as advance,
        event_log(folders.logs if folders and group.is_leader else None, start) as record,
        closing(_batches(draw, seed, steps, group.rank, device)) as batches,
    ):
        for step, batch in zip(steps, batches, strict=True):
            terms, rate = losses(batch), learning_rate(options, step)
            stacked = torch.stack(list(terms.values()))
            # All processes must see the same loss, and stop at the same step.
            *values, stopping = group.mean(
                torch.cat([stacked.detach(), stacked.new_tensor([stop.made])])
            )
            if not math.isfinite(sum(values)):
                raise PipelineError(
                    f"The {name}'s loss became NaN or infinite at step {step + 1}, so nothing was "
                    f"saved. Lower {name}.learning_rate (now {options.learning_rate:g})."
                )
            _descend(network, stacked.sum(), optimizers, rate, options.gradient_clip)
            point = {term: round(value, 5) for term, value in zip(terms, values, strict=True)}
            last = bool(stopping) or step + 1 == options.steps
            if step % math.ceil(options.steps / CURVE_POINTS) == 0:
                curve.append({"step": step + 1} | point)
            if step % STEPS_BETWEEN_LOGS == 0 or last:
                record(step + 1, {f"loss/{k}": v for k, v in point.items()} | {"rate": rate})
            if saved and (last or time.monotonic() - last_save > SECONDS_BETWEEN_SAVES):
                if group.is_leader:
                    _save(saved, network, optimizers, step + 1, curve)
                last_save = time.monotonic()
            if stopping:
                group.wait()  # torchrun would end the leader as soon as another process had gone.
                raise Stopped
            advance(note=f"loss {sum(values):.3f}")
    group.share_buffers(network.eval())
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise PipelineError(f"The {name}'s weights became NaN. Lower {name}.learning_rate.")
    if folders and group.is_leader:
        write_curve(folders.out, curve)


def _batches(
    draw: Draw | None, seed: int, steps: range, rank: int, device: torch.device
) -> Generator[Any, None, None]:
    """Yield the batches.

    Each step's randomness comes from its number, so resuming needs no state but that.
    """

    def load(step: int) -> tuple[int, Any]:
        rng = np.random.default_rng([seed, step + 1, rank])
        torch_seed = int(rng.integers(2**63))
        return torch_seed, draw(rng) if draw else rng

    # Only a GPU leaves CPUs to spare. On a CPU, loading ahead slows the step by more than it saves.
    ahead = draw is not None and device.type in LOADING_AHEAD
    loaded = _ahead(load, steps, min(granted_cpus(), MOST_LOADERS)) if ahead else map(load, steps)
    for torch_seed, batch in loaded:
        seed_torch(torch_seed)
        yield batch


def _ahead(load: Callable[[int], Any], steps: range, threads: int) -> Iterator[Any]:
    with ThreadPoolExecutor(threads) as pool:
        coming: deque[Future[Any]] = deque()
        for step in steps:
            coming.append(pool.submit(load, step))
            if len(coming) > threads:
                yield coming.popleft().result()
        yield from (future.result() for future in coming)


def _descend(
    network: nn.Module,
    loss: Tensor,
    optimizers: list[torch.optim.Optimizer],
    rate: float,
    clip: float | None,
) -> None:
    network.zero_grad()
    loss.backward()
    if clip:
        nn.utils.clip_grad_value_(network.parameters(), clip)
    with mixed_precision(loss.device):
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()


def _save(
    path: Path, network: nn.Module, optimizers: list[torch.optim.Optimizer], step: int, curve: Curve
) -> None:
    states = [network.state_dict(), *(optimizer.state_dict() for optimizer in optimizers)]
    # Through memory, because torch reports a full disk as an error of its own.
    packed = io.BytesIO()
    torch.save({"step": step, "curve": curve, "states": states}, packed)
    write_bytes(path, packed.getvalue())


def _restore(
    path: Path, network: nn.Module, optimizers: list[torch.optim.Optimizer]
) -> tuple[int, Curve]:
    saved = torch.load(path, map_location="cpu", weights_only=True)
    network.load_state_dict(saved["states"][0])
    for optimizer, state in zip(optimizers, saved["states"][1:], strict=True):
        optimizer.load_state_dict(state)
    log.info("Resuming from step %d", saved["step"])
    return saved["step"], saved["curve"]
