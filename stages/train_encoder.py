"""Stage 2: train the encoder on the seen classes, and bank a sample of its features."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from stages.artifacts import checkpoint
from stages.artifacts.arrays import write_arrays
from stages.artifacts.graph import Target
from stages.artifacts.job import Job, build
from stages.artifacts.workdir import Workdir
from stages.encoders.backbone import Backbone
from stages.encoders.catalog import input_spec
from stages.geometry.survey import survey
from stages.geometry.voxels import InputSpec
from stages.runtime.allocator import keep_freed_memory
from stages.runtime.device import mixed_precision, pick_device
from stages.runtime.errors import InputError
from stages.runtime.progress import log, progress
from stages.training.bank import BANK_FILE, draw_bank
from stages.training.blocks import BlockStore, scene_blocks
from stages.training.crops import draw_crops
from stages.training.loop import Losses, seeded, train
from stages.training.seen_scenes import UNLABELLED, marked_scenes, seen_scene_numbers, seen_scenes

SURVEYED_SCENES = 9


def train_encoder(workdir: Workdir, force: bool = False) -> Path:
    return build(workdir, Target("train-encoder"), _work, force)


def _work(job: Job) -> None:
    settings, options = job.settings, job.settings.encoder
    device = pick_device(job.workdir.device)
    keep_freed_memory(of_any_size=options.name != "pyramid")
    spec = _input_spec(job.workdir)
    with tempfile.TemporaryFile(dir=job.scratch) as file:
        blocks = BlockStore(file, len(settings.seen_classes))
        _fill(blocks, job.workdir, spec)
        rng = seeded(settings.seed)
        backbone = Backbone(options, spec, len(settings.seen_classes)).to(device)
        train(backbone, _losses(backbone, blocks, device), options, settings.seed, "encoder", job)
        write_arrays(job.out / BANK_FILE, draw_bank(backbone, blocks, job.scratch, rng))
    backbone.checkpoint().save(job.out / checkpoint.FILE_NAME)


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


def _fill(blocks: BlockStore, workdir: Workdir, spec: InputSpec) -> None:
    options = workdir.settings.encoder
    # Training could not visit more scenes than it draws crops.
    numbers = seen_scene_numbers(workdir, options.steps * options.crops_per_step)
    with progress("voxelise", len(numbers)) as advance:
        read = seen_scenes if options.reject_crops == "never" else marked_scenes
        for scene in read(workdir, numbers):
            for block in scene_blocks(scene, spec):
                blocks.append(block)
            advance()
    for entry, count in zip(workdir.settings.seen_classes, blocks.counts.sum(axis=0), strict=True):
        if count == 0:
            log.warning(
                "The seen class '%s' has no training points, so it is never predicted.", entry.name
            )


def _losses(backbone: Backbone, blocks: BlockStore, device: torch.device) -> Losses:
    options = backbone.options
    shares = blocks.counts.sum(axis=0) / blocks.counts.sum()
    weights = torch.tensor(
        (shares + 0.01) ** -options.rarity_weighting, dtype=torch.float32, device=device
    )

    def losses(rng: np.random.Generator) -> dict[str, Tensor]:
        crops = draw_crops(blocks, backbone, options.crops_per_step, rng)
        labels = torch.from_numpy(np.concatenate([crop.labels for crop in crops])).to(device)
        with mixed_precision(device):
            logits = backbone.head(backbone.encoder([crop.voxels for crop in crops]))
        # With classes along the middle axis, the softmax is vectorised over the points.
        loss = torch.nn.functional.cross_entropy(
            logits.float().T[None], labels.long()[None], weights, ignore_index=UNLABELLED
        )
        return {"cross-entropy": loss}

    return losses
