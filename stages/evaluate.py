"""Stage 7: label a split at full resolution, score it, and write the report."""

import time
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from stages.artifacts.checkpoints import dataset_card, load_curves
from stages.artifacts.job import Job, build
from stages.artifacts.models import open_model, workdir_model
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.scenes import read_scene, scene_path, shared_with_train, training_split
from stages.artifacts.stage import SCENE_STAGES, STAGES, Target
from stages.artifacts.views import workdir_viewer
from stages.artifacts.workdir import Workdir
from stages.datasets.submissions import SUBMISSIONS
from stages.experiments.simulated_clicks import simulated_clicks
from stages.metrics.tally import ALL_FIELDS, Tally
from stages.model.card import ModelCard
from stages.model.part_model import PartModel
from stages.model.protocol import Model, ModelOptions
from stages.outputs.labelling import Labelling
from stages.outputs.scene_clouds import write_scene_cloud
from stages.report.results import VIEWED_SCENES, read_metrics, write_results
from stages.report.scene_view import scene_view
from stages.runtime.device import pick_device
from stages.runtime.errors import InputError
from stages.runtime.progress import log, progress
from stages.runtime.sampling import evenly_spaced
from stages.runtime.shard import Shard
from stages.storage.arrays import read_arrays, write_arrays
from stages.storage.files import remove_leftovers, replacing

TRAINING_STAGES = [name for name in SCENE_STAGES if STAGES[name].checkpoint]


def evaluate(
    workdir: Workdir,
    split: str | None = None,
    clicks: int = 0,
    force: bool = False,
    shard: Shard | None = None,
    model_path: Path | None = None,
) -> Path:
    """Score a split, and return the folder of its results. With `clicks`, the model is first
    taught that many random training points of each unseen class. With `model_path`, that model is
    scored in place of the workdir's, which then needs only its scenes."""
    index = SceneIndex.of(workdir)
    split = (split or index.usual_split).lower()
    index.scenes(split)
    model = open_model(model_path, pick_device(workdir.device)) if model_path else None
    if isinstance(model, PartModel):
        raise InputError(f"{model_path} labels the parts of shapes. Use `e3dpc few-shot evaluate`.")
    fingerprint = f"{model.checkpoint().fingerprint():08x}" if model else None
    target = Target("evaluate", split, clicks, model=fingerprint)
    return build(workdir, target, partial(_work, model), force, shard)


def save_clouds(workdir: Workdir, folder: Path, out: Path) -> None:
    """Write an evaluation's predictions as PLY files, with the truth beside them."""
    started, card = time.time(), dataset_card(workdir)
    names = SceneIndex.of(workdir).scenes(read_metrics(folder)["split"])
    targets = {name: out / f"{name}.ply" for name in names}
    for name, target in targets.items():
        source = scene_path(workdir.require("preprocess"), name)
        labelling = Labelling.of_fields(card, _read_predictions(folder, name))
        write_scene_cloud(source, read_scene(workdir, name), labelling, target)
    remove_leftovers(targets.values(), started)


def _work(given: Model | None, job: Job) -> None:
    workdir, names = job.workdir, SceneIndex.of(job.workdir).scenes(str(job.target.split))
    model = given or workdir_model(workdir, pick_device(workdir.device))
    if given:
        stores = tuple(map(str, workdir_viewer(workdir).stores))
        model = model.with_options(
            ModelOptions(vision=job.settings.inference.vision, stores=stores)
        )
    if job.target.clicks:
        model = model.teach(simulated_clicks(training_split(workdir), job.target.clicks))
    own, card = job.share.of(names), dataset_card(workdir)
    model.card.log_matches(card)
    pending = [name for name in own if not _counts_path(job, name).exists()]
    with progress("evaluate", len(own), len(own) - len(pending)) as advance:
        for name in pending:
            _label_scene(job, model, card, name)
            advance()
    if job.shard is None:
        _merge(job, model.card, card, names)


def _tally(job: Job, card: ModelCard) -> Tally:
    # Another model's classifier has other classes than those that the sweep of η is over.
    fields = [name for name in ALL_FIELDS if name != "margin" or not job.target.model]
    return Tally(card.names, len(job.settings.scored_as_seen), fields)


def _counts_path(job: Job, name: str) -> Path:
    """Return the file of a scene's counts, whose presence says that the scene is finished."""
    return scene_path(job.scratch, name)


def _label_scene(job: Job, model: Model, card: ModelCard, name: str) -> None:
    cloud = read_scene(job.workdir, name)
    predictions = model.predict(cloud).points
    predictions["label"] = model.card.labels_in(card)[predictions["label"]]
    write_arrays(scene_path(job.out / "predictions", name), Labelling(card, predictions).fields())
    tally = _tally(job, card)
    tally.add(cloud.labels(job.settings.classes), predictions)
    write_arrays(_counts_path(job, name), tally.counts)


def _merge(job: Job, own: ModelCard, card: ModelCard, names: list[str]) -> None:
    """Add up the scenes' counts, and write the results. `own` is the model's card.

    Scenes are added in one order, so the sums are the same however the work was shared.
    """
    workdir, tally = job.workdir, _tally(job, card)
    for name in names:
        tally.absorb(read_arrays(_counts_path(job, name), "Delete it, and run again."))
    facts = {
        "dataset": card.dataset,
        "split": job.target.split,
        "setting": own.setting,
        "vision": own.has_vision,
        "clicks": own.clicks,
        "clicks_per_class": job.target.clicks,
        "seed": own.seed,
        "scenes": len(names),
        "scenes_shared_with_train": shared_with_train(workdir, names),
    }
    views = [_view(job, card, name) for name in evenly_spaced(names, VIEWED_SCENES)]
    curves = {} if job.target.model else load_curves(workdir, TRAINING_STAGES)
    write_results(job.out, card, facts, tally, views, curves)
    if not tally.true_counts.any() and job.settings.dataset in SUBMISSIONS:
        _write_submission(job, names)


def _view(job: Job, card: ModelCard, name: str) -> dict[str, Any]:
    cloud = read_scene(job.workdir, name)
    labelling = Labelling.of_fields(card, _read_predictions(job.out, name))
    truth = cloud.labels(job.settings.classes)
    return scene_view(name, cloud, labelling, truth)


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
