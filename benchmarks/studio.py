"""How soon the studio has new labels after a click, against `teach` and then `predict`.

It starts the real command, and makes random clicks on four classes through the page's requests. A
click is timed until all the labels have arrived. The two commands then get the same clicks.

Usage: python benchmarks/studio.py CLOUD [MODEL]
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

import numpy as np
from measure import e3dpc, print_table

CLICKS, CLASSES = 20, 4


def main(folder: Path, cloud: str, model: str | None = None) -> None:
    flags = ["--model", model] if model else []
    command = [sys.executable, "-m", "e3dpc_cli", "studio", cloud, "--out", folder, *flags]
    started, rng, times = time.perf_counter(), np.random.default_rng(0), []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as studio:
        home, query = studio.stdout.readline().strip().split("?")

        def ask(path: str, edit: dict | None = None) -> bytes:
            with urlopen(f"{home}{path}?{query}", edit and json.dumps(edit).encode()) as answer:
                return answer.read()

        try:
            cells = json.loads(re.search(r'"cells": (\[.*?\])', ask("").decode())[1])
            for cell in range(len(cells)):
                ask(f"points/0/{cell}/0")
            shown = time.perf_counter() - started
            while not json.loads(ask("state"))["isReady"]:
                time.sleep(0.1)
            ready = time.perf_counter() - started
            for number in range(CLICKS):
                cell, before = int(rng.integers(len(cells))), time.perf_counter()
                point = [cell, int(rng.integers(cells[cell]))]
                ask("click", {"points": [point], "name": f"class {number % CLASSES}"})
                ask("labels/0")
                times.append(time.perf_counter() - before)
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{studio.pid}/status").read_text())[1]
        finally:
            studio.kill()
    taught = folder / "taught.e3dpc"
    both = e3dpc("teach", "--points", folder / "clicks.csv", "--out", taught, *flags).seconds
    both += e3dpc("predict", cloud, "--model", taught, "--out", folder / "labelled").seconds
    row = {
        "Points": f"{sum(cells):,}",
        "Shown": f"{shown:.1f} s",
        "Ready": f"{ready:.1f} s",
        "A click": f"{np.median(times):.2f} s",
        "The slowest": f"{max(times):.2f} s",
        "`teach` and `predict`": f"{both / np.median(times):.0f}× ({both:.1f} s)",
        "Peak memory": f"{int(peak) / 2**20:.1f} GiB",
    }
    print_table(list(row), [list(row.values())])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
