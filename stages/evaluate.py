"""Stage 7: label a split at full resolution, score it, and write the report."""

import json
import time
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from stages.artifacts.checkpoints import load_card, load_curves
from stages.artifacts.job import Job, build
from stages.artifacts.models import workdir_model
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene, scene_path, shared_with_train, training_split
from stages.artifacts.stage import SCENE_STAGES, STAGES, Target
from stages.artifacts.workdir import Workdir
from stages.datasets.submissions import SUBMISSIONS
from stages.experiments.simulated_clicks import simulated_clicks
from stages.metrics.per_class import per_class_csv
from stages.metrics.tally import Tally
from stages.model.card import ModelCard
from stages.model.protocol import Model
from stages.outputs.labelling import Labelling
from stages.outputs.scene_clouds import write_scene_cloud
from stages.report.pages import report_page
from stages.report.scene_view import path_from_page, scene_view
from stages.runtime.device import pick_device
from stages.runtime.progress import log, progress
from stages.runtime.sampling import evenly_spaced
from stages.runtime.shard import Shard
from stages.storage.arrays import read_arrays, write_arrays
from stages.storage.files import remove_leftovers, replacing, write_bytes, write_json

METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"
VIEWED_SCENES = 4
TRAINING_STAGES = [name for name in SCENE_STAGES if STAGES[name].checkpoint]


def evaluate(
    workdir: Workdir,
    split: str | None = None,
    clicks: int = 0,
    force: bool = False,
    shard: Shard | None = None,
) -> Path:
    """Score a split, and return the folder of its results. With `clicks`, the model is first
    taught that many random training points of each unseen class."""
    index = SceneIndex.of(workdir)
    split = (split or index.usual_split).lower()
    index.scenes(split)
    return build(workdir, Target("evaluate", split, clicks), _work, force, shard)


def read_metrics(folder: Path) -> dict[str, Any]:
    return json.loads((folder / METRICS_FILE).read_bytes())


def save_clouds(workdir: Workdir, folder: Path, out: Path) -> None:
    """Write an evaluation's predictions as PLY files, with the truth beside them."""
    started, card = time.time(), load_card(workdir)
    names = SceneIndex.of(workdir).scenes(read_metrics(folder)["split"])
    targets = {name: out / f"{name}.ply" for name in names}
    for name, target in targets.items():
        source = scene_path(workdir.require("preprocess"), name)
        labelling = Labelling.of_fields(card, _read_predictions(folder, name))
        write_scene_cloud(source, read_scene(workdir, name), labelling, target)
    remove_leftovers(targets.values(), started)


def _work(job: Job) -> None:
    workdir, names = job.workdir, SceneIndex.of(job.workdir).scenes(str(job.target.split))
    model = workdir_model(workdir, pick_device(workdir.device))
    if job.target.clicks:
        model = model.teach(simulated_clicks(training_split(workdir), job.target.clicks))
    own = job.share.of(names)
    pending = [name for name in own if not _counts_path(job, name).exists()]
    with progress("evaluate", len(own), len(own) - len(pending)) as advance:
        for name in pending:
            _label_scene(job, model, name)
            advance()
    if job.shard is None:
        _merge(job, model.card, names)


def _counts_path(job: Job, name: str) -> Path:
    """Return the file of a scene's counts, whose presence says that the scene is finished."""
    return scene_path(job.scratch, name)


def _label_scene(job: Job, model: Model, name: str) -> None:
    cloud = read_scene(job.workdir, name)
    labelling = Labelling(model.card, model.predict(cloud).points)
    write_arrays(scene_path(job.out / "predictions", name), labelling.fields())
    tally = Tally(model.card.names, len(job.settings.scored_as_seen))
    tally.add(cloud.labels(job.settings.classes), labelling.predictions)
    write_arrays(_counts_path(job, name), tally.counts)


def _merge(job: Job, card: ModelCard, names: list[str]) -> None:
    """Add up the scenes' counts, and write the metrics and the report.

    Scenes are added in one order, so the sums are the same however the work was shared.
    """
    workdir, settings, split = job.workdir, job.settings, job.target.split
    tally = Tally(card.names, len(settings.scored_as_seen))
    for name in names:
        tally.absorb(read_arrays(_counts_path(job, name), "Delete it, and run again."))
    metrics = {
        "dataset": settings.table.name,
        "split": split,
        "setting": settings.result_setting,
        "vision": settings.vision,
        "clicks_per_class": job.target.clicks,
        "seed": settings.seed,
        "scenes": len(names),
        "scenes_shared_with_train": shared_with_train(workdir, names),
    } | tally.metrics()
    write_json(job.out / METRICS_FILE, metrics)
    write_bytes(job.out / "per_class.csv", per_class_csv(metrics))
    views = [_view(job, card, name) for name in evenly_spaced(names, VIEWED_SCENES)]
    curves = load_curves(workdir, TRAINING_STAGES)
    write_bytes(job.out / REPORT_FILE, report_page(card, metrics, tally, curves, views))
    if metrics["miou"] is None and settings.dataset in SUBMISSIONS:
        _write_submission(job, names)


def _view(job: Job, card: ModelCard, name: str) -> dict[str, Any]:
    cloud, source = (
        read_scene(job.workdir, name),
        scene_path(job.workdir.require("preprocess"), name),
    )
    labelling = Labelling.of_fields(card, _read_predictions(job.out, name))
    truth = cloud.labels(job.settings.classes)
    page = job.workdir.path / job.target.folder / REPORT_FILE
    return scene_view(name, path_from_page(source, page), cloud, labelling, truth)


def _read_predictions(folder: Path, name: str) -> dict[str, np.ndarray]:
    return read_arrays(scene_path(folder / "predictions", name), "Run evaluate with --force.")


def _write_submission(job: Job, names: list[str]) -> None:
    with replacing(job.out / "submission.zip") as path, ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name in names:
            SUBMISSIONS[job.settings.dataset](
                archive, name, _read_predictions(job.out, name)["label"]
            )
    log.info(
        "The benchmark's archive is %s", job.workdir.path / job.target.folder / "submission.zip"
    )
