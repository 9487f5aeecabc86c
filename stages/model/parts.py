"""Loading what earlier stages left in a workdir."""

import numpy as np

from stages.artifacts.arrays import read_arrays
from stages.artifacts.checkpoint import FILE_NAME, Checkpoint
from stages.artifacts.workdir import Workdir
from stages.encoders.backbone import Backbone
from stages.runtime.device import pick_device
from stages.training.bank import BANK_FILE
from stages.zero_shot.examples import EXAMPLES_FILE, Examples
from stages.zero_shot.word_match import word_affinity


def load_checkpoint(workdir: Workdir, stage: str) -> Checkpoint:
    return Checkpoint.load(workdir.require(stage) / FILE_NAME)


def load_backbone(workdir: Workdir) -> Backbone:
    return Backbone.restore(load_checkpoint(workdir, "train-encoder"), pick_device(workdir.device))


def load_bank(workdir: Workdir) -> dict[str, np.ndarray]:
    return read_arrays(
        workdir.require("train-encoder") / BANK_FILE, workdir.remedy("train-encoder")
    )


def load_examples(workdir: Workdir) -> Examples:
    """The bank's real features, and those that `synthesize` added."""
    path = workdir.require("synthesize") / EXAMPLES_FILE
    added = Examples.of_arrays(read_arrays(path, workdir.remedy("synthesize")))
    return Examples.joined([Examples.of_bank(load_bank(workdir), added.features.shape[1]), added])


def load_affinity(workdir: Workdir) -> np.ndarray:
    vectors = load_checkpoint(workdir, "train-decoder").tensors["decoder.vectors"]
    return word_affinity(vectors.numpy(), len(workdir.settings.seen_classes))
