"""`per_class.csv`."""

import csv
import io
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@")


def as_spreadsheet_text(text: str) -> str:
    """Return a name guarded by an apostrophe, if a spreadsheet would run it as a formula."""
    return f"'{text}" if text.lstrip("'").startswith(FORMULA_STARTS) else text


def per_class_csv(metrics: dict[str, Any]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        [
            "class",
            "unseen",
            "points",
            "iou",
            "uncalibrated_iou",
            "mean_uncertainty",
            "precision",
            "recall",
        ]
    )
    columns = (
        metrics["points"],
        metrics["iou"],
        metrics["uncalibrated"]["iou"],
        metrics["mean_uncertainty"],
        metrics["precision"],
        metrics["recall"],
    )
    for name in metrics["iou"]:
        unseen = str(name in metrics["unseen_classes"]).lower()
        writer.writerow([as_spreadsheet_text(name), unseen, *(column[name] for column in columns)])
    return text.getvalue().encode()
