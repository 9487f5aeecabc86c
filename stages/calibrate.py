"""Stage 6: fit the uncertainty that moves points from seen classes to unseen ones."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stages.artifacts import checkpoint
from stages.artifacts.graph import Target
from stages.artifacts.job import Job, build
from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.workdir import Workdir
from stages.model.card import ModelCard
from stages.model.parts import load_affinity, load_backbone, load_checkpoint, load_examples
from stages.runtime.device import pick_device
from stages.runtime.progress import log
from stages.runtime.spill import spill
from stages.training.blocks import scene_blocks
from stages.training.loop import seeded
from stages.training.seen_scenes import seen_scene_numbers, seen_scenes
from stages.zero_shot.classifier import Classifier
from stages.zero_shot.evidential_calibration import EvidentialCalibration
from stages.zero_shot.novelty_calibration import NoveltyCalibration
from stages.zero_shot.view import View

REFERENCE_SCENES = 20
REFERENCE_VOXELS = 600_000


def calibrate(workdir: Workdir, force: bool = False) -> Path:
    return build(workdir, Target("calibrate"), _work, force)


def _work(job: Job) -> None:
    workdir, settings = job.workdir, job.settings
    device = pick_device(workdir.device)
    classifier = Classifier.restore(load_checkpoint(workdir, "train-classifier"), device)
    for entry, description in zip(settings.unseen_classes, settings.descriptions, strict=True):
        if description.text and not description.has_facts:
            log.warning(
                "'%s' is described by a sentence alone, which only shapes its class vector. "
                "Facts such as above_floor, height and resembles find far more.",
                entry.name,
            )
    calibration: NoveltyCalibration | EvidentialCalibration
    if settings.calibration.method == "novelty":
        with spill(job.scratch) as views:
            calibration = NoveltyCalibration.fit(
                _reference_views(workdir),
                views,
                classifier,
                settings.calibration,
                [entry.name for entry in settings.seen_classes],
                settings.descriptions,
                load_affinity(workdir),
                seeded(settings.seed),
            )
    else:
        calibration = EvidentialCalibration.fit(load_examples(workdir), classifier, job, device)
    calibration.checkpoint().save(job.out / checkpoint.FILE_NAME)
    ModelCard.of(settings, SceneIndex.of(workdir)).save(job.out)


def _reference_views(workdir: Workdir) -> Iterator[tuple[View, np.ndarray]]:
    """A bounded sample of the training scenes. Segments need whole tiles, which the bank lacks."""
    backbone = load_backbone(workdir)
    numbers = seen_scene_numbers(workdir, REFERENCE_SCENES)
    for scene in seen_scenes(workdir, numbers):
        room = REFERENCE_VOXELS // len(numbers)
        for block in scene_blocks(scene, backbone.spec):
            yield View(backbone, block.voxels, workdir.settings.calibration.segments), block.labels
            if (room := room - len(block.voxels)) <= 0:
                break
