"""Adding sight to the scores that all other evidence has given.

An unseen class gets odds of its own from its look, its description and the novelty, measured
against the seen training voxels as in `fusion`. The odds that it had without sight stay, and rise
or fall with its look. Every effect of sight is scaled by the trust that it has earned.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stages.config.description import Description
from stages.evidence.calibrated_sight import CalibratedSight
from stages.evidence.descriptions import (
    LEAST_OBJECT_FIT,
    LEAST_PART_FIT,
    TOUCHING_LINKS,
    Measures,
    least_size_fit,
    likeness,
    part_fit,
)
from stages.evidence.knowledge import Knowledge
from stages.evidence.source import Observation
from stages.geometry.partition import SegmentedTile
from stages.geometry.segments import membership, segment_means
from stages.geometry.voxels import InputSpec, voxel_tiles
from stages.runtime.errors import InputError
from stages.runtime.progress import log, progress
from stages.storage.checkpoint import Checkpoint
from stages.training.scenes import UNLABELLED, TrainingSplit
from stages.vision.siglip import VisionModel
from stages.vision.viewer import Looks, Viewer
from stages.zero_shot.fusion import usual_novelty

SIGHT_FILE = "sight.safetensors"
REFERENCE_SCENES, REFERENCE_VOXELS = 10, 300_000
LOOK_POWER, PART_POWER, LIKENESS_POWER = 1.2, 3.0, 1.5
SIGHT_PRIOR, LEAST_EXPECTATION = 0.4, 0.7
KEPT_SHARE, KEPT_POWER = 0.35, 0.55
"""What stays of the odds from all other evidence, and how closely they follow sight's ratio."""
SEEN_POWER, WEAK_SEEN_PRIOR = 0.3, 0.0012
"""How much sight counts among the seen classes, and how readily it alone gives a rare one."""
NOVELTY_SLOPE = 1.9
FAMILIAR = 0.33
"""A described class keeps this ratio where nothing is novel, as a board on a wall hardly is."""
SPILL, SPILLING_VOXELS = 0.4, 30
"""A thing's look spills onto its neighbours, so a region loses this share of its gap to them."""
SPECK_VOXELS = {"indoor": 90, "street": 30, "aerial": 10}
"""An object of a class without stated sizes keeps 1/e of its odds at this size."""


@dataclass(frozen=True)
class SightFusion:
    sight: CalibratedSight
    prompt: str
    """The first class's, by whose vector a copy of the vision model is recognised."""
    seen_names: tuple[str, ...]
    descriptions: tuple[Description, ...]
    """One for each unseen class, which is empty if only its name is known."""
    expectations: np.ndarray
    """(unseen,) each class's mean likelihood ratio over the seen training voxels."""
    rarity: np.ndarray
    """(seen,) how many training tiles there are for each one that has the class."""

    @classmethod
    def fit(
        cls,
        tiles: Sequence[tuple[Looks, np.ndarray]],
        prompts: Sequence[str],
        knowledge: Knowledge,
        model: VisionModel,
    ) -> "SightFusion":
        """Measure sight on training tiles, given their looks and their (V,) seen labels."""
        names, descriptions = knowledge.seen_names, knowledge.descriptions
        if not tiles:
            raise InputError("The training scenes have too few points for --vision to look at.")
        counts = [
            membership(looks.tile.partition.regions) @ (labels[:, None] == np.arange(len(names)))
            for looks, labels in tiles
        ]
        sight = CalibratedSight.fit(
            model.word_vectors(prompts),
            np.concatenate([looks.vectors for looks, _ in tiles]),
            np.concatenate(counts),
        )
        places = " and ".join(sorted({looks.place for looks, _ in tiles}))
        log.info(
            "The scenes are taken for %s. Sight has earned a trust of %.2f, of 1.",
            places,
            sight.trust,
        )
        ratios = [
            _ratios(sight.log_ratios(own.vectors), own.tile, descriptions) for own, _ in tiles
        ]
        sizes = np.concatenate(counts).sum(axis=1)
        rarity = (len(tiles) + 1) / (1 + np.sum([own.any(axis=0) for own in counts], axis=0))
        expectations = sizes @ np.concatenate(ratios) / sizes.sum()
        return cls(sight, prompts[0], names, descriptions, expectations, rarity)

    def rescored(
        self, scores: np.ndarray, looks: Looks, observation: Observation, lack: np.ndarray
    ) -> np.ndarray:
        """Return (V, classes) probabilities, from those without sight.

        `lack` is a (unseen,) mask of the classes without examples.
        """
        trust, count, regions = self.sight.trust, len(self.rarity), looks.tile.partition.regions
        logs = self.sight.log_ratios(looks.vectors)
        scores = scores / scores[:, :count].sum(axis=1, keepdims=True).clip(1e-9)
        seen, odds = scores[:, :count], scores[:, count : count + len(lack)]
        novelty = _novelty_ratio(observation)

        ratio = _ratios(logs, looks.tile, self.descriptions)
        ratio /= self.expectations + LEAST_EXPECTATION
        trusts = trust * self.sight.distinctness
        odds *= ((KEPT_SHARE**lack * ratio**KEPT_POWER) ** trusts)[regions]
        for column, description in enumerate(self.descriptions):
            alike = likeness(observation, description, self.seen_names) ** LIKENESS_POWER
            own = trusts[column] * lack[column] * SIGHT_PRIOR * ratio[:, column]
            odds[:, column] += own[regions] * (novelty + FAMILIAR * description.has_facts) * alike

        weak = trust * WEAK_SEEN_PRIOR * self.rarity * np.exp(LOOK_POWER * logs[:, :count])
        seen *= np.exp(trust * SEEN_POWER * logs[:, :count])[regions]
        seen += novelty[:, None] * weak[regions]
        seen /= seen.sum(axis=1, keepdims=True).clip(1e-20)

        best = scores.argmax(axis=1)
        for label, description in enumerate(self.descriptions, count):
            if len(rows := np.flatnonzero(best == label)):
                scores[rows, label] *= (
                    _object_fit(looks, rows, description) ** trusts[label - count]
                )
        return scores / scores.sum(axis=1, keepdims=True)

    def checkpoint(self) -> Checkpoint:
        sight = self.sight
        arrays = {
            "words": sight.words,
            "bias": sight.bias,
            "log_prior": sight.log_prior,
            "distinctness": sight.distinctness,
            "expectations": self.expectations,
            "rarity": self.rarity,
        }
        facts = {
            "sharpness": sight.sharpness,
            "trust": sight.trust,
            "prompt": self.prompt,
            "seen_names": self.seen_names,
            "descriptions": [own.model_dump(mode="json") for own in self.descriptions],
        }
        return Checkpoint.of_arrays(arrays, facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint) -> "SightFusion":
        facts, arrays = checkpoint.facts, checkpoint.arrays()
        sight = CalibratedSight(
            arrays["words"],
            facts["sharpness"],
            arrays["bias"],
            arrays["log_prior"],
            facts["trust"],
            arrays["distinctness"],
        )
        descriptions = tuple(Description(**stored) for stored in facts["descriptions"])
        names = tuple(facts["seen_names"])
        return cls(
            sight, facts["prompt"], names, descriptions, arrays["expectations"], arrays["rarity"]
        )


