"""The default calibration, which measures novelty and fuses it with all other evidence."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.special import softmax

from stages.config.description import Description
from stages.config.sections import CalibrationSettings
from stages.encoders.encoded_tile import EncodedTile
from stages.evidence.descriptions import LEAST_PART_FIT, Measures, part_fit
from stages.evidence.heights import ground_counts, height_logits, height_table
from stages.evidence.knowledge import Knowledge
from stages.evidence.novelty import (
    RANKS,
    NoveltyBank,
    NoveltySource,
    is_novel,
    normal_scores,
    novelty_ranks,
    patch_features,
    raw_novelty,
)
from stages.evidence.source import Observation, resemblance
from stages.geometry.grid import group_majority
from stages.geometry.partition import SegmentedTile
from stages.geometry.segments import averaged_over
from stages.runtime.randomness import seeded
from stages.runtime.spill import spill
from stages.storage.checkpoint import Checkpoint
from stages.zero_shot.calibration.protocol import Calibration, CalibrationInputs
from stages.zero_shot.classifier import Classifier, ClassifierOutputs
from stages.zero_shot.fusion import (
    likelihood_ratio,
    local_means,
    unseen_odds,
    usual_novelty,
    with_odds,
)

NEUTRAL_SCORE = 1.0
"""The novelty at which a class with examples is neither favoured nor held back."""
BANK_KEYS = ("bank.mean", "bank.spread", "bank.features", "bank.sparsity")


@dataclass(frozen=True)
class NoveltyCalibration(Calibration):
    options: CalibrationSettings
    knowledge: Knowledge
    bank: NoveltyBank
    levels: np.ndarray
    """The novelty of seen voxels at each of RANKS."""
    expectations: np.ndarray
    """(unseen,) each class's mean likelihood ratio over the seen training voxels."""
    by_height: np.ndarray
    """(2, seen) the `height_table`, which is 0 if heights have no say."""

    @classmethod
    def fit(cls, inputs: CalibrationInputs) -> "NoveltyCalibration":
        options, knowledge = inputs.settings.calibration, inputs.knowledge
        class_count = len(inputs.settings.classes)
        features, majorities, sizes, is_plain = [], [], [], []
        counts = np.zeros((2, len(knowledge.seen_names)), int)
        # The tiles are gone through three times, and wait on disk, without features, in between.
        with spill(inputs.folders.scratch) as stored:
            for reference in inputs.tiles:
                tile, labels = reference.tile, reference.labels
                patches = tile.segments.partition.patches
                features.append(patch_features(tile).astype(np.float16))
                majorities.append(group_majority(labels, patches))
                sizes.append(np.bincount(patches))
                # Variants are familiar, but the scenes alone say how novel the usual voxel is.
                is_plain.append(not reference.is_variant)
                if reference.is_variant:
                    continue
                if tile.segments.voxels.ground is not None:
                    counts += ground_counts(tile.segments.voxels, labels, counts.shape[1])
                outputs = inputs.classifier.outputs(tile.features, class_count)
                stored.append((tile.segments, tile.seen_logits, _shares(outputs, knowledge)))
            bank, distances = NoveltyBank.fit(
                np.concatenate(features),
                np.concatenate(majorities),
                np.concatenate(sizes),
                seeded(inputs.settings.seed),
            )
            by_tile = np.split(distances, np.cumsum([len(part) for part in sizes])[:-1])
            novelties = [
                raw_novelty(segments, own, options.segments)
                for (segments, _, _), own in zip(stored, compress(by_tile, is_plain), strict=True)
            ]
            levels = np.quantile(np.concatenate(novelties), RANKS)
            observations = (
                _observe(segments, logits, shares, novelty_ranks(values, levels))
                for (segments, logits, shares), values in zip(stored, novelties, strict=True)
            )
            sources, unseen = knowledge.sources(options), knowledge.unseen_labels
            ratios = np.concatenate([likelihood_ratio(sources, o, unseen) for o in observations])
        return cls(
            options,
            knowledge,
            bank,
            levels,
            ratios.mean(axis=0, dtype=np.float64),
            height_table(counts),
        )

    def novelty(self, tile: EncodedTile) -> np.ndarray:
        distances = self.bank.distances(patch_features(tile))
        return raw_novelty(tile.segments, distances, self.options.segments)

    def mean_novelty(self, novelty: np.ndarray) -> float:
        low, middle, high = np.interp([0.16, 0.5, 0.84], RANKS, self.levels)
        return float((novelty.mean() - middle) / max((high - low) / 2, 1e-3))

    def scores(
        self, tile: EncodedTile, novelty: np.ndarray, outputs: ClassifierOutputs
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (V, classes) probabilities, and the (V,) share of the seen training voxels that
        are less novel."""
        knowledge, seen_count = self.knowledge, len(self.knowledge.seen_names)
        ranks = novelty_ranks(novelty, self.levels)
        heights: np.ndarray | float = 0.0
        if self.by_height.any():
            heights = height_logits(tile.segments.voxels, self.by_height)
        observation = _observe(
            tile.segments, tile.seen_logits + heights, _shares(outputs, knowledge), ranks
        )
        scores = outputs.probabilities(among=~outputs.synthetic)
        self._share_out(scores[:, :seen_count], tile.seen_logits, heights)
        scores += averaged_over(scores, tile.segments.partition.patches)

        # A class with real examples is the classifier's to find, more readily where it is novel.
        others = np.arange(seen_count, outputs.class_count)
        novelty_bias = NoveltySource(others, self.options.example_slope, NEUTRAL_SCORE)
        scores[:, seen_count:] *= novelty_bias.evidence(observation).likelihood_ratio
        lack = outputs.lack_examples(knowledge.unseen_labels)
        if outputs.synthetic.any() and not lack.all():
            self._hold_to_descriptions(scores, observation, ~lack)
        scores /= scores.sum(axis=1, keepdims=True)

        if lack.any() and outputs.synthetic.any():
            odds = lack * self._odds(observation)
            scores = with_odds(scores, odds, seen_count)
        return scores, ranks

    def _share_out(self, seen: np.ndarray, head: np.ndarray, heights: np.ndarray | float) -> None:
        """Share each row's sum of (V, seen) scores out again, with heights and the encoder's own
        head. That has learnt from every training voxel, and the classifier only from a sample."""
        weight = self.options.head_weight
        logits = (1 - weight) * np.log(seen + 1e-12) + weight * np.asfortranarray(head) + heights
        seen[:] = softmax(logits, axis=1) * seen.sum(axis=1, keepdims=True)

    def _hold_to_descriptions(
        self, scores: np.ndarray, observation: Observation, is_pooled: np.ndarray
    ) -> None:
        """Lower the scores of the classes that were learnt from the pool, where they do not fit
        their descriptions, and in a new kind of place, where all looks as strange as the pool."""
        tile, knowledge = observation.tile, self.knowledge
        ratio = np.exp(-self.options.example_slope * usual_novelty(observation))
        measures = Measures(tile)
        for column in np.flatnonzero(is_pooled):
            fit = part_fit(measures, knowledge.descriptions[column])
            fit = LEAST_PART_FIT + averaged_over(fit, tile.partition.regions)
            scores[:, knowledge.unseen_labels[column]] *= ratio * fit

    def _odds(self, observation: Observation) -> np.ndarray:
        options, knowledge = self.options, self.knowledge
        ratio = likelihood_ratio(knowledge.sources(options), observation, knowledge.unseen_labels)
        local: np.ndarray | float = 0.0
        if options.local_reference and knowledge.by_name_alone.any():
            # A name cannot tell a new class from a new kind of place, where everything is novel.
            local = knowledge.by_name_alone * local_means(observation.tile.voxels.xyz, ratio)
        return unseen_odds(ratio, self.expectations, options.unseen_prior, local)

    def checkpoint(self) -> Checkpoint:
        bank, knowledge = self.bank, self.knowledge
        banked = (bank.mean, bank.spread, bank.features, bank.sparsity)
        arrays = dict(zip(BANK_KEYS, banked, strict=True)) | {
            "affinity": knowledge.affinity,
            "levels": self.levels,
            "expectations": self.expectations,
            "by_height": self.by_height,
        }
        facts = {
            "options": self.options.model_dump(mode="json"),
            "seen_names": knowledge.seen_names,
            "descriptions": [d.model_dump(mode="json") for d in knowledge.descriptions],
        }
        return Checkpoint.of_arrays(arrays, facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint, classifier: Classifier) -> "NoveltyCalibration":
        facts, arrays = checkpoint.facts, checkpoint.arrays()
        descriptions = tuple(Description(**stored) for stored in facts["descriptions"])
        return cls(
            CalibrationSettings(**facts["options"]),
            Knowledge(tuple(facts["seen_names"]), descriptions, arrays["affinity"]),
            NoveltyBank(*(arrays[key] for key in BANK_KEYS)),
            arrays["levels"],
            arrays["expectations"],
            arrays["by_height"],
        )


def _shares(outputs: ClassifierOutputs, knowledge: Knowledge) -> np.ndarray | None:
    """Return the (V, unseen) probabilities among the synthetic classes, if there are any."""
    if not outputs.synthetic.any():
        return None
    return outputs.probabilities(among=outputs.synthetic)[:, knowledge.unseen_labels]


def _observe(
    tile: SegmentedTile, seen_logits: np.ndarray, shares: np.ndarray | None, ranks: np.ndarray
) -> Observation:
    scores = normal_scores(ranks)
    return Observation(tile, resemblance(seen_logits), scores, is_novel(tile, scores), shares)
