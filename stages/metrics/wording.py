"""How results are put into words, the same in the terminal and in the report."""

from typing import Any

HEADLINES = {
    "seen_miou": "Seen mIoU",
    "unseen_miou": "Unseen mIoU",
    "miou": "All mIoU",
    "hmiou": "HmIoU",
}
NOT_THE_PAPERS_TASK = (
    "NOT THE PAPER'S TASK: the vision model has seen these classes in photographs."
)
PART_MEANS = {"miou": "mIoU", "instance_miou": "Instance mIoU", "category_miou": "Category mIoU"}


def percent(fraction: float | None, sign: str = "") -> str:
    return "–" if fraction is None else f"{100 * fraction:.1f}{sign}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def titled(title: str, score: str, fraction: float | None) -> str:
    """Return a chart's title, with its score if it has one."""
    return title if fraction is None else f"{title}: {score} {percent(fraction, '%')}"


def knowledge(metrics: dict[str, Any]) -> str:
    if clicks := metrics["clicks_per_class"]:
        return f"{metrics['setting']} + {counted(clicks, 'click')} a class"
    clicks = metrics.get("clicks")
    return metrics["setting"] + (f" + {counted(clicks, 'click')}" if clicks else "")


def caveats(metrics: dict[str, Any]) -> list[str]:
    notes = []
    if shared := metrics["scenes_shared_with_train"]:
        notes.append(
            f"NOT A HELD-OUT SCORE: {shared} of the {metrics['scenes']} scenes in "
            f"'{metrics['split']}' are also training scenes."
        )
    if metrics.get("vision"):
        notes.append(NOT_THE_PAPERS_TASK)
    if metrics["miou"] is None:
        notes.append("This split has no labelled point, so nothing was scored.")
    elif absent := metrics["absent_classes"]:
        notes.append(f"Not in this split, and left out of the means: {', '.join(absent)}.")
    return notes


def spread(figure: dict[str, float]) -> str:
    return f"{percent(figure['mean'])} ± {percent(figure['std'])}"


def few_shot_scope(metrics: dict[str, Any]) -> str:
    absent = f" ({metrics['absent']:,} MORE ARE LISTED, but absent)" if metrics["absent"] else ""
    draws = f"{metrics['repeats']} draws" if metrics["repeats"] > 1 else "one draw"
    return (
        f"{sum(metrics['shapes'].values()):,} shapes of '{metrics['split']}'{absent}; percent, "
        f"mean ± deviation over {draws} from seed {metrics['seed']}."
    )


def removals(removed: dict[str, dict[str, int]]) -> str:
    return " ".join(
        f"Removed {sum(counts.values()):,} repeats of held-out shapes from {split} "
        f"({counts['same_id']:,} by id, {counts['same_geometry']:,} by geometry)."
        for split, counts in reversed(removed.items())
    )
