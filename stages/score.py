"""Score labelled files against a reference field. It needs no model and no workdir."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stages.clouds.cloud import NO_ID, Cloud
from stages.clouds.finding import search_clouds
from stages.clouds.read_options import ReadOptions
from stages.config.class_list import read_classes
from stages.config.dataset_file import MAX_CLASSES, ClassEntry
from stages.metrics.tally import Tally
from stages.model.card import ModelCard
from stages.outputs.labelled_file import EXTRAS, LabelledFile
from stages.outputs.labelling import Labelling
from stages.report.pages import is_page
from stages.report.results import (
    METRICS_FILE,
    REPORT_FILE,
    TABLE_FILE,
    VIEWED_SCENES,
    write_results,
)
from stages.report.scene_view import REPORT_POINTS, scene_view
from stages.runtime.errors import InputError
from stages.runtime.progress import log, progress
from stages.runtime.sampling import evenly_spaced


@dataclass(frozen=True)
class ScoreOptions:
    truth: str
    label: str = "label"
    classes: str | None = None
    """A class table, in place of the classes that the files name."""
    reference: str | None = None
    """The files that hold the truth, if the labelled ones do not."""
    columns: tuple[str, ...] = ()
    as_is: bool = False


def score(patterns: list[str], options: ScoreOptions, out: Path | None = None) -> Path:
    """Score the files, and return the folder of the results: `out`, or `score` beside them."""
    paths = _clouds(patterns)
    home = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    out = out or home / "score"
    held = {path.name for path in out.glob("[!.]*")}
    is_score = held <= {METRICS_FILE, TABLE_FILE, REPORT_FILE} and is_page(out / REPORT_FILE)
    if out.is_file() or (held and not is_score):
        raise InputError(f"{out} holds other things than a score. Choose another --out.")
    references = _references(paths, options.reference) if options.reference else {}
    files = [
        LabelledFile(
            path, options.label, options.truth, references.get(path), options.columns, options.as_is
        )
        for path in paths
    ]
    card, viewed = _card(files, options.classes), evenly_spaced(files, VIEWED_SCENES)
    if files[0].card:
        files[0].card.log_matches(card)
    tally, views = Tally(card.names, card.seen_count, EXTRAS), []
    with progress("score", len(files)) as advance:
        for file in files:
            samples = []
            for cloud, predictions, extras in file.parts(card):
                tally.add(np.where(cloud.finite(), cloud.labels(card.classes), -1), predictions)
                tally.fields = extras.intersection(tally.fields)
                if file in viewed:
                    rows = np.random.default_rng(0).permutation(len(cloud))[:REPORT_POINTS]
                    samples.append((len(cloud), cloud.take(rows), predictions[rows]))
            if samples:
                views.append(_view(file.path, card, samples))
            advance()
    if not tally.true_counts.any():
        ids = ", ".join(str(id_) for entry in card.classes for id_ in entry.ids)
        raise InputError(
            f"No point's '{options.truth}' is one of the classes' ids, which are {ids}. "
            "Give the ids that the truth uses in a class table, with --classes."
        )
    cards = [file.card for file in files if file.card]
    facts = {
        "dataset": home.name,
        "split": options.truth,
        "setting": ", ".join(dict.fromkeys(own.setting for own in cards)) or "unknown",
        "vision": any(own.has_vision for own in cards),
        "clicks": None,
        "clicks_per_class": 0,
        "seed": None,
        "scenes": len(files),
        "scenes_shared_with_train": None,
    }
    write_results(out, card, facts, tally, views, {})
    return out


def _clouds(patterns: Sequence[str]) -> list[Path]:
    """Return each file once. A score over fewer files than were meant would mislead."""
    paths: dict[Path, Path] = {}
    for pattern in patterns:
        found = search_clouds(pattern)
        if found.problems or not found.paths:
            raise InputError(" ".join(found.problems) or f"{pattern} has no cloud.")
        paths |= {path.resolve(): path for path in found.paths}
    return list(paths.values())


def _references(paths: list[Path], pattern: str) -> dict[Path, Path]:
    """Return each file's reference, which has its name apart from the extension."""
    candidates, found = _clouds([pattern]), {}
    for path in paths:
        alike = [other for other in candidates if _stem(other) == _stem(path)]
        alike = candidates if len(paths) == len(candidates) == 1 else alike
        if len(alike := [other for other in alike if not other.samefile(path)]) != 1:
            raise InputError(
                f"--reference {pattern} has {len(alike)} other files named like {path}."
            )
        found[path] = alike[0]
    return found


def _stem(path: Path) -> str:
    return path.stem.casefold().removesuffix(".copc")


def _card(files: list[LabelledFile], table: str | None) -> ModelCard:
    """Return the classes of a table, of the files' headers, or else one for each true id."""
    named = [file.card for file in files]
    if table is None and named[0] is not None:
        for file in files:
            if not file.card or file.card.classes != named[0].classes:
                raise InputError(
                    f"{file.path} and {files[0].path} have different classes. Give --classes."
                )
        return named[0]
    if table is None:
        parts = (cloud for file in files for cloud, _ in file.chunks(ReadOptions()))
        ids = set().union(*(np.unique(np.asarray(c.ids)[c.finite()]).tolist() for c in parts))
        log.info("The files name no classes, so each true id is one. --classes gives others.")
        if not 0 < len(ids := ids - {NO_ID}) <= MAX_CLASSES:
            raise InputError(f"'{files[0].truth_field}' has {len(ids)} values. Is it labels?")
        classes = [ClassEntry(name=str(id_), ids=(id_,)) for id_ in sorted(ids) if id_ >= 0]
    else:
        classes = sorted(read_classes(table), key=lambda entry: entry.unseen)
        if not (classes := [entry for entry in classes if entry.ids]):
            raise InputError("To score, --classes must be a table that gives the classes' ids.")
    seen_count = sum(not entry.unseen for entry in classes)
    return ModelCard.of_classes(classes).model_copy(update={"seen_count": seen_count})


def _view(
    path: Path, card: ModelCard, samples: list[tuple[int, Cloud, np.ndarray]]
) -> dict[str, Any]:
    """Return a file's scene for the report, from each chunk's size and sample."""
    sizes, clouds, predictions = zip(*samples, strict=True)
    cloud = Cloud.joined(clouds)
    labelling = Labelling(card, np.concatenate(predictions))
    truth = cloud.labels(card.classes)
    view = scene_view(path.name, cloud, labelling, truth)
    return view | {"count": sum(sizes)}
