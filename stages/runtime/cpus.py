"""How many CPUs this process may use."""

import os

import joblib

LIMITS = ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")
_AVAILABLE = joblib.cpu_count()


def granted_cpus() -> int:
    """Return the least of the affinity mask, the container's quota and LIMITS."""
    stated = (os.environ.get(name, "") for name in LIMITS)
    return max(1, min([_AVAILABLE, *(int(value) for value in stated if value.isdecimal())]))


def tiles_at_once() -> int:
    """Return how many threads should label a tile each, or 0 if the caller should.

    Each takes memory, and can use a few CPUs by itself.
    """
    return min(cpus, 2 + cpus // 8) if (cpus := granted_cpus()) > 1 else 0
