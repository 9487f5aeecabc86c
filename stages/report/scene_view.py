"""A sample of one scene's points, packed for the viewer."""

import base64
import os
from pathlib import Path
from typing import Any

import numpy as np

from stages.clouds.cloud import Cloud
from stages.geometry.channels import channel_ranges
from stages.outputs.labelling import Labelling

MAX_POINTS = 60_000


def path_from_page(source: Path, page: Path) -> str | None:
    """Return the way from a page's folder to a cloud, or None where it would give the cloud's
    whole path or the user's name away to whoever is sent the page."""
    # Links stay unresolved, as they do in a browser's address.
    cloud, folder = (Path(os.path.abspath(path)) for path in (source, page.parent))  # noqa: PTH100
    home = Path(os.path.expanduser("~"))  # noqa: PTH111
    shared = next((above for above in cloud.parents if folder.is_relative_to(above)), None)
    if shared is None or shared == shared.parent:
        return None
    if cloud.is_relative_to(home) and not shared.is_relative_to(home):
        return None
    return Path(os.path.relpath(cloud, folder)).as_posix()


def scene_view(
    name: str,
    source: str | None,
    cloud: Cloud,
    labelling: Labelling,
    truth: np.ndarray | None = None,
) -> dict[str, Any]:
    """Return a scene for the viewer, with what traces a click back to its file's coordinates.

    `source` is the file's `path_from_page`.
    """
    rng = np.random.default_rng(0)
    rows = np.sort(rng.choice(len(cloud), min(len(cloud), MAX_POINTS), replace=False))
    rows = rows[cloud.take(rows).finite()]
    sample = cloud.take(rows)
    origin = sample.xyz.min(axis=0).astype(np.float64) if len(rows) else np.zeros(3)
    arrays = {
        "xyz": (sample.xyz - origin).astype("<f4"),
        "prediction": labelling.labels(rows).astype("<i2"),
        "uncertainty": labelling.predictions["uncertainty"][rows].astype("<f4"),
    }
    if truth is not None and (truth >= 0).any():
        arrays["truth"] = truth[rows].astype("<i2")
    if len(rows) and (color_range := channel_ranges(sample).get("color")):
        color = np.nan_to_num(sample.channels["color"] / color_range[1])
        arrays["color"] = (255 * color).clip(0, 255).astype(np.uint8)
    return {
        "name": name,
        "file": source,
        "points": len(cloud),
        "origin": origin.tolist(),
        "toFile": np.linalg.inv(cloud.frame.matrix).T.tolist(),
        "arrays": {key: base64.b64encode(a.tobytes()).decode() for key, a in arrays.items()},
    }
