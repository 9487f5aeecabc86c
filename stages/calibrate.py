"""Stage 6: fit the uncertainty that moves points from seen classes to unseen ones."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stages.artifacts.checkpoints import (
    CARD_FILE,
    dataset_card,
    load_backbone,
    load_checkpoint,
    load_examples,
    load_knowledge,
)
from stages.artifacts.job import Job, build
from stages.artifacts.scenes import training_split
from stages.artifacts.stage import Target
from stages.artifacts.workdir import Workdir
from stages.config.library import log_library_use
from stages.encoders.encoded_tile import encode_tile
from stages.runtime.device import pick_device
from stages.runtime.progress import log
from stages.storage import checkpoint
from stages.storage.files import write_json
from stages.training.blocks import Block, scene_blocks
from stages.training.plan import TrainingPlan
from stages.training.variants import variant_blocks
from stages.zero_shot.calibration.protocol import CalibrationInputs, ReferenceTile
from stages.zero_shot.catalog import CALIBRATIONS
from stages.zero_shot.classifier import Classifier

REFERENCE_SCENES = 20
REFERENCE_VOXELS = 600_000
REFERENCE_VARIANTS, REFERENCE_VARIANT_VOXELS, PER_TRAINED_VARIANT = 64, 4000, 16


def calibrate(workdir: Workdir, force: bool = False) -> Path:
    return build(workdir, Target("calibrate"), _work, force)


def _work(job: Job) -> None:
    workdir, settings = job.workdir, job.settings
    device = pick_device(workdir.device)
    classifier = Classifier.restore(load_checkpoint(workdir, "train-classifier"), device)
    if settings.library and settings.may_describe:
        log_library_use(settings.unseen_classes)
    for entry, description in zip(settings.unseen_classes, settings.descriptions, strict=True):
        if description.text and not description.has_facts:
            log.warning(
                "'%s' is described by a sentence alone, which only shapes its class vector. "
                "Facts such as above_floor, height and resembles find far more.",
                entry.name,
            )
    inputs = CalibrationInputs(
        settings,
        classifier,
        load_examples(workdir),
        load_knowledge(workdir),
        _reference_tiles(workdir),
        job.training_folders,
    )
    calibration = CALIBRATIONS[settings.calibration.method].fit(inputs)
    calibration.checkpoint().save(job.out / checkpoint.FILE_NAME)
    card = dataset_card(workdir)
    write_json(job.out / CARD_FILE, card.model_dump(exclude={"conventions", "merged_ids"}))


def _reference_tiles(workdir: Workdir) -> Iterator[ReferenceTile]:
    """Yield a bounded sample of the training scenes, each with some variants if the encoder was
    trained on such. Segments need whole tiles, not the bank."""
    backbone, split = load_backbone(workdir), training_split(workdir)
    numbers, settings = split.seen_scene_numbers(REFERENCE_SCENES), workdir.settings
    plan = TrainingPlan(backbone.options, backbone.spec)
    # After the briefest of trainings, they would take most of a run's time.
    wanted = min(REFERENCE_VARIANTS * plan.variation, PER_TRAINED_VARIANT * plan.variants)
    count = math.ceil(wanted / len(numbers))

    def encoded(block: Block, is_variant: bool) -> ReferenceTile:
        tile = encode_tile(backbone, block.voxels, settings.calibration.segments)
        return ReferenceTile(tile, block.labels, is_variant)

    for scene in split.seen_scenes(numbers):
        room = REFERENCE_VOXELS // len(numbers)
        for block in scene_blocks(scene, backbone.spec):
            yield encoded(block, False)
            if (room := room - len(block.voxels)) <= 0:
                break
        rng = np.random.default_rng([settings.seed, 1, scene.number])
        for block in variant_blocks(scene, backbone.spec, count, REFERENCE_VARIANT_VOXELS, rng):
            yield encoded(block, True)
