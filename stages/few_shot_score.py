"""Score anyone's saved part predictions against the truth."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap

from stages.artifacts.shape_index import ShapeIndex
from stages.artifacts.stage import Target
from stages.artifacts.workdir import Workdir
from stages.datasets.shapenetpart import read_seg
from stages.metrics.part_iou import category_means, part_ious, part_means
from stages.preprocess import preprocess
from stages.runtime.errors import InputError, reading
from stages.runtime.progress import log, progress
from stages.shapes.parts import Parts
from stages.shapes.shape import shape_id

SUFFIXES = (".npy", ".seg")
ERRORS_SHOWN = 20


def few_shot_score(
    workdir: Workdir, folder: Path, categories: Sequence[str] = (), split: str | None = None
) -> dict[str, Any]:
    """Return the scores of the predictions in a folder.

    Every shape of the split needs a prediction: leaving hard ones out must not raise a score.
    """
    workdir.require_stage("few-shot evaluate")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of <id>.npy or <id>.seg files.")
    # Never over stale shapes: replacing them would outdate all that was trained on them.
    if workdir.status(Target("preprocess")).manifest is None:
        preprocess(workdir)
    index, parts = ShapeIndex.of(workdir), Parts(workdir.settings.table.categories or {})
    split = index.scored_split(split)
    scored = index.scored_shapes(parts, split, categories)
    files = _find_files(folder, scored)
    ious: dict[str, list[list[float]]] = {category: [] for category in scored}
    errors, astray = [], 0
    with progress("score", len(files)) as advance:
        for name, shape in index.read(files):
            labels = parts.labels[shape.category]
            try:
                predicted = _read_prediction(files[name], len(shape.xyz), labels, len(parts.names))
                ious[shape.category].append(part_ious(np.asarray(shape.parts), predicted, labels))
                astray += not np.isin(predicted, labels).any()
            except InputError as error:
                errors.append(str(error))
            advance()
    if errors:
        summary = f"{len(errors)} of {len(files)} predictions cannot be scored."
        raise InputError("\n".join([*errors[:ERRORS_SHOWN], summary]))
    if astray:
        log.warning(
            "%d predictions have no label of their category. A .npy needs global ones.", astray
        )
    return {
        "dataset": workdir.settings.table.name,
        "split": split,
        "shapes": {category: len(names) for category, names in scored.items()},
        "absent": len(index.absent.get(split, ())),
        **part_means(ious),
        "categories": category_means(ious),
    }


def _find_files(folder: Path, scored: dict[str, list[str]]) -> dict[str, Path]:
    """Return each shape's prediction file, from any subfolder.

    Where an id has several files, a folder must name its synset.
    """
    by_id = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in SUFFIXES and not hidden:
            by_id[path.stem.casefold()].append(path)
    files, missing = {}, []
    for name in (name for names in scored.values() for name in names):
        found = by_id[shape_id(name).casefold()]
        found = [path for path in found if name.partition("/")[0] in path.parts] or found
        if len(found) > 1:
            raise InputError(f"{found[0]} and {found[1]} both predict {name}. Keep one.")
        if found:
            files[name] = found[0]
        else:
            missing.append(shape_id(name))
    if missing:
        raise InputError(
            f"{folder} has no prediction for {len(missing)} of the {len(missing) + len(files)} "
            f"shapes, such as {missing[0]}.npy. To score some categories, give --categories."
        )
    return files


def _read_prediction(path: Path, points: int, labels: range, all_parts: int) -> np.ndarray:
    """Return the (N,) global labels. Of probabilities, only the category's own count."""
    with reading(path, "a prediction", f"Save N labels, or N × {all_parts} probabilities."):
        is_seg = path.suffix.lower() == ".seg"
        values = read_seg(path, labels) if is_seg else open_memmap(path, "r")
        if values.shape not in ((points,), (points, 1), (points, all_parts)):
            raise ValueError(f"its shape is {values.shape}, for a shape of {points} points")
        if values.dtype.kind not in "biuf" or np.isnan(values).any():
            raise ValueError("not all its values are numbers")
        if values.shape == (points, all_parts):
            return labels.start + values[:, labels.start : labels.stop].argmax(axis=1)
        if len(wrong := values[~np.isin(values, range(all_parts))]):
            raise ValueError(f"it has the label {wrong[0]:g}, but they end at {all_parts - 1}")
        return np.array(values).ravel()
