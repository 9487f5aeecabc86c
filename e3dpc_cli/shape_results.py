"""Tables of results on shapes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from e3dpc_cli.terminal import print_json, print_table, say
from stages.metrics import wording

if TYPE_CHECKING:
    from stages.artifacts.workdir import Workdir


def show_shape_counts(workdir: "Workdir", as_json: bool) -> None:
    from stages.artifacts.shape_index import ShapeIndex

    index = ShapeIndex.of(workdir)
    counts = {
        split: {category: len(names) for category, names in index.by_category(split).items()}
        for split in index.splits
    }
    totals = {split: len(names) for split, names in index.splits.items()}
    if as_json:
        print_json({"shapes": totals, "categories": counts, "removed": index.removed_counts})
        return
    rows = [
        [category, *(f"{own.get(category, 0):,}" for own in counts.values())]
        for category in sorted(set().union(*counts.values()))
    ]
    print_table(["Shapes", *counts], [*rows, ["(all)", *(f"{n:,}" for n in totals.values())]])
    say(wording.removals(index.removed_counts))


def show_pretraining(
    folder: Path, used: dict[str, Any], removed: dict[str, dict[str, int]], as_json: bool
) -> None:
    if not as_json:
        say(f"{wording.removals(removed)}\n{folder}")
        return
    shapes = {origin: len(used[origin]) for origin in ("train", "repository")}
    facts = {"shapes": shapes, "tags": len(used["tags"]), "removed": removed}
    print_json({"stage": "few-shot pretrain", "artifact": str(folder), **facts})


def show_comparison(metrics: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(metrics)
        return
    for entry in metrics["curve"]:
        columns = [entry[key] for key in ("pretrained", "scratch", "error_reduction")]
        figures = {
            category: [column["categories"][category]["miou"] for column in columns]
            for category in metrics["shapes"]
        } | {
            title: [column[key] for column in columns] for key, title in wording.PART_MEANS.items()
        }
        rows = [
            [name, wording.spread(pretrained), wording.spread(scratch), wording.percent(cut)]
            for name, (pretrained, scratch, cut) in figures.items()
        ]
        print_table([entry["budget"], "Pre-trained", "From scratch", "Error reduction"], rows)
    say(wording.few_shot_scope(metrics))
    say(wording.removals(metrics["removed"]))
    say(f"Report: {metrics['report']}")


def show_part_scores(metrics: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(metrics)
        return
    rows = [
        [category, f"{count:,}", wording.percent(metrics["categories"][category])]
        for category, count in metrics["shapes"].items()
    ]
    print_table(["Category", "Shapes", "mIoU"], rows)
    means = (f"{title} {wording.percent(metrics[k])}" for k, title in wording.PART_MEANS.items())
    say(f"{metrics['split']}: {', '.join(means)}")
