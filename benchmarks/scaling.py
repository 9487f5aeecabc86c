"""Each stage's time, peak memory and disk with ten times the scenes, and the same steps.

The scenes are generated rooms laid out as SemanticKITTI scans, or links to the labelled scans
under a folder that you give. Half are trained on and half evaluated. Flags go to `preprocess`.

Usage: python benchmarks/scaling.py [SEMANTICKITTI_DIR [FLAGS...]]
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import numpy as np
from measure import Run, disk_use, e3dpc, print_table, room

from stages.artifacts.stage import SCENE_STAGES, STAGES

SCENES = (8, 80)
"""In each of the two splits."""
SEQUENCES = ("00", "08")
RAW_IDS = np.array([0, 40, 48, 50, 51, 10, 30, 70, 80, 18, 81], "u4")


def generated_scans(folder: Path) -> list[Path]:
    scans = [folder / f"velodyne/{number}.bin" for number in range(SCENES[0])]
    for name in ("velodyne", "labels"):
        (folder / name).mkdir(parents=True)
    for number, scan in enumerate(scans):
        cloud = room(number, density=500)
        intensity = cloud.channels["color"][:, 0] / 255
        np.column_stack([cloud.xyz, intensity]).astype("f4").tofile(scan)
        RAW_IDS[cloud.ids].tofile(labels_of(scan))
    return scans


def labels_of(scan: Path) -> Path:
    return scan.parents[1] / "labels" / f"{scan.stem}.label"


def watched(stage: str, workdir: Path, flags: list[object]) -> tuple[Run, int]:
    """With the most bytes seen in the unfinished artifact's scratch."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(e3dpc, stage, "--workdir", workdir, *flags)
        while not wait([running], 0.2).done:
            with suppress(FileNotFoundError):  # The stage has just removed it.
                folders = (*workdir.glob(".*/*/scratch"), *workdir.glob("evaluate/.*/*/scratch"))
                peak = max([peak, *(disk_use(folder)[0] for folder in folders)])
    return running.result(), peak


def run_stages(
    folder: Path, scans: list[Path], count: int, flags: tuple[str, ...]
) -> dict[str, tuple[Run, int, int, int]]:
    for sequence in SEQUENCES:
        for number, scan in zip(range(count), cycle(scans)):
            link = folder / f"data/sequences/{sequence}/velodyne/{number:06}.bin"
            for path, target in ((link, scan), (labels_of(link), labels_of(scan))):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(target.resolve())
    first = ["--dataset", "semantickitti", "--source", folder / "data", "--preset", "quick", *flags]
    results = {}
    for stage in SCENE_STAGES:
        run, scratch = watched(stage, folder / "run", first)
        results[stage] = run, scratch, *disk_use(folder / "run" / STAGES[stage].folder)
    return results


def main(folder: Path, source: str | None = None, *flags: str) -> None:
    if source:
        scans = [s for s in sorted(Path(source).rglob("velodyne/*.bin")) if labels_of(s).exists()]
        # The same scans in both runs, so that only their number differs.
        scans = scans[:: max(len(scans) // SCENES[0], 1)][: SCENES[0]]
    else:
        scans = generated_scans(folder / "generated")
    few, many = (run_stages(folder / str(count), scans, count, flags) for count in SCENES)
    rows = []
    for stage, (small, _, small_bytes, small_files) in few.items():
        large, scratch, large_bytes, large_files = many[stage]
        rows.append(
            [
                f"`{stage}`",
                f"{large.seconds / small.seconds:.1f}× ({large.seconds:.1f} s)",
                f"{large.gibibytes / small.gibibytes:.2f}× ({large.gibibytes:.2f} GiB)",
                f"{large_bytes / small_bytes:.1f}× ({large_bytes / 1e6:.1f} MB)",
                f"{small_files} → {large_files}",
                f"{scratch / 1e6:.0f} MB",
            ]
        )
    title = f"{SCENES[0]} → {SCENES[1]} scenes a split"
    print_table([title, "Time", "Peak memory", "Disk", "Files", "Scratch"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
