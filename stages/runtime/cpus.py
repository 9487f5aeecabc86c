"""How many CPUs this process may use."""

import os


def granted_cpus() -> int:
    """The affinity mask, which is how schedulers grant CPUs, capped by OMP_NUM_THREADS."""
    if hasattr(os, "sched_getaffinity"):
        available = len(os.sched_getaffinity(0))
    else:
        available = os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(available, int(limit))) if limit.isdigit() else available
