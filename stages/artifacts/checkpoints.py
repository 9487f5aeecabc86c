"""Loading what earlier stages left in a workdir, in the current format."""

import json
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from stages.artifacts.scene_index import SceneIndex
from stages.artifacts.stage import STAGES
from stages.artifacts.workdir import Workdir
from stages.clouds.read_options import dataset_conventions
from stages.encoders.backbone import Backbone
from stages.encoders.features import FeatureBlock
from stages.evidence.examples import EXAMPLES_FILE, Examples
from stages.evidence.knowledge import Knowledge
from stages.model.card import ModelCard, merged_ids
from stages.runtime.device import find_device, pick_device
from stages.storage.arrays import read_arrays
from stages.storage.checkpoint import FILE_NAME, Checkpoint
from stages.storage.migrations import migrated
from stages.training.bank import BANK_FILE
from stages.training.curves import Curve, read_curve

CARD_FILE = "card.json"
CLEAN_ROWS_FILE = "clean-rows.zarr.zip"


def load_checkpoint(workdir: Workdir, stage: str) -> Checkpoint:
    path, kind = workdir.require(stage) / FILE_NAME, STAGES[stage].checkpoint
    assert kind, f"{stage} declares no checkpoint"
    return migrated(kind, Checkpoint.load(path), workdir.format_version(stage), path)


def dataset_card(workdir: Workdir) -> ModelCard:
    """Return the card of the dataset's classes, whose free ids avoid all ids in its scenes."""
    index = SceneIndex.of(workdir)
    return ModelCard.of(workdir.settings, index.id_counts(list(index.counts)))


def load_card(workdir: Workdir) -> ModelCard:
    path = workdir.require("calibrate") / CARD_FILE
    version = workdir.format_version("calibrate")
    stored = migrated("card", json.loads(path.read_bytes()), version, path)
    settings = workdir.settings
    own = {"conventions": dataset_conventions(settings), "merged_ids": merged_ids(settings.classes)}
    return ModelCard(**stored | own)


def load_encoder(workdir: Workdir) -> Checkpoint:
    """Return the encoder's checkpoint, set to give the features that the settings ask for."""
    stored = load_checkpoint(workdir, "train-encoder")
    joins = workdir.settings.features == "first and last"
    return replace(stored, facts=stored.facts | {"joins_first_layer": joins})


def load_backbone(workdir: Workdir) -> Backbone:
    return Backbone.restore(load_encoder(workdir), pick_device(workdir.device))


def load_bank(workdir: Workdir) -> dict[str, np.ndarray]:
    """Return the bank, with the encoder's first layer among its features if the settings ask."""
    bank = _load_arrays(workdir, "train-encoder", BANK_FILE)
    if workdir.settings.features == "first and last":
        backbone = Backbone.restore(load_encoder(workdir), find_device("cpu"))
        last, context = np.hsplit(bank["features"], [backbone.encoder.feature_size])
        whole = backbone.joined(last, [FeatureBlock(context)], bank["inputs"])[:]
        bank["features"] = whole[:, : backbone.learnt_size].astype(np.float16)
    return bank


def load_examples(workdir: Workdir) -> Examples:
    """Return the real features that the decoder learnt from, and those that `synthesize` added."""
    added = Examples.of_arrays(_load_arrays(workdir, "synthesize", EXAMPLES_FILE))
    real = Examples.of_bank(load_bank(workdir), added.features.shape[1])
    if workdir.settings.decoder.real_features == "clean crops":
        real = real.take(_load_arrays(workdir, "train-decoder", CLEAN_ROWS_FILE)["rows"])
    return Examples.joined([real, added])


def _load_arrays(workdir: Workdir, stage: str, name: str) -> dict[str, np.ndarray]:
    return read_arrays(workdir.require(stage) / name, workdir.remedy(stage))


def load_knowledge(workdir: Workdir) -> Knowledge:
    vectors = load_checkpoint(workdir, "train-decoder").tensors["decoder.vectors"]
    return Knowledge.of(workdir.settings, vectors.numpy())


def load_curves(workdir: Workdir, stages: Iterable[str]) -> dict[str, Curve]:
    """Return the curves of those stages that trained a network, by their artifact's name."""
    curves = {STAGES[stage].folder: read_curve(workdir.require(stage)) for stage in stages}
    return {name: curve for name, curve in curves.items() if curve}
