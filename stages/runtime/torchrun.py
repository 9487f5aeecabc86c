"""This process's place among those that torchrun started."""

import os


def _stated(name: str, alone: int) -> int:
    # Other launchers set these names too, for jobs that know nothing of each other.
    return int(os.environ[name]) if "TORCHELASTIC_RUN_ID" in os.environ else alone


def rank() -> int:
    return _stated("RANK", 0)


def local_rank() -> int:
    return _stated("LOCAL_RANK", 0)


def world_size() -> int:
    return _stated("WORLD_SIZE", 1)
