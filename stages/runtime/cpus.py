"""How many CPUs this process may use."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import joblib

T = TypeVar("T")
R = TypeVar("R")
LIMITS = ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")
_AVAILABLE = joblib.cpu_count()


def granted_cpus() -> int:
    """The least of the affinity mask, the container's quota and LIMITS."""
    stated = (os.environ.get(name, "") for name in LIMITS)
    return max(1, min([_AVAILABLE, *(int(value) for value in stated if value.isdecimal())]))


def threaded(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map` on the granted CPUs, for work that NumPy does outside Python's lock."""
    listed = list(items)
    if (threads := min(granted_cpus(), len(listed))) <= 1:
        return list(map(work, listed))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, listed))
