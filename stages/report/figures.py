"""The report's charts."""

from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
import plotly.io

from stages.metrics.iou import iou_means, mean_f1
from stages.metrics.tally import BINS, ETAS, Tally

BLUE, GREY, ORANGE, GREEN = "#2f6db5", "#b4bcc6", "#e8710a", "#2e8b57"
START_NAMES = {"pretrained": "Pre-trained", "scratch": "From scratch"}
START_COLORS = {"pretrained": BLUE, "scratch": ORANGE}
BUDGET_AXES = {
    "shots": "Labelled shapes a category",
    "points": "Labelled points a shape",
    "fraction": "Share of the shapes that is labelled",
}
BIN_CENTRES = ((np.arange(BINS) + 0.5) / BINS).tolist()


def template() -> dict[str, Any]:
    return plotly.io.templates["plotly_white"].to_plotly_json()


def _figure(traces: list[Any], x: str, y: str, **layout: Any) -> go.Figure:
    # The page applies the template. Here, checking it for each chart would take most of the time.
    figure = go.Figure(traces, {"template": {}})
    figure.update_layout(
        margin={"l": 60, "r": 20, "t": 30, "b": 50},
        height=360,
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        xaxis={"title": x, "automargin": True},
        yaxis={"title": y, "automargin": True},
    )
    return figure.update_layout(**layout)


def _class_labels(tally: Tally) -> list[str]:
    # Plotly reads some HTML tags in text.
    names = [escape(name, quote=False) for name in tally.names]
    return names[: tally.seen_count] + [f"<b>{name} ★</b>" for name in names[tally.seen_count :]]


def per_class(tally: Tally) -> go.Figure:
    x = _class_labels(tally)
    traces = [go.Bar(x=x, y=100 * tally.iou, name="IoU", marker_color=BLUE)]
    if "margin" in tally.fields:
        alone = 100 * tally.sweep_iou[0]
        traces.insert(0, go.Bar(x=x, y=alone, name="IoU without calibration", marker_color=GREY))
    if "uncertainty" in tally.fields:
        marker = {"color": ORANGE, "size": 10, "symbol": "diamond"}
        y = 100 * tally.mean_uncertainty
        traces.append(go.Scatter(x=x, y=y, name="Mean uncertainty", mode="markers", marker=marker))
    return _figure(
        traces, "", "%", xaxis_type="category", yaxis_range=[0, 102], yaxis_hoverformat=".1f"
    )


def confusion(tally: Tally) -> go.Figure:
    labels = _class_labels(tally)
    shares = 100 * tally.confusion / np.maximum(tally.true_counts, 1)[:, None]
    heatmap = go.Heatmap(
        x=labels,
        y=labels,
        z=shares,
        zmin=0,
        zmax=100,
        text=[[f"{share:.0f}" if share >= 1 else "" for share in row] for row in shares],
        texttemplate="%{text}",
        colorscale="Blues",
        showscale=False,
        hovertemplate="%{z:.1f}% of %{y} taken for %{x}<extra></extra>",
    )
    return _figure(
        [heatmap],
        "Predicted",
        "True",
        height=200 + 26 * len(labels),
        xaxis={"type": "category", "showgrid": False},
        yaxis={"type": "category", "autorange": "reversed", "showgrid": False},
    )


def confidence_histogram(tally: Tally) -> go.Figure:
    wrong, right = 100 * tally.confidences / tally.confidences.sum()
    traces = [
        go.Bar(x=BIN_CENTRES, y=right, name="Right", marker_color=BLUE),
        go.Bar(x=BIN_CENTRES, y=wrong, name="Wrong", marker_color=ORANGE),
    ]
    return _figure(traces, "Confidence", "% of points", barmode="stack")


def reliability(tally: Tally) -> go.Figure:
    counts = tally.confidences.sum(axis=0)
    used = counts > 0
    traces = [
        go.Scatter(
            x=[0, 1], y=[0, 1], name="Perfect", mode="lines", line={"color": GREY, "dash": "dot"}
        ),
        go.Scatter(
            x=tally.confidence_sums[used] / counts[used],
            y=tally.confidences[1, used] / counts[used],
            name="This model",
            mode="lines+markers",
            line_color=BLUE,
        ),
    ]
    return _figure(traces, "Confidence", "Accuracy")


def uncertainty(tally: Tally) -> go.Figure:
    kinds = zip(("Seen points", "Unseen points"), (BLUE, ORANGE), tally.uncertainties, strict=True)
    traces = [
        go.Bar(x=BIN_CENTRES, y=100 * counts / counts.sum(), name=name, marker_color=color)
        for name, color, counts in kinds
        if counts.any()
    ]
    return _figure(traces, "Uncertainty", "% of its kind")


def eta_sweep(tally: Tally) -> go.Figure:
    def scores(iou: np.ndarray) -> list[float]:
        return [100 * (s or 0) for s in (iou_means(iou, tally.seen_count)["hmiou"], mean_f1(iou))]

    fixed = np.array([scores(iou) for iou in tally.sweep_iou]).T
    dynamic = scores(tally.iou)
    traces = []
    for name, color, curve, level in zip(
        ("HmIoU", "F1"), (BLUE, GREEN), fixed, dynamic, strict=True
    ):
        traces.append(
            go.Scatter(x=ETAS, y=curve, name=name, mode="lines+markers", line_color=color)
        )
        dashed = {"color": color, "dash": "dash"}
        traces.append(
            go.Scatter(
                x=[0, 1], y=[level] * 2, name=f"{name}, this model", mode="lines", line=dashed
            )
        )
    return _figure(traces, "Fixed η", "%", yaxis_rangemode="tozero")


def training_curve(points: list[dict[str, float]]) -> go.Figure:
    steps = [point["step"] for point in points]
    terms = [term for term in points[0] if term != "step"]
    traces = [
        go.Scatter(x=steps, y=[p[term] for p in points], name=term, mode="lines") for term in terms
    ]
    return _figure(traces, "Step", "Loss", height=280, showlegend=True, yaxis_rangemode="tozero")


def _spreads(spreads: list[dict[str, float]]) -> dict[str, Any]:
    deviations = {"array": [100 * spread["std"] for spread in spreads], "thickness": 1}
    return {"y": [100 * spread["mean"] for spread in spreads], "error_y": deviations}


def budget_curve(curve: list[dict[str, Any]]) -> go.Figure:
    (protocol,) = BUDGET_AXES.keys() & curve[0].keys()
    amounts = [entry[protocol] for entry in curve]
    traces = [
        go.Scatter(
            x=amounts,
            **_spreads([entry[start]["miou"] for entry in curve]),
            name=name,
            mode="lines+markers",
            line_color=START_COLORS[start],
        )
        for start, name in START_NAMES.items()
    ]
    ticks = {"xaxis_type": "log", "xaxis_tickvals": amounts, "yaxis_hoverformat": ".1f"}
    return _figure(traces, BUDGET_AXES[protocol], "mIoU", **ticks)


def by_category(metrics: dict[str, Any]) -> go.Figure:
    traces = [
        go.Bar(
            x=[escape(category, quote=False) for category in metrics["shapes"]],
            **_spreads([scores["miou"] for scores in metrics[start]["categories"].values()]),
            name=name,
            marker_color=START_COLORS[start],
        )
        for start, name in START_NAMES.items()
    ]
    return _figure(traces, "", "mIoU", xaxis_type="category", yaxis_hoverformat=".1f")
