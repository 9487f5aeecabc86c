"""Stage 2: train the encoder on the seen classes, and bank a sample of its features."""

from bisect import bisect_left
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stages.artifacts.job import Job, build
from stages.artifacts.scenes import training_split
from stages.artifacts.stage import Target
from stages.artifacts.starting_model import starting_model
from stages.artifacts.workdir import Workdir
from stages.encoders.backbone import Backbone
from stages.encoders.catalog import ENCODERS
from stages.runtime.allocator import keep_freed_memory
from stages.runtime.device import mixed_precision, pick_device, to_device
from stages.runtime.errors import InputError
from stages.runtime.progress import log, progress
from stages.runtime.randomness import seeded
from stages.runtime.shard import Shard
from stages.storage import checkpoint
from stages.storage.arrays import write_arrays
from stages.storage.journal import Journal
from stages.training.bank import BANK_FILE, draw_bank
from stages.training.blocks import BlockStore, scene_blocks, store_blocks
from stages.training.crops import draw_crops
from stages.training.loop import train
from stages.training.plan import VARIANT_VOXELS, TrainingPlan
from stages.training.process_group import ProcessGroup, torchrun_group
from stages.training.scenes import UNLABELLED, TrainingSplit
from stages.training.variants import variant_blocks

TARGET = Target("train-encoder")


def train_encoder(workdir: Workdir, force: bool = False) -> Path:
    """Train the encoder, and return its folder.

    Under torchrun, the leader builds the artifact and the others join its training.
    """
    with torchrun_group(pick_device(workdir.device)) as group:
        if group.is_leader:
            folder = build(workdir, TARGET, lambda job: _lead(job, group), force)
            group.broadcast(folder)
            return folder
        # The leader sends the folders of a job, if there is one, and then the artifact's.
        while not isinstance(message := group.broadcast(None), Path):
            _trained(Job(workdir, TARGET, force, *message), group)
        return message


def _lead(job: Job, group: ProcessGroup) -> None:
    group.broadcast((job.out.resolve(), job.scratch.resolve()))
    backbone = _trained(job, group)
    variation, rng = backbone.options.variation or 0, seeded(job.settings.seed)
    bank = draw_bank(backbone, _journal(job, group), variation, rng)
    write_arrays(job.out / BANK_FILE, bank)
    backbone.checkpoint().save(job.out / checkpoint.FILE_NAME)


def _journal(job: Job, group: ProcessGroup) -> Journal:
    return Journal(job.scratch, f"rank-{group.rank}")


def _trained(job: Job, group: ProcessGroup) -> Backbone:
    settings, device = job.settings, pick_device(job.workdir.device)
    split = training_split(job.workdir, has_encoder=False)
    if start := starting_model(job.workdir) if settings.init else None:
        plan = TrainingPlan.of(split, start.options(settings), start.model.backbone.spec)
    else:
        plan = TrainingPlan.of(split, settings.encoder)
    options, spec, is_whole = plan.options, plan.spec, ENCODERS[plan.options.name].sees_whole_tiles
    inputs = ", ".join(["geometry", *spec.channels])
    log.info("Voxels of %g m; inputs: %s; %d steps", spec.voxel_size, inputs, plan.steps)
    keep_freed_memory(of_any_size=not is_whole)
    blocks = _voxelised(job, split, plan, group)
    variants = BlockStore(_journal(job, group), "variants")
    seeded(settings.seed)
    backbone = Backbone(options, spec, len(settings.seen_classes)).to(device)
    if start:
        start.copy_into(backbone)
    shares = blocks.counts.sum(axis=0) / blocks.counts.sum()
    weights = to_device(((shares + 0.01) ** -options.rarity_weighting).astype(np.float32), device)
    # However many CPUs there are, so that their number does not change the training.
    parts = 2 if is_whole and device.type == "cpu" and options.crops_per_step % 2 == 0 else 1

    def draw(rng: np.random.Generator) -> tuple[Any, Tensor]:
        count = options.crops_per_step // parts
        varied = rng.binomial(count, plan.variation) if variants else 0
        crops = draw_crops(blocks, backbone.encoder, count - varied, rng)
        crops += draw_crops(variants, backbone.encoder, varied, rng)
        labels = np.concatenate([crop.labels for crop in crops], dtype=np.int64)
        return backbone.encoder.prepare([crop.voxels for crop in crops]), to_device(labels, device)

    def losses(batch: tuple[Any, Tensor]) -> dict[str, Tensor]:
        with mixed_precision(device):
            logits = backbone.head(backbone.encoder(batch[0]))
        # With classes along the middle axis, the softmax is vectorised over the points.
        loss = torch.nn.functional.cross_entropy(
            logits.float().T[None], batch[1][None], weights, ignore_index=UNLABELLED
        )
        return {"cross-entropy": loss}

    folders = job.training_folders
    train(backbone, losses, options, settings.seed, "encoder", folders, draw, group, parts)
    return backbone


def _voxelised(
    job: Job, split: TrainingSplit, plan: TrainingPlan, group: ProcessGroup
) -> BlockStore:
    """Return the training scenes as blocks of voxels.

    Each process voxelises a share of the scenes that no earlier attempt has.
    """
    options, classes, journal = plan.options, job.settings.seen_classes, _journal(job, group)
    # Training could not visit more scenes than it draws crops.
    numbers = split.seen_scene_numbers(plan.steps * options.crops_per_step * group.size)
    stored = {record["number"] for record in journal.records()}
    pending = group.broadcast([number for number in numbers if number not in stored])
    own = Shard(group.rank, group.size).of(pending)
    read = split.seen_scenes if options.reject_crops == "never" else split.marked_scenes
    with progress("voxelise", len(own)) as advance:
        for scene in read(own):
            count = len(
                Shard(bisect_left(numbers, scene.number), len(numbers)).of(range(plan.variants))
            )
            rng = np.random.default_rng([job.settings.seed, 0, scene.number])
            variants = variant_blocks(scene, plan.spec, count, VARIANT_VOXELS, rng)
            store_blocks(
                journal, scene.number, scene_blocks(scene, plan.spec), len(classes), variants
            )
            advance()
    group.wait()
    blocks = BlockStore(journal)
    if not blocks.scenes.issuperset(numbers):
        raise InputError(
            f"Rank {group.rank} does not yet see all that the others wrote to {job.scratch}. "
            "Run the same command again, with a workdir that all nodes share."
        )
    for entry, count in zip(classes, blocks.counts.sum(axis=0), strict=True):
        if count == 0:
            log.warning(
                "The seen class '%s' has no training points, so it is never predicted.", entry.name
            )
    return blocks
