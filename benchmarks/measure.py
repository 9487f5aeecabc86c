"""What the benchmarks share. Peak memory is read from /proc, so they need Linux."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stages.clouds.cloud import Cloud
from stages.config.layers import read_table
from stages.datasets.rooms import furnished_room

# ru_maxrss would also count the process that started the command.
COMMAND = """
import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
from e3dpc_cli.main import main
main()
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    gibibytes: float
    """The peak of the resident memory, without that of any worker process."""
    out: str


def e3dpc(*arguments: object) -> Run:
    """Run the whole command in a process of its own."""
    started = time.perf_counter()
    command = [sys.executable, "-c", COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds, peaks = time.perf_counter() - started, re.findall(r"VmHWM:\s*(\d+)", done.stderr)
    if done.returncode:
        sys.exit(done.stderr.partition("Name:\t")[0])
    return Run(seconds, int(peaks[-1]) / 2**20, done.stdout)


def room(seed: int, density: float, size: tuple[float, float] | None = None) -> Cloud:
    ids = {entry.name: entry.ids[0] for entry in read_table("demo").classes}
    xyz, color, labels = furnished_room(np.random.default_rng(seed), ids, density, size)
    return Cloud(xyz, {"color": color.astype(np.uint8)}, labels)


def disk_use(folder: Path) -> tuple[int, int]:
    """Bytes and files."""
    sizes = []
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # A running stage may have removed it.
                sizes.append(Path(parent, name).stat().st_size)
    return sum(sizes), len(sizes)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
