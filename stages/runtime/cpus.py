"""How many CPUs this process may use."""

import os

import joblib

LIMITS = ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")
_AVAILABLE = joblib.cpu_count()


def granted_cpus() -> int:
    """Return the least of the affinity mask, the container's quota and LIMITS."""
    stated = (os.environ.get(name, "") for name in LIMITS)
    return max(1, min([_AVAILABLE, *(int(value) for value in stated if value.isdecimal())]))
