"""A network's losses as a short curve, which its artifact keeps and the report draws."""

import json
from pathlib import Path

from stages.storage.files import write_bytes

CURVE_FILE = "training.jsonl"

Curve = list[dict[str, float]]


def write_curve(folder: Path, curve: Curve) -> None:
    write_bytes(folder / CURVE_FILE, "".join(f"{json.dumps(p)}\n" for p in curve).encode())


def read_curve(folder: Path) -> Curve:
    """Return the curve in an artifact's folder, which is empty if no network was trained."""
    path = folder / CURVE_FILE
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
