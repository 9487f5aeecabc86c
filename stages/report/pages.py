"""The pages. Each is one file that asks nothing of the network."""

import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from stages.metrics import wording
from stages.metrics.tally import Tally
from stages.model.card import ModelCard
from stages.outputs.colors import class_colors
from stages.report import figures


def report_page(
    card: ModelCard,
    metrics: dict[str, Any],
    tally: Tally,
    curves: dict[str, list[dict[str, float]]],
    scenes: list[dict[str, Any]],
) -> bytes:
    charts = {f"curve-{name}": figures.training_curve(points) for name, points in curves.items()}
    if metrics["miou"] is not None:
        charts |= {"per-class": figures.per_class(tally), "confusion": figures.confusion(tally)}
        if "confidence" in tally.fields:
            charts["confidence"] = figures.confidence_histogram(tally)
            charts["reliability"] = figures.reliability(tally)
        if "uncertainty" in tally.fields:
            charts["uncertainty"] = figures.uncertainty(tally)
    if metrics["hmiou"] is not None and "margin" in tally.fields:
        charts["eta"] = figures.eta_sweep(tally)
    return render("report.html", card, scenes, charts, metrics=metrics, curves=list(curves))


def viewer_page(card: ModelCard, scene: dict[str, Any], shape_up: list[float] | None) -> bytes:
    return render("viewer.html", card, [scene], {}, shape_up)


def is_page(path: Path) -> bool:
    """Return whether a file is one of these pages."""
    return path.is_file() and b'id="viewer-data"' in path.read_bytes()


def render(
    template: str,
    card: ModelCard,
    scenes: list[dict[str, Any]],
    charts: dict[str, Any],
    shape_up: list[float] | None = None,
    **values: Any,
) -> bytes:
    """Return a page as bytes.

    With `shape_up`, the scenes are shapes that stand in that direction.
    """
    values["charts"] = {name: json.loads(chart.to_json()) for name, chart in charts.items()}
    values["chart_template"] = figures.template() if charts else {}
    pages = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
    )
    viewer = {
        "names": card.names,
        "seenCount": card.seen_count,
        "colors": class_colors(card.names, card.seen_count).tolist(),
        "scenes": scenes,
        "shapeUp": shape_up,
    }
    page = pages.get_template(template)
    text = page.render(
        card=card, viewer=viewer, plotly=get_plotlyjs() if charts else "", wording=wording, **values
    )
    return text.encode(errors="replace")
