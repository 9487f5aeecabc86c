"""Stage 2: train the encoder on the seen classes, and bank a sample of its features."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stages.artifacts.job import Job, build
from stages.artifacts.scenes import training_split
from stages.artifacts.stage import Target
from stages.artifacts.workdir import Workdir
from stages.encoders.backbone import Backbone
from stages.encoders.catalog import ENCODERS, input_spec
from stages.geometry.input_spec import infer_input_spec
from stages.geometry.voxels import InputSpec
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
from stages.training.process_group import ProcessGroup, torchrun_group
from stages.training.scenes import UNLABELLED, TrainingSplit

TARGET = Target("train-encoder")
SURVEYED_SCENES = 9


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
    backbone, blocks = _trained(job, group)
    bank = draw_bank(backbone, blocks, job.scratch, seeded(job.settings.seed))
    write_arrays(job.out / BANK_FILE, bank)
    backbone.checkpoint().save(job.out / checkpoint.FILE_NAME)


def _trained(job: Job, group: ProcessGroup) -> tuple[Backbone, BlockStore]:
    settings, options = job.settings, job.settings.encoder
    device = pick_device(job.workdir.device)
    keep_freed_memory(of_any_size=not ENCODERS[options.name].sees_whole_tiles)
    split = training_split(job.workdir)
    spec = _input_spec(split)
    blocks = _voxelised(job, split, spec, group)
    seeded(settings.seed)
    backbone = Backbone(options, spec, len(settings.seen_classes)).to(device)
    shares = blocks.counts.sum(axis=0) / blocks.counts.sum()
    weights = to_device(((shares + 0.01) ** -options.rarity_weighting).astype(np.float32), device)

    def draw(rng: np.random.Generator) -> tuple[Any, Tensor]:
        crops = draw_crops(blocks, backbone.encoder, options.crops_per_step, rng)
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

    train(backbone, losses, options, settings.seed, "encoder", job.training_folders, draw, group)
    return backbone, blocks


def _input_spec(split: TrainingSplit) -> InputSpec:
    options, table = split.settings.encoder, split.settings.table
    scenes = split.seen_scenes(split.seen_scene_numbers(SURVEYED_SCENES))
    found = infer_input_spec(scene.cloud for scene in scenes)
    channels = next(c for c in (options.channels, table.channels, found.channels) if c is not None)
    if absent := [name for name in channels if name not in found.channels]:
        raise InputError(f"The training scenes have no {absent[0]}. Take it out of 'channels'.")
    spec = input_spec(
        options, options.voxel_size or table.voxel_size or found.voxel_size, tuple(channels)
    )
    log.info("Voxels of %g m; inputs: %s", spec.voxel_size, ", ".join(["geometry", *channels]))
    return spec


def _voxelised(job: Job, split: TrainingSplit, spec: InputSpec, group: ProcessGroup) -> BlockStore:
    """Return the training scenes as blocks of voxels.

    Each process voxelises a share of the scenes that no earlier attempt has.
    """
    options, classes = job.settings.encoder, job.settings.seen_classes
    journal = Journal(job.scratch, f"rank-{group.rank}")
    # Training could not visit more scenes than it draws crops.
    numbers = split.seen_scene_numbers(options.steps * options.crops_per_step * group.size)
    stored = {record["number"] for record in journal.records()}
    pending = group.broadcast([number for number in numbers if number not in stored])
    own = Shard(group.rank, group.size).of(pending)
    read = split.seen_scenes if options.reject_crops == "never" else split.marked_scenes
    with progress("voxelise", len(own)) as advance:
        for scene in read(own):
            store_blocks(journal, scene.number, scene_blocks(scene, spec), len(classes))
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
