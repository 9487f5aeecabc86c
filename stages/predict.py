"""Label users' own files. It needs a model, and neither labels nor training data."""

import errno
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stages.clouds.cloud import Cloud
from stages.clouds.formats import LAS_SUFFIXES, open_cloud
from stages.clouds.read_options import ReadOptions
from stages.clouds.source import CloudFile
from stages.clouds.spool import scratch_array
from stages.clouds.surveys import Survey, find_surveys
from stages.datasets.submissions import kitti_labels
from stages.model.prediction import PREDICTION
from stages.model.protocol import Model, ModelOptions
from stages.model.survey_part import SurveyPart, UnreadableTile, read_part
from stages.outputs.labelling import Additions, Labelling
from stages.outputs.las import WIDE_CLASSES, write_las
from stages.outputs.paths import (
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
from stages.outputs.writable import require_creatable, require_writable
from stages.report.pages import is_page, viewer_page
from stages.report.scene_view import VIEWER_POINTS, scene_view
from stages.runtime.errors import InputError, is_out_of_memory, unknown
from stages.runtime.progress import log, progress
from stages.runtime.shard import Shard
from stages.storage.files import digest, replacing, stamp, write_bytes

if TYPE_CHECKING:
    from stages.outputs.object_search import ObjectSearch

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
    neighbours: bool = True
    """Whether the adjoining tiles of a survey are labelled together."""
    objects: str | None = None
    object_classes: tuple[str, ...] = ()


@dataclass
class Batch:
    outputs: list[dict[str, Any]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    objects: dict[str, int] | None = None
    """How many each class has, if they were asked for."""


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
    search = None
    if options.objects:
        from stages.outputs.object_search import ObjectSearch  # GDAL and pandas are slow to import.

        search = ObjectSearch.of(
            model, options.objects, options.object_classes, inputs, out, options.force
        )
    elif options.object_classes:
        raise InputError("--object-classes goes with --objects.")
    run = _Run(model, options, classified, plan_outputs(inputs, out, options.laz), search)
    run.errors += map(str, unmatched)
    is_joined = options.neighbours and model.voxel_size
    surveys = find_surveys(inputs, run.reading) if is_joined else [Survey((p,)) for p in inputs]
    share = set((shard or Shard()).of(inputs))
    for survey in surveys:
        if own := [path for path in survey.paths if path in share]:
            run.label(survey, own)
            if shard is None:
                run.add_objects(survey)
    batch = Batch([run.summaries[path] for path in inputs if path in run.summaries], run.errors)
    if shard is None:
        if search and batch.outputs:
            batch.objects = search.write()
        tidy(run.targets.values(), started)
    return batch


@dataclass
class _Run:
    model: Model
    options: PredictOptions
    classified: tuple[int, ...]
    targets: dict[Path, Path]
    search: "ObjectSearch | None"
    summaries: dict[Path, dict[str, Any]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    @property
    def reading(self) -> ReadOptions:
        return self.model.card.reading(self.options.read)

    @cached_property
    def _recipe(self) -> list[Any]:
        options = replace(self.options, force=False, objects=None, object_classes=())
        return [self.model.checkpoint().fingerprint(), asdict(options), bool(self.options.objects)]

    @cached_property
    def _protected(self) -> set[tuple[int, int]]:
        return set(map(identity, self.targets))

    def _receipts(self, survey: Survey) -> Receipts:
        return Receipts([self._recipe, digest([stamp(tile.path) for tile in survey.tiles])])

    def label(self, survey: Survey, paths: list[Path]) -> None:
        """Label those of a survey's files that are not done yet."""
        receipts, pending = self._receipts(survey), []
        for path in paths:
            with self._failing([path]):
                if summary := receipts.find(path, self.targets[path]):
                    log.info("%s: %s is already done", path, self.targets[path])
                    self.summaries[path] = summary
                else:
                    self._require_room(path)
                    pending.append(path)
        while parts := survey.parts(pending):
            with self._failing(parts[0]):
                try:
                    self._label_part(survey, parts[0], receipts)
                except UnreadableTile as error:
                    self.errors += [str(error)] * (error.path in pending)
                    survey = survey.without(error.path)
                    continue
            pending = [path for path in pending if path not in parts[0]]

    def add_objects(self, survey: Survey) -> None:
        """Find the objects in a survey's outputs, and write those again with the objects' ids."""
        if not self.search:
            return
        receipts = self._receipts(survey)
        done = {path: self.targets[path] for path in survey.paths if path in self.summaries}
        with self._failing(list(done)):
            for path, labelling in self.search.numbered(survey, done, self.reading):
                file = open_cloud(path, self.options.read.columns)
                with replacing(done[path]) as temporary:
                    self._write_points(file, labelling, temporary)
                receipts.keep(path, done[path], self.summaries[path])

    @contextmanager
    def _failing(self, paths: list[Path]) -> Iterator[None]:
        """Record an error of the block against those files, unless others would meet it too."""
        try:
            yield
        except InputError as error:
            self.errors += [str(error), *(f"{p} failed with {paths[0]}." for p in paths[1:])]
        except Exception as error:
            if is_out_of_memory(error):
                remedy = "Lower --tile-voxels, or split the file."
                self.errors += [f"{path}: memory ran out. {remedy}" for path in paths]
            # On a full disk, the other files would fare no better.
            elif isinstance(error, OSError | ValueError) and not _is_full_disk(error):
                self.errors += [
                    f"{p} could not be written to {self.targets[p]}: {error}" for p in paths
                ]
            else:
                raise

    def _require_room(self, path: Path) -> None:
        """Refuse an input whose output cannot hold what is asked, or would replace another file."""
        target, options = self.targets[path], self.options
        require_creatable(target)
        require_replaceable(target, source_mark(path), self._protected, options.force)
        if self.classified and target.suffix.lower() not in LAS_SUFFIXES:
            raise InputError(f"{path} would become PLY, which has no classification. Add --laz.")
        if not options.force:
            if path.suffix.lower() == ".bin":
                _require_own_labels(label_path(target), target)
            if options.view and (viewer := viewer_path(target)).exists() and not is_page(viewer):
                raise kept(viewer, "exists and is not a viewer")

    def _label_part(self, survey: Survey, paths: list[Path], receipts: Receipts) -> None:
        # No folder is made before there is something to put in it.
        scratch = next(filter(Path.exists, self.targets[paths[0]].parents))
        with tempfile.TemporaryFile(dir=scratch) as decompressed:

            def opened(file: CloudFile) -> None:
                require_writable(file, self.targets[file.path], has_objects=bool(self.search))
                if file.las_points:
                    file.las_points.keep_in(decompressed)

            voxel_size = self.model.voxel_size or 0
            part = read_part(survey, paths, self.reading, voxel_size, scratch, opened)
            self._label_read(part, len(survey.paths) - 1, scratch, receipts)

    def _label_read(
        self, part: SurveyPart, neighbours: int, scratch: Path, receipts: Receipts
    ) -> None:
        model = self.model
        predictions = scratch_array((len(part.cloud),), PREDICTION, scratch)
        with progress(part.title, len(part.cloud)) as advance:
            found = model.predict(part.cloud, predictions, advance, part.scope)
        for path, (file, rows) in part.files.items():
            with self._failing([path]):
                labelling = Labelling(model.card, predictions[rows], self.options.min_confidence)
                self._write(file, cloud := part.cloud.take(rows), labelling)
                if self.search:
                    self.search.note(self.targets[path], cloud, labelling, found.voxel_size)
                unlabelled, *counts = labelling.counts()
                self.summaries[path] = {
                    "input": str(path),
                    "output": str(self.targets[path]),
                    "points": file.count,
                    "unlabelled": unlabelled,
                    "classes": dict(zip(model.card.names, counts, strict=True)),
                    "fit": found.fit,
                    "neighbours": neighbours,
                }
                receipts.keep(path, self.targets[path], self.summaries[path])

    def _write(self, file: CloudFile, cloud: Cloud, labelling: Labelling) -> None:
        path, target = file.path, self.targets[file.path]
        kitti_file = label_path(target) if path.suffix.lower() == ".bin" else None
        viewer = viewer_path(target)
        with replacing(target) as temporary:
            self._write_points(file, labelling, temporary)
            # What belongs to the old labels goes first, so that no kill leaves it beside the new.
            if is_page(viewer):
                viewer.unlink()
            if kitti_file:
                kitti_file.unlink(missing_ok=True)
        if kitti_file:
            write_bytes(kitti_file, kitti_labels(labelling.fields()["label"]))
        if self.options.view:
            scene = scene_view(path.name, cloud, labelling, limit=VIEWER_POINTS)
            write_bytes(viewer, viewer_page(self.model.card, scene, self.model.shape_up(cloud)))
        log.info("%s: wrote %s", path, target)

    def _write_points(self, file: CloudFile, labelling: Labelling, temporary: Path) -> None:
        options, suffix = self.options, self.targets[file.path].suffix.lower()
        overwritten, mark = tuple(map(int, options.overwrite)), source_mark(file.path)
        additions = Additions(labelling, mark, options.color, self.classified, overwritten)
        if suffix in LAS_SUFFIXES:
            write_las(file, additions, temporary, compress=suffix == ".laz")
        else:
            write_ply(file, additions, temporary)
        seal(temporary)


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
