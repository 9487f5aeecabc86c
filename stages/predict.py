"""Label users' own files. It needs a model, and neither labels nor training data."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from stages.artifacts.files import replacing, write_bytes
from stages.clouds.formats import open_cloud
from stages.clouds.spool import scratch_array, spooled
from stages.config.settings import InferenceSettings
from stages.datasets.submissions import kitti_labels
from stages.model.model import VERDICT, Model
from stages.model.suitability import check_channels, check_scale
from stages.outputs.labelling import Additions, Labelling
from stages.outputs.las import WIDE_CLASSES, write_las
from stages.outputs.paths import (
    LAS_SUFFIXES,
    find_inputs,
    plan_outputs,
    require_replaceable,
    source_mark,
)
from stages.outputs.ply import write_ply
from stages.report.pages import viewer_page
from stages.report.scene_view import scene_view
from stages.runtime.errors import InputError, naming, unknown
from stages.runtime.progress import log, progress


@dataclass(frozen=True)
class PredictOptions:
    units: str | None = None
    min_confidence: float = 0.0
    color: bool = False
    classification: bool = False
    only_classes: tuple[str, ...] = ()
    laz: bool = False
    view: bool = False
    tile_voxels: int | None = None
    force: bool = False


@dataclass
class Batch:
    outputs: list[dict[str, Any]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def predict(patterns: list[str], model: Model, out: Path, options: PredictOptions) -> Batch:
    """A file that cannot be labelled is recorded in `errors`, and costs the others nothing."""
    classified = _classified_labels(model, options)
    if options.tile_voxels:
        model = replace(model, inference=InferenceSettings(tile_voxels=options.tile_voxels))
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file. Give a folder.")
    inputs, unmatched = find_inputs(patterns, out)
    batch = Batch(errors=list(map(str, unmatched)))
    for path, target in plan_outputs(inputs, out, options.laz).items():
        try:
            require_replaceable(target, source_mark(path), inputs, options.force)
            batch.outputs.append(_label_file(path, target, model, options, classified))
        except InputError as error:
            batch.errors.append(str(error))
        except (OSError, ValueError) as error:
            batch.errors.append(f"{path} could not be written to {target}: {error}")
    return batch


def _classified_labels(model: Model, options: PredictOptions) -> tuple[int, ...]:
    card, labels = model.card, []
    for name in options.only_classes or (card.names if options.classification else ()):
        if (label := card.label_of(name)) is None:
            raise unknown("class", name, card.names)
        if card.ids[label] >= WIDE_CLASSES:
            raise InputError(f"'{name}' has the id {card.ids[label]}, but LAS classes end at 255.")
        labels.append(label)
    return tuple(labels)


def _label_file(
    path: Path, target: Path, model: Model, options: PredictOptions, classified: tuple[int, ...]
) -> dict[str, Any]:
    is_las = target.suffix.lower() in LAS_SUFFIXES
    if classified and not is_las:
        raise InputError(f"{path} would become PLY, which has no classification. Add --laz.")
    kitti_file = target.with_suffix(".label") if path.suffix.lower() == ".bin" else None
    # A .label has no header for a mark, and may well be somebody's ground truth.
    if kitti_file and kitti_file.exists() and not target.exists() and not options.force:
        raise InputError(f"{kitti_file} exists. Choose another folder, or replace it with --force.")

    file = open_cloud(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    cloud = spooled(file, options.units, target.parent)
    check_scale(
        path, cloud, model.backbone.spec.voxel_size, bool(file.stated_metres or options.units)
    )
    check_channels(path, cloud, model.backbone)
    verdicts = scratch_array((len(cloud),), VERDICT, target.parent)
    with progress(path.name, len(cloud)) as advance, naming(path):
        model.label(cloud, verdicts, advance)

    labelling = Labelling(model.card, verdicts, options.min_confidence)
    additions = Additions(labelling, source_mark(path), options.color, classified)
    with replacing(target) as temporary:
        if is_las:
            write_las(file, additions, temporary, compress=target.suffix.lower() == ".laz")
        else:
            write_ply(file, additions, temporary)
    if kitti_file:
        write_bytes(kitti_file, kitti_labels(labelling.fields()["label"]))
    if options.view:
        scene = scene_view(path.name, path, cloud, labelling, file.metres(options.units))
        write_bytes(target.with_name(f"{target.name}.html"), viewer_page(model.card, scene))

    log.info("%s: wrote %s", path, target)
    unlabelled, *counts = labelling.counts()
    classes = dict(zip(model.card.names, counts, strict=True))
    return {
        "input": str(path),
        "output": str(target),
        "points": len(cloud),
        "unlabelled": unlabelled,
        "classes": classes,
    }
