"""The one training loop. Every network is a module and a function that returns its losses."""

import io
import math
import time
from collections.abc import Callable, Generator
from contextlib import closing, nullcontext
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from stages.config.sections import Training
from stages.encoders.layers import Norm, untracked_statistics
from stages.runtime.cpus import granted_cpus
from stages.runtime.device import torch_threads
from stages.runtime.errors import PipelineError
from stages.runtime.progress import log, progress
from stages.runtime.randomness import seed_torch
from stages.runtime.stopping import Stopped, postponed_stop
from stages.runtime.threads import ahead, threaded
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
OWN_STATISTICS = 0.7
"""For this share of the steps, each part is normalised by itself. The network then gets used to
the running statistics, which it will have to label with."""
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
    parts: int = 1,
    is_small: bool = False,
) -> None:
    """Minimise a network's losses. `name` is the section of the settings that `options` are.

    A step may have several `parts`, each with a batch and a thread of its own. That uses CPUs far
    better than sharing each small operation does. Such a network must not use torch's randomness.
    A step that `is_small` gains nothing from a second CPU, and would wait for a busy one.
    """
    device = next(network.parameters()).device
    optimizers = make_optimizers(network, options)
    saved = folders.scratch / f"{name}.pt" if folders else None
    start, curve = _restore(saved, network, optimizers) if saved and saved.exists() else (0, [])
    threads = 1 if is_small else max(granted_cpus() // parts, 1)
    last_save = time.monotonic()
    steps = range(start, options.steps)
    network.train()
    with (
        postponed_stop() as stop,
        progress(name, options.steps, start) as advance,
        event_log(folders.logs if folders and group.is_leader else None, start) as record,
        closing(_batches(draw, seed, steps, group.rank, device, parts)) as batches,
        torch_threads(min(threads, torch.get_num_threads())),
    ):
        for step, batch in zip(steps, batches, strict=True):
            if parts > 1 and step == max(math.ceil(OWN_STATISTICS * options.steps), start):
                group.share_buffers(network)
                _freeze_statistics(network)
            terms, rate = _gradients(network, losses, batch), learning_rate(options, step)
            stacked = torch.stack(list(terms.values()))
            # All processes must see the same loss, and stop at the same step.
            *values, stopping = group.mean(torch.cat([stacked, stacked.new_tensor([stop.made])]))
            if not math.isfinite(sum(values)):
                raise PipelineError(
                    f"The {name}'s loss became NaN or infinite at step {step + 1}, so nothing was "
                    f"saved. Lower {name}.learning_rate (now {options.learning_rate:g})."
                )
            group.average([p.grad for p in network.parameters() if p.grad is not None])
            _descend(network, optimizers, rate, options.gradient_clip)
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
    draw: Draw | None, seed: int, steps: range, rank: int, device: torch.device, parts: int
) -> Generator[list[Callable[[], Any]], None, None]:
    """Yield for each step the functions that return its parts' batches.

    Each step's randomness comes from its number, so resuming needs no state but that.
    """
    is_ahead = draw is not None and device.type in LOADING_AHEAD

    def load(step: int) -> tuple[int, list[Callable[[], Any]]]:
        rng = np.random.default_rng([seed, step + 1, rank])
        torch_seed, own = int(rng.integers(2**63)), [rng, *rng.spawn(parts - 1)]
        batches = [cache(partial(draw or (lambda rng: rng), one)) for one in own]
        # Only a GPU leaves CPUs to spare. On a CPU, loading ahead costs more than it saves.
        for batch in batches if is_ahead else ():
            batch()
        return torch_seed, list(batches)

    with closing(ahead(load, steps, is_ahead * min(granted_cpus(), MOST_LOADERS))) as loaded:
        for torch_seed, batches in loaded:
            seed_torch(torch_seed)
            yield batches


def _gradients(
    network: nn.Module, losses: Losses, batches: list[Callable[[], Any]]
) -> dict[str, Tensor]:
    """Give the weights their mean gradient over the batches, and return the mean losses."""
    weights = [one for one in network.parameters() if one.requires_grad]
    threads = torch.get_num_threads()

    def of_part(part: int) -> tuple[dict[str, Tensor], tuple[Tensor | None, ...]]:
        with torch_threads(threads), untracked_statistics() if part else nullcontext():
            terms = losses(batches[part]())
            loss = torch.stack(list(terms.values())).sum() / len(batches)
            return terms, torch.autograd.grad(loss, weights, allow_unused=True)

    terms, gradients = zip(*threaded(of_part, range(len(batches))), strict=True)
    for one, *own in zip(weights, *gradients, strict=True):
        # Fused optimisers need a gradient that is laid out as its weights are.
        one.grad = None if own[0] is None else reduce(torch.add, own).contiguous()
    return {name: torch.stack([t[name].detach() for t in terms]).mean() for name in terms[0]}


def _freeze_statistics(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, Norm):
            module.eval()


def _descend(
    network: nn.Module, optimizers: list[torch.optim.Optimizer], rate: float, clip: float | None
) -> None:
    if clip:
        nn.utils.clip_grad_value_(network.parameters(), clip)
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
