"""The three files of a score, which `evaluate` and `score` both write."""

import json
from pathlib import Path
from typing import Any

from stages.metrics.per_class import per_class_csv
from stages.metrics.tally import Tally
from stages.model.card import ModelCard
from stages.report.pages import report_page
from stages.storage.files import write_bytes, write_json
from stages.training.curves import Curve

METRICS_FILE, TABLE_FILE, REPORT_FILE = "metrics.json", "per_class.csv", "report.html"
VIEWED_SCENES = 4


def write_results(
    folder: Path,
    card: ModelCard,
    facts: dict[str, Any],
    tally: Tally,
    views: list[dict[str, Any]],
    curves: dict[str, Curve],
) -> None:
    """Write the metrics, a table and the report. `facts` say what was scored."""
    metrics = facts | tally.metrics()
    write_bytes(folder / REPORT_FILE, report_page(card, metrics, tally, curves, views))
    write_bytes(folder / TABLE_FILE, per_class_csv(metrics))
    write_json(folder / METRICS_FILE, metrics)


def read_metrics(folder: Path) -> dict[str, Any]:
    return json.loads((folder / METRICS_FILE).read_bytes())
