"""Stage 2: train the encoder on the seen classes, and bank a sample of its features."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stages.artifacts import checkpoint
from stages.artifacts.arrays import write_arrays
from stages.artifacts.graph import Target
from stages.artifacts.job import Job, build
from stages.artifacts.journal import Journal
from stages.artifacts.workdir import Workdir
from stages.encoders.backbone import Backbone
from stages.encoders.catalog import input_spec
from stages.geometry.survey import survey
from stages.geometry.voxels import InputSpec
from stages.runtime.allocator import keep_freed_memory
from stages.runtime.device import mixed_precision, pick_device, to_device
from stages.runtime.errors import InputError
from stages.runtime.progress import log, progress
from stages.runtime.shard import Shard
from stages.training.bank import BANK_FILE, draw_bank
from stages.training.blocks import BlockStore, scene_blocks, store_blocks
from stages.training.crops import draw_crops
from stages.training.loop import seeded, train
from stages.training.seen_scenes import UNLABELLED, marked_scenes, seen_scene_numbers, seen_scenes
from stages.training.team import Team, torchrun_team

TARGET = Target("train-encoder")
SURVEYED_SCENES = 9


def train_encoder(workdir: Workdir, force: bool = False) -> Path:
    """Under torchrun, the leader builds the artifact and the others join its training."""
    with torchrun_team(pick_device(workdir.device)) as team:
        if team.leads:
            folder = build(workdir, TARGET, lambda job: _lead(job, team), force)
            team.leaders(folder)
            return folder
        # The leader sends the folders of a job, if there is one, and then the artifact's.
        while not isinstance(message := team.leaders(None), Path):
            _trained(Job(workdir, TARGET, force, *message), team)
        return message


def _lead(job: Job, team: Team) -> None:
    team.leaders((job.out.resolve(), job.scratch.resolve()))
    backbone, blocks = _trained(job, team)
    bank = draw_bank(backbone, blocks, job.scratch, seeded(job.settings.seed))
    write_arrays(job.out / BANK_FILE, bank)
    backbone.checkpoint().save(job.out / checkpoint.FILE_NAME)


def _trained(job: Job, team: Team) -> tuple[Backbone, BlockStore]:
    settings, options = job.settings, job.settings.encoder
    device = pick_device(job.workdir.device)
    keep_freed_memory(of_any_size=options.name != "pyramid")
    spec = _input_spec(job.workdir)
    blocks = _voxelised(job, spec, team)
    seeded(settings.seed)
    backbone = Backbone(options, spec, len(settings.seen_classes)).to(device)
    shares = blocks.counts.sum(axis=0) / blocks.counts.sum()
    weights = to_device(((shares + 0.01) ** -options.rarity_weighting).astype(np.float32), device)

    def draw(rng: np.random.Generator) -> tuple[Any, Tensor]:
        crops = draw_crops(blocks, backbone, options.crops_per_step, rng)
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

    train(backbone, losses, options, settings.seed, "encoder", job, draw, team)
    return backbone, blocks


def _input_spec(workdir: Workdir) -> InputSpec:
    options, table = workdir.settings.encoder, workdir.settings.table
    scenes = seen_scenes(workdir, seen_scene_numbers(workdir, SURVEYED_SCENES))
    found = survey(scene.cloud for scene in scenes)
    channels = next(c for c in (options.channels, table.channels, found.channels) if c is not None)
    if absent := [name for name in channels if name not in found.channels]:
        raise InputError(f"The training scenes have no {absent[0]}. Take it out of 'channels'.")
    spec = input_spec(
        options, options.voxel_size or table.voxel_size or found.voxel_size, tuple(channels)
    )
    log.info("Voxels of %g m; inputs: %s", spec.voxel_size, ", ".join(["geometry", *channels]))
    return spec


def _voxelised(job: Job, spec: InputSpec, team: Team) -> BlockStore:
    """Each process voxelises a share of the scenes that no earlier attempt has."""
    options, classes = job.settings.encoder, job.settings.seen_classes
    journal = Journal(job.scratch, f"rank-{team.rank}")
    # Training could not visit more scenes than it draws crops.
    numbers = seen_scene_numbers(job.workdir, options.steps * options.crops_per_step * team.size)
    stored = {record["number"] for record in journal.records()}
    pending = team.leaders([number for number in numbers if number not in stored])
    own = Shard(team.rank, team.size).of(pending)
    read = seen_scenes if options.reject_crops == "never" else marked_scenes
    with progress("voxelise", len(own)) as advance:
        for scene in read(job.workdir, own):
            store_blocks(journal, scene.number, scene_blocks(scene, spec), len(classes))
            advance()
    team.wait()
    blocks = BlockStore(journal)
    if not blocks.scenes.issuperset(numbers):
        raise InputError(
            f"Rank {team.rank} does not yet see all that the others wrote to {job.scratch}. "
            "Run the same command again, with a workdir that all nodes share."
        )
    for entry, count in zip(classes, blocks.counts.sum(axis=0), strict=True):
        if count == 0:
            log.warning(
                "The seen class '%s' has no training points, so it is never predicted.", entry.name
            )
    return blocks
