"""Label users' own files. It needs a model, and neither labels nor training data."""

import errno
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from stages.clouds.formats import open_cloud
from stages.clouds.read_options import ReadOptions
from stages.clouds.spool import scratch_array, spooled
from stages.datasets.submissions import kitti_labels
from stages.model.prediction import PREDICTION
from stages.model.protocol import Model, ModelOptions
from stages.outputs.labelling import Additions, Labelling
from stages.outputs.las import WIDE_CLASSES, write_las
from stages.outputs.paths import (
    LAS_SUFFIXES,
    find_inputs,
    identity,
    kept,
    label_path,
    plan_outputs,
    require_replaceable,
    seal,
    source_mark,
    viewer_path,
)
from stages.outputs.ply import write_ply
from stages.outputs.receipts import Receipts, tidy
from stages.outputs.writable import require_writable
from stages.report.pages import is_page, viewer_page
from stages.report.scene_view import path_from_page, scene_view
from stages.runtime.errors import InputError, is_out_of_memory, unknown
from stages.runtime.progress import log, progress
from stages.runtime.shard import Shard
from stages.storage.files import replacing, write_bytes

LOOKS_FOLDER = ".views"
NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class PredictOptions:
    read: ReadOptions = field(default_factory=ReadOptions)
    model: ModelOptions = field(default_factory=ModelOptions)
    min_confidence: float = 0.0
    color: bool = False
    classification: bool = False
    only_classes: tuple[str, ...] = ()
    overwrite: tuple[str, ...] = ()
    """The values of LAS `classification` that may be written over, or none for all."""
    laz: bool = False
    view: bool = False
    force: bool = False
    reuse: str | None = None
    """An earlier output folder, whose looks are read too."""


@dataclass
class Batch:
    outputs: list[dict[str, Any]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def predict(
    patterns: list[str],
    model: Model,
    out: Path,
    options: PredictOptions,
    shard: Shard | None = None,
) -> Batch:
    """Label files into `out`. One that fails is recorded in `errors`, and costs the others nothing.

    What shards or a killed run have finished is kept, and counted in the result."""
    started, classified = time.time(), _classified_labels(model, options)
    if options.reuse and not Path(options.reuse, LOOKS_FOLDER).is_dir():
        raise InputError(f"--from {options.reuse} holds no looks. Give an earlier --out.")
    stores = tuple(str(Path(folder, LOOKS_FOLDER)) for folder in (out, options.reuse) if folder)
    model = model.with_options(replace(options.model, stores=stores))
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file. Give a folder.")
    inputs, unmatched = find_inputs(patterns, out)
    batch, plan = Batch(errors=list(map(str, unmatched))), plan_outputs(inputs, out, options.laz)
    protected = set(map(identity, inputs))
    receipts = Receipts([model.checkpoint().fingerprint(), asdict(replace(options, force=False))])
    for path, target in (shard or Shard()).of(plan.items()):
        try:
            if summary := receipts.find(path, target):
                log.info("%s: %s is already done", path, target)
            else:
                require_replaceable(target, source_mark(path), protected, options.force)
                summary = _label_file(path, target, model, options, classified)
                receipts.keep(path, target, summary)
            batch.outputs.append(summary)
        except InputError as error:
            batch.errors.append(str(error))
        except Exception as error:
            if is_out_of_memory(error):
                batch.errors.append(
                    f"{path}: memory ran out. Lower --tile-voxels, or split the file."
                )
            # On a full disk, the other files would fare no better.
            elif isinstance(error, OSError | ValueError) and not _is_full_disk(error):
                batch.errors.append(f"{path} could not be written to {target}: {error}")
            else:
                raise
    if shard is None:
        tidy(plan.values(), started)
    return batch


def _is_full_disk(error: Exception) -> bool:
    return getattr(error, "errno", None) in NO_SPACE


def _classified_labels(model: Model, options: PredictOptions) -> tuple[int, ...]:
    card, labels = model.card, []
    for value in options.overwrite:
        if not (value.isdecimal() and int(value) < WIDE_CLASSES):
            raise InputError(f"--overwrite takes LAS classes from 0 to 255, not '{value}'.")
    is_asked = options.classification or options.overwrite
    for name in options.only_classes or (card.names if is_asked else ()):
        if (label := card.label_of(name)) is None:
            raise unknown("class", name, card.names)
        if card.ids[label] >= WIDE_CLASSES:
            raise InputError(f"'{name}' has the id {card.ids[label]}, but LAS classes end at 255.")
        labels.append(label)
    return tuple(labels)


def _label_file(
    path: Path,
    target: Path,
    model: Model,
    options: PredictOptions,
    classified: tuple[int, ...],
) -> dict[str, Any]:
    is_las = target.suffix.lower() in LAS_SUFFIXES
    if classified and not is_las:
        raise InputError(f"{path} would become PLY, which has no classification. Add --laz.")
    kitti_file = label_path(target) if path.suffix.lower() == ".bin" else None
    viewer = viewer_path(target)
    if not options.force:
        if kitti_file:
            _require_own_labels(kitti_file, target)
        if options.view and viewer.exists() and not is_page(viewer):
            raise kept(viewer, "exists and is not a viewer")

    file = open_cloud(path, options.read.columns)
    require_writable(file, target)
    # No folder is made before there is something to put in it.
    scratch = next(filter(Path.exists, target.parents))
    cloud = spooled(file, model.card.reading(options.read), scratch)
    predictions = scratch_array((len(cloud),), PREDICTION, scratch)
    with progress(path.name, len(cloud)) as advance:
        fit = model.predict(cloud, predictions, advance).fit

    labelling = Labelling(model.card, predictions, options.min_confidence)
    overwritten = tuple(map(int, options.overwrite))
    additions = Additions(labelling, source_mark(path), options.color, classified, overwritten)
    with replacing(target) as temporary:
        if is_las:
            write_las(file, additions, temporary, compress=target.suffix.lower() == ".laz")
        else:
            write_ply(file, additions, temporary)
        seal(temporary)
        # What belongs to the old labels goes first, so that no kill leaves it beside the new.
        if is_page(viewer):
            viewer.unlink()
        if kitti_file:
            kitti_file.unlink(missing_ok=True)
    if kitti_file:
        write_bytes(kitti_file, kitti_labels(labelling.fields()["label"]))
    if options.view:
        scene = scene_view(path.name, path_from_page(path, viewer), cloud, labelling)
        write_bytes(viewer, viewer_page(model.card, scene, model.shape_up(cloud)))

    log.info("%s: wrote %s", path, target)
    unlabelled, *counts = labelling.counts()
    classes = dict(zip(model.card.names, counts, strict=True))
    return {
        "input": str(path),
        "output": str(target),
        "points": len(cloud),
        "unlabelled": unlabelled,
        "classes": classes,
        "fit": fit,
    }


def _require_own_labels(kitti_file: Path, target: Path) -> None:
    """Refuse to replace a .label file unless it repeats the labels of the output beside it.

    It has no header for a mark, and may well be somebody's ground truth.
    """
    if not kitti_file.exists():
        return
    if not target.exists():
        raise kept(kitti_file, "exists")
    if kitti_file.read_bytes() != kitti_labels(open_cloud(target).fields()["label"]):
        raise kept(kitti_file, "has been edited since it was written")
