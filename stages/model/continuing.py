"""Continuing from a trained model on another dataset, whose labels may be few."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax

from stages.clouds.cloud import CHANNEL_WIDTHS, Cloud
from stages.config.sections import EncoderSettings
from stages.config.settings import Settings
from stages.encoders.backbone import Backbone
from stages.encoders.encoded_tile import encode_tile
from stages.evidence.examples import Examples
from stages.geometry.segments import averaged_over
from stages.geometry.terrain import TERRAIN_INPUTS
from stages.geometry.voxels import GEOMETRY_INPUTS, InputSpec, voxel_tiles
from stages.model.scene_model import SceneModel
from stages.runtime.errors import InputError
from stages.zero_shot.classifier import Classifier
from stages.zero_shot.whole_scenes import sampled_examples, with_shares

NETWORK_SETTINGS = ("name", "widths", "depths", "feature_size", "geometry", "window")
FIRST_LAYER = "stem.0.0.weight"
EVEN_LABELS = 100
"""This many new labels weigh as much as all that the model has learnt from before."""


@dataclass(frozen=True)
class StartingModel:
    model: SceneModel
    labels: np.ndarray
    """The seen class of the new dataset that each of its classes is, or -1."""

    def options(self, settings: Settings) -> EncoderSettings:
        """Return the settings with the model's own network. Refuse any that ask for another."""
        backbone, asked, usual = self.model.backbone, settings.encoder, EncoderSettings()
        own = {name: getattr(backbone.options, name) for name in NETWORK_SETTINGS}
        own["voxel_size"] = backbone.spec.voxel_size
        stated = dict(asked) | {"voxel_size": asked.voxel_size or settings.table.voxel_size}
        for name, value in own.items():
            if stated[name] not in (value, getattr(usual, name)):
                raise InputError(
                    f"The model of --init has encoder.{name}={value}, which must stay."
                )
        return asked.model_copy(update=own)

    @torch.no_grad()
    def copy_into(self, backbone: Backbone) -> None:
        """Give a new backbone the encoder's weights, and the head's for the classes that stay."""
        old = self.model.backbone
        weights = old.encoder.state_dict()
        if backbone.spec.channels != old.spec.channels:
            weights[FIRST_LAYER] = _for_inputs(weights[FIRST_LAYER], old.spec, backbone.spec)
        backbone.encoder.load_state_dict(weights)
        if isinstance(head := backbone.head, torch.nn.Linear) and isinstance(old.head, type(head)):
            for before, label in enumerate(self.labels[: old.seen_count].tolist()):
                if label >= 0:
                    head.weight[label], head.bias[label] = (
                        old.head.weight[before],
                        old.head.bias[before],
                    )


def _for_inputs(weights: torch.Tensor, old: InputSpec, new: InputSpec) -> torch.Tensor:
    """Return a layer's (F, I) weights for other channels. A new one has no effect at first."""
    parts = [weights[:, :GEOMETRY_INPUTS]]
    for name in new.channels:
        blank = weights.new_zeros(len(weights), CHANNEL_WIDTHS[name] + 1)
        parts.append(weights[:, old.columns(name)] if name in old.channels else blank)
    return torch.cat([*parts, weights[:, old.width - TERRAIN_INPUTS * old.relief :]], dim=1)


@dataclass(frozen=True)
class LabelCompletion:
    """The starting model's encoder, under a classifier that has also seen the new labels."""

    backbone: Backbone
    classifier: Classifier | None
    """Without one, the encoder has been trained on the new labels, and its own head decides."""
    class_count: int

    @classmethod
    def fit(
        cls, start: StartingModel, scenes: Iterable[tuple[Cloud, np.ndarray]], settings: Settings
    ) -> "LabelCompletion":
        """Learn from scenes and their (N,) labels, most of which are -1."""
        backbone, old = start.model.backbone, start.model.examples
        rng, parts = np.random.default_rng(settings.seed), []
        columns, count = old.features.shape[1], len(settings.seen_classes)
        for cloud, labels in scenes:
            for tile in voxel_tiles(cloud, backbone.spec, backbone.spec.block_voxels):
                if len(rows := np.flatnonzero(labels[tile.rows] >= 0)):
                    features = backbone.extract_features(tile.voxels)[0]
                    rows = rng.permutation(rows)[: backbone.spec.block_voxels]
                    own = features[tile.voxel_of_row[rows]][:, :columns]
                    parts += sampled_examples(own, labels[tile.rows[rows]], rng)
        new = with_shares(parts, columns)
        labels = np.append(start.labels, -1)[old.labels].astype(np.int16)
        rows = (labels >= 0) & ~old.synthetic
        shares = old.shares[rows] * np.float32(EVEN_LABELS / max(len(new.labels), 1))
        kept = Examples(old.features[rows], labels[rows], shares, old.synthetic[rows])
        classifier = Classifier.fit(
            Examples.joined([kept, new]), settings.classifier, count, settings.seed, backbone.device
        )
        return cls(backbone, classifier, count)

    def completed(self, cloud: Cloud, labels: np.ndarray) -> np.ndarray:
        """Return the (N,) labels with the classifier's in place of -1."""
        found, spec = labels.copy(), self.backbone.spec
        for tile in voxel_tiles(cloud, spec, spec.block_voxels):
            encoded = encode_tile(self.backbone, tile.voxels)
            if self.classifier:
                scores = self.classifier.outputs(encoded.features, self.class_count).probabilities()
            else:
                scores = softmax(encoded.seen_logits, axis=1)
            scores += averaged_over(scores, encoded.segments.partition.patches)
            found[tile.rows] = scores.argmax(axis=1)[tile.voxel_of_row]
        return np.where(labels >= 0, labels, found)
