"""Stage 3: train the decoder to make a class's features from its vector."""

from pathlib import Path

import numpy as np
import torch

from stages.artifacts.checkpoints import CLEAN_ROWS_FILE, load_backbone, load_bank
from stages.artifacts.job import Job, build
from stages.artifacts.requirements import require_word_files
from stages.artifacts.scenes import training_split
from stages.artifacts.stage import Target
from stages.artifacts.workdir import Workdir
from stages.class_vectors.embed import class_vectors
from stages.evidence.examples import Examples
from stages.runtime.device import pick_device
from stages.runtime.randomness import seeded
from stages.storage import checkpoint
from stages.storage.arrays import write_arrays
from stages.training.loop import train
from stages.zero_shot.synthesis.compositions import read_compositions
from stages.zero_shot.synthesis.decoder_training import DecoderTrainer
from stages.zero_shot.synthesis.generator import Generator


def train_decoder(workdir: Workdir, force: bool = False) -> Path:
    require_word_files(workdir)
    return build(workdir, Target("train-decoder"), _work, force)


def _work(job: Job) -> None:
    settings, options = job.settings, job.settings.decoder
    device = pick_device(job.workdir.device)
    # With no unseen class there is nothing to synthesise, and no name needs a vector.
    zero_shot = bool(settings.unseen_classes)
    vectors = class_vectors(settings) if zero_shot else np.zeros((len(settings.classes), 1), "f4")
    backbone, bank = load_backbone(job.workdir), load_bank(job.workdir)
    real = Examples.of_bank(bank, backbone.columns(settings.features))

    rng = seeded(settings.seed)
    compositions = read_compositions(
        training_split(job.workdir), bank, backbone.spec.voxel_size, rng
    )
    seen_count, surroundings = len(settings.seen_classes), compositions.of_bank
    if options.real_features == "clean crops":
        rows = compositions.clean_rows(real.labels, seen_count)
        write_arrays(job.out / CLEAN_ROWS_FILE, {"rows": rows})
        real, surroundings = real.take(rows), surroundings[rows]
    generator = Generator(
        options,
        torch.from_numpy(vectors),
        torch.from_numpy(compositions.contexts),
        torch.from_numpy(compositions.shares),
        real.features.shape[1],
    ).to(device)
    features = torch.from_numpy(real.features).float().to(device)
    if settings.standardise:
        features = generator.standardise_on(features)
    if zero_shot:
        trainer = DecoderTrainer(
            generator.decoder, features, real.labels, surroundings, seen_count, options
        )
        train(
            trainer,
            trainer.losses,
            options,
            settings.seed,
            "decoder",
            job.training_folders,
            is_small=True,
        )
    generator.checkpoint().save(job.out / checkpoint.FILE_NAME)
