"""Where networks run, and at what precision they train."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from stages.runtime import torchrun
from stages.runtime.cpus import granted_cpus
from stages.runtime.errors import InputError
from stages.runtime.threads import in_pieces


def pick_device(name: str) -> torch.device:
    """Pick the device, and limit torch to the granted CPUs."""
    torch.set_num_threads(min(torch.get_num_threads(), granted_cpus()))
    return find_device(name)


def find_device(name: str) -> torch.device:
    """Return the device that a `--device` value names."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise InputError(f"Unknown device '{name}'. Choose from: auto, cpu, cuda, cuda:N.")
    if ":" in name and torchrun.world_size() > 1:
        raise InputError("Under torchrun, each process takes its own GPU. Use --device cuda.")
    device = torch.device(f"cuda:{torchrun.local_rank()}" if name == "cuda" else name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"torch finds no device '{device}' on this machine. Use --device cpu.")
    return device


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Return an array as a tensor on the device.

    From pinned memory, the copy runs while the CPU goes on.
    """
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    # A torch too old to list the CPU's instructions trains in float32.
    listed = hasattr(torch.cpu, "get_capabilities")
    return listed and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device) -> torch.autocast:
    """Return an autocast to bfloat16 where the hardware has it. Emulated, it would be slower."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Keep this thread's torch operations to that many CPUs, while other threads use the rest."""
    if (before := torch.get_num_threads()) != count:
        torch.set_num_threads(count)
    try:
        yield
    finally:
        if before != count:
            torch.set_num_threads(before)


def by_rows(work: Callable[[slice], torch.Tensor], like: torch.Tensor, size: int) -> torch.Tensor:
    """Return `work` of as many rows as `like` has.

    Outside training, CPUs share them in pieces of that size, whose steps then stay in the cache.
    """
    if torch.is_grad_enabled() or not like.is_cpu or len(like) <= size:
        return work(slice(None))
    with torch_threads(1):
        first = work(slice(size))
        # NumPy asks for huge pages, which spares most page faults.
        result = torch.from_numpy(np.empty((len(like), *first.shape[1:]), first.numpy().dtype))

        def fill(rows: slice) -> None:
            with torch.no_grad(), torch_threads(1):
                result[rows] = work(rows) if rows.start else first

        in_pieces(fill, len(like), size)
    return result
