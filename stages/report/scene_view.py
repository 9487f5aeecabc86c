"""A scene's points, packed as `cloud_view.js` draws them."""

import base64
from typing import Any

import numpy as np

from stages.clouds.cloud import Cloud
from stages.geometry.channels import Ranges, channel_ranges, normalise
from stages.outputs.labelling import Labelling

REPORT_POINTS, VIEWER_POINTS = 100_000, 400_000
NONE = 255
"""The byte that stands for no class."""
POINT = np.dtype(
    [
        ("xyz", "<f4", (3,)),
        ("color", "u1", (3,)),
        ("intensity", "u1"),
        ("piece", "<u4"),
        ("own_class", "<u4"),
    ]
)


def packed_points(cloud: Cloud, origin: np.ndarray, ranges: Ranges) -> np.ndarray:
    """Return (N,) POINT records with their places from a (3,) origin, and their channels."""
    points = np.zeros(len(cloud), POINT)
    points["xyz"], points["own_class"] = cloud.xyz - origin, NONE
    for name in ranges.keys() & ("color", "intensity"):
        shades = (normalise(name, cloud.channels[name], *ranges[name]) + 2) / 4
        points[name] = (255 * shades).clip(0, 255).round().reshape(points[name].shape)
    return points


def packed_labels(records: np.ndarray) -> np.ndarray:
    """Return (P, 4) bytes: each PREDICTION's label, confidence and uncertainty, and a blank."""
    packed = np.zeros((len(records), 4), np.uint8)
    packed[:, 0] = records["label"] & NONE
    for column, name in enumerate(("confidence", "uncertainty"), 1):
        packed[:, column] = 255 * np.nan_to_num(records[name]).clip(0, 1) + 0.5
    return packed


def scene_view(
    name: str,
    cloud: Cloud,
    labelling: Labelling,
    truth: np.ndarray | None = None,
    limit: int = REPORT_POINTS,
) -> dict[str, Any]:
    """Return a sample of a scene for a page. It does not tell where the scene lies."""
    rows = np.random.default_rng(0).choice(len(cloud), min(len(cloud), limit), replace=False)
    rows = rows[cloud.take(rows).finite()]
    sample, records = cloud.take(rows), labelling.predictions[rows]
    ranges, records["label"] = channel_ranges(sample), labelling.labels(rows)
    origin = np.median(sample.xyz, axis=0).astype(np.float64) if len(rows) else np.zeros(3)
    points, fields = packed_points(sample, origin, ranges), list(ranges)
    points["piece"] = range(len(rows))
    if truth is not None and (truth >= 0).any():
        points["own_class"], fields = truth[rows] & NONE, [*fields, "truth"]
    arrays = {"points": points, "labels": packed_labels(records)}
    encoded = {key: base64.b64encode(array.tobytes()).decode() for key, array in arrays.items()}
    return {"name": name, "count": len(cloud), "fields": fields} | encoded