def reference_looks(
    split: TrainingSplit, spec: InputSpec, viewer: Viewer
) -> Iterator[tuple[Looks, np.ndarray]]:
    """Yield the looks and the (V,) labels of a bounded sample of tiles, with seen points alone."""
    numbers = split.seen_scene_numbers(REFERENCE_SCENES)
    with progress("look at training scenes", len(numbers)) as advance:
        for scene in split.seen_scenes(numbers):
            room, own = REFERENCE_VOXELS // len(numbers), viewer.of_cloud(scene.cloud, spec)
            for tile in voxel_tiles(scene.cloud, spec, spec.block_voxels):
                if looks := own.look(tile):
                    yield looks, tile.majority(scene.labels, UNLABELLED)
                if (room := room - len(tile.voxels)) <= 0:
                    break
            advance()


def _ratios(
    logs: np.ndarray, tile: SegmentedTile, descriptions: Sequence[Description]
) -> np.ndarray:
    """Return the regions' (R, unseen) ratios of look and fit, from (R, classes) log ratios."""
    regions, links, measures = tile.partition.regions, tile.region_links.tocoo(), Measures(tile)
    own = logs[:, logs.shape[1] - len(descriptions) :]
    spills = (links.data >= TOUCHING_LINKS) & (np.bincount(regions)[links.col] >= SPILLING_VOXELS)
    nearby = own.copy()
    np.maximum.at(nearby, links.row[spills], own[links.col[spills]])
    ratios = np.exp(LOOK_POWER * (own - SPILL * (nearby - own)))
    for column, description in zip(ratios.T, descriptions, strict=True):
        if description.has_facts:
            fit = segment_means(part_fit(measures, description), regions)
            column *= (LEAST_PART_FIT + fit) ** PART_POWER
    return ratios


def _novelty_ratio(observation: Observation) -> np.ndarray:
    """Return the (V,) likelihood ratio of novelty beyond that of the surroundings."""
    above = observation.novelty - usual_novelty(observation)
    return np.exp(NOVELTY_SLOPE * (above - NOVELTY_SLOPE / 2), dtype=np.float32)


def _object_fit(looks: Looks, rows: np.ndarray, description: Description) -> np.ndarray:
    """Return how well the connected group of each of these voxels is large enough."""
    tile = looks.tile
    objects = tile.graph.components(rows)
    if not description.has_facts:
        return np.exp(-SPECK_VOXELS[looks.place] / np.bincount(objects))[objects]
    fit = least_size_fit(tile.sizes(objects, rows), description, tile.voxel_size)
    return fit.clip(LEAST_OBJECT_FIT)[objects]
