"""The few-shot report: the curve, pictures of segmented shapes, and the viewer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from stages.clouds.cloud import Cloud
from stages.clouds.frame import Frame
from stages.metrics.part_iou import part_ious
from stages.model.protocol import Model, ModelOptions
from stages.outputs.labelling import Labelling
from stages.report import figures
from stages.report.pages import render
from stages.report.scene_view import scene_view
from stages.shapes.parts import Parts
from stages.shapes.shape import Shape, normalised
from stages.training.curves import Curve

PART_COLORS = (
    "#2f6db5",
    "#e8710a",
    "#2e8b57",
    "#c8323c",
    "#8e5fbf",
    "#d9b300",
    "#17a2b8",
    "#8c564b",
)
CAMERA = Rotation.from_euler("yx", [-55, 22], degrees=True)
PICTURED_POINTS = 2500
DEPTH_LAYERS = 12
PICTURE_SIZE = 400


def few_shot_page(
    metrics: dict[str, Any],
    parts: Parts,
    models: Mapping[str, Model],
    shapes: Mapping[str, Shape],
    curves: Mapping[str, Curve],
) -> bytes:
    card = models["pretrained"].card
    ids, gallery, scenes = np.array(card.ids), [], []
    for name, shape in shapes.items():
        cloud, truth = (
            Cloud(shape.xyz, frame=Frame(assumed=frozenset({"up"}))),
            np.asarray(shape.parts),
        )
        labels, options = parts.labels[shape.category], ModelOptions(category=shape.category)
        predictions = {
            start: m.with_options(options).predict(cloud).points for start, m in models.items()
        }
        pictures = [("Truth", _strokes(shape.xyz, truth - labels.start))]
        for start, own in predictions.items():
            predicted = ids[own["label"]]
            score = np.mean(part_ious(truth, predicted, labels))
            title = f"{figures.START_NAMES[start]} {100 * score:.0f}"
            pictures.append((title, _strokes(shape.xyz, predicted - labels.start)))
        legend = [(part, _color(n)) for n, part in enumerate(parts.categories[shape.category])]
        gallery.append({"category": shape.category, "pictures": pictures, "legend": legend})
        labelling, title = Labelling(card, predictions["pretrained"]), f"{shape.category} {name}"
        scenes.append(scene_view(title, cloud, labelling, np.searchsorted(ids, truth)))
    charts = {
        "budgets": figures.budget_curve(metrics["curve"]),
        "categories": figures.by_category(metrics),
    } | {f"curve-{name}": figures.training_curve(points) for name, points in curves.items()}
    values = {"metrics": metrics, "gallery": gallery, "size": PICTURE_SIZE}
    return render("few_shot.html", card, scenes, charts, shape_up=[0, 1, 0], **values)


def _color(part: int) -> str:
    return PART_COLORS[part % len(PART_COLORS)]


def _strokes(xyz: np.ndarray, parts: np.ndarray) -> list[tuple[str, str]]:
    """Return SVG paths of round dots with their colours, from the back to the front."""
    rows = np.arange(0, len(xyz), len(xyz) // PICTURED_POINTS + 1)
    seen = CAMERA.apply(normalised(xyz)[rows])
    dots = ((seen[:, :2] * [1, -1] + 0.5) * PICTURE_SIZE).round().astype(int)
    strokes = []
    for layer in np.array_split(np.argsort(seen[:, 2]), DEPTH_LAYERS):
        for part in np.unique(own := parts[rows[layer]]):
            path = "".join(f"M{x} {y}h0" for x, y in dots[layer[own == part]].tolist())
            strokes.append((path, _color(part)))
    return strokes
