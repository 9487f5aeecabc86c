"""Seeding torch, and leaving a Python caller's random state as it was."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def seeded(seed: int) -> np.random.Generator:
    """Seed torch, and return a NumPy generator from the same seed."""
    rng = np.random.default_rng([seed])
    seed_torch(int(rng.integers(2**63)))
    return rng


def seed_torch(seed: int) -> None:
    """Seed the CPU and the GPUs in use. `torch.manual_seed` would also reach idle GPUs, whose
    state `own_random_state` cannot save without starting them."""
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)


@contextmanager
def own_random_state() -> Iterator[None]:
    """Restore torch's random state after the block. NumPy's global state is never used."""
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices=gpus):
        yield
