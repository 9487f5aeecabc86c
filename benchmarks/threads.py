"""How `train-encoder` uses the CPUs: one thread against the default, alone and beside a process
that keeps one CPU busy. Times are the stage's own, voxelising and the bank included.

Usage: python benchmarks/threads.py WORKDIR_WITH_SCENES [STEPS]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from measure import e3dpc, print_table

from stages.artifacts.manifest import Manifest


def seconds(scenes: str, steps: str, limits: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, limits):
        flags = ["--workdir", folder, "--from", scenes, "--set", f"encoder.steps={steps}"]
        e3dpc("train-encoder", *flags, "--force")
        return Manifest.read(Path(folder, "encoder")).seconds


def row(name: str, scenes: str, steps: str) -> list[str]:
    one, default = (seconds(scenes, steps, limits) for limits in ({"OMP_NUM_THREADS": "1"}, {}))
    return [name, f"{one:.1f} s", f"{default:.1f} s", f"{one / default:.2f}×"]


def main(scenes: str, steps: str = "200") -> None:
    os.environ.pop("OMP_NUM_THREADS", None)
    rows = [row("Idle", scenes, steps)]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            rows.append(row("One other busy process", scenes, steps))
        finally:
            busy.kill()
    print_table(["The machine", "One thread", "Default", "Speed-up"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
