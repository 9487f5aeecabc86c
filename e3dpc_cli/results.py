"""Tables of results."""

from pathlib import Path
from typing import TYPE_CHECKING

from e3dpc_cli.terminal import print_json, print_table, say
from stages.metrics import wording
from stages.runtime.progress import log

if TYPE_CHECKING:
    from stages.artifacts.workdir import Workdir

CLASS_SCORES = {"iou": "IoU", "precision": "Precision", "recall": "Recall"}


def marked(name: str, unseen: bool) -> str:
    return f"{name} (unseen)" if unseen else name


def show_point_counts(workdir: "Workdir", as_json: bool) -> None:
    from stages.artifacts.scene_index import SceneIndex

    index, settings = SceneIndex.of(workdir), workdir.settings
    points, unlabelled = {}, {}
    for split, scenes in index.splits.items():
        counts = index.id_counts(scenes)
        points[split] = {e.name: sum(counts[id_] for id_ in set(e.ids)) for e in settings.classes}
        unlabelled[split] = counts.total() - sum(points[split].values())
    scene_counts = {split: len(scenes) for split, scenes in index.splits.items()}
    if as_json:
        print_json({"scenes": scene_counts, "points": points, "unlabelled": unlabelled})
        return
    rows = [
        [marked(e.name, e in settings.unseen_classes), *(f"{p[e.name]:,}" for p in points.values())]
        for e in settings.classes
    ]
    rows.append(["(unlabelled)", *(f"{count:,}" for count in unlabelled.values())])
    rows.append(["(scenes)", *(f"{count:,}" for count in scene_counts.values())])
    print_table(["Points", *index.splits], rows)


def show_metrics(folder: Path, as_json: bool) -> None:
    from stages.report.results import REPORT_FILE, read_metrics

    metrics = read_metrics(folder)
    for note in wording.caveats(metrics):
        log.warning("%s", note)
    if as_json:
        print_json(metrics)
        return
    if metrics["miou"] is not None:
        titles = {key: title for key, title in CLASS_SCORES.items() if key in metrics}
        rows = [
            [
                marked(name, name in metrics["unseen_classes"]),
                f"{points:,}",
                *(wording.percent(metrics[key][name]) for key in titles),
            ]
            for name, points in metrics["points"].items()
        ]
        print_table(["Class", "Points", *titles.values()], rows)
        scores = (
            f"{title} {wording.percent(metrics[key])}" for key, title in wording.HEADLINES.items()
        )
        seen_before = " (TRAINING SCENES)" if metrics["scenes_shared_with_train"] else ""
        say(
            f"{metrics['split']}{seen_before}, setting {wording.knowledge(metrics)}: "
            + ", ".join(scores)
        )
    say(f"Report: {folder / REPORT_FILE}")
