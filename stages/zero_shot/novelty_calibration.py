"""The default calibration: an unseen class is the seen data, tilted toward novelty and toward
what is known of the class.

With z the novelty's normal score among seen voxels, and m a voxel's fit to the class's name or
description, the odds of the class are

    prior · m · exp(slope · z) / E_seen[m · exp(slope · z)].

The expectation comes from the training scenes. A description that many seen voxels fit therefore
needs more novelty than one that few fit, and no threshold is tuned on any unseen point.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import ndtri

from stages.artifacts.checkpoint import Checkpoint
from stages.config.description import Description
from stages.config.settings import CalibrationSettings
from stages.geometry.grid import group_majority
from stages.runtime.spill import Spill
from stages.runtime.threads import meanwhile, threaded
from stages.zero_shot.classifier import Classifier
from stages.zero_shot.description_match import object_fit, part_fit, resemblance_fit
from stages.zero_shot.novelty import NoveltyBank, novelty, patch_features
from stages.zero_shot.view import View, pooled
from stages.zero_shot.word_match import word_context, word_fit

RANKS = np.linspace(0, 1, 501)
RANK_LIMITS = (0.01, 0.995)
CANDIDATE_SCORE = 0.8
NEUTRAL_SCORE = 1.0
NOT_AN_OBJECT = 0.02
LEAST_EXPECTATION = 0.02
"""Without it, a description that no seen voxel fits would claim any voxel that fits it at all."""


@dataclass(frozen=True)
class NoveltyCalibration:
    options: CalibrationSettings
    seen_names: list[str]
    descriptions: list[Description]
    affinity: np.ndarray
    """(unseen, seen)"""
    bank: NoveltyBank
    levels: np.ndarray
    """The novelty of seen voxels at each of RANKS."""
    expectations: np.ndarray
    """(unseen,)"""

    @classmethod
    def fit(
        cls,
        scenes: Iterable[tuple[View, np.ndarray]],
        views: Spill,
        classifier: Classifier,
        options: CalibrationSettings,
        seen_names: list[str],
        descriptions: list[Description],
        affinity: np.ndarray,
        rng: np.random.Generator,
    ) -> "NoveltyCalibration":
        """From views of training scenes, each with its (V,) seen labels. They are gone through
        three times, and wait in `views` in between."""
        features, majorities, sizes = [], [], []
        for view, labels in scenes:
            features.append(patch_features(view).astype(np.float16))
            majorities.append(group_majority(labels, view.patches))
            sizes.append(np.bincount(view.patches))
            logits = classifier.logits(view.described).numpy()
            del view.described  # Most of a view's size, and no longer needed.
            views.append((view, logits))
        bank, distances = NoveltyBank.fit(
            np.concatenate(features), np.concatenate(majorities), np.concatenate(sizes), rng
        )
        by_view = np.split(distances, np.cumsum([len(part) for part in sizes])[:-1])
        novelties = [novelty(view, own) for (view, _), own in zip(views, by_view, strict=True)]
        levels = np.quantile(np.concatenate(novelties), RANKS)
        draft = cls(options, seen_names, descriptions, affinity, bank, levels, np.empty(0))
        tilts = [
            draft._tilts(
                view,
                draft._ranks(values),
                draft._context(view),
                classifier,
                torch.from_numpy(logits),
            )
            for (view, logits), values in zip(views, novelties, strict=True)
        ]
        return replace(draft, expectations=np.concatenate(tilts).mean(axis=0, dtype=np.float64))

    def scores(
        self, view: View, classifier: Classifier, logits: torch.Tensor, class_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """(V, classes) probabilities, and (V,) uncertainty: the share of seen voxels less novel."""
        seen_count = len(self.seen_names)
        with meanwhile(lambda: view.patches):
            scores = classifier.probabilities(logits, ~classifier.imagined, class_count)
            context = self._context(view)
        ranks = self._ranks(novelty(view, self.bank.distances(patch_features(view))))
        scores += pooled(scores, view.patches)
        # A class with real examples is the classifier's to find, more readily where it is novel.
        lean = self.options.example_slope * (_normal_scores(ranks) - NEUTRAL_SCORE)
        scores[:, seen_count:] *= np.exp(lean)[:, None]
        scores /= scores.sum(axis=1, keepdims=True)

        unseen = seen_count + np.arange(len(self.descriptions))
        guessed = ~np.isin(unseen, classifier.labels[~classifier.imagined])
        if guessed.any() and classifier.imagined.any():
            odds = guessed * self._odds(view, self._tilts(view, ranks, context, classifier, logits))
            total = 1 + odds.sum(axis=1, keepdims=True)
            scores[:, unseen] += odds / total * scores[:, :seen_count].sum(axis=1, keepdims=True)
            scores[:, :seen_count] /= total
        return scores, ranks

    def _odds(self, view: View, tilts: np.ndarray) -> np.ndarray:
        expected = self.expectations + LEAST_EXPECTATION
        if self.options.local_reference:
            # A name cannot tell a new class from a new kind of place, where everything is novel.
            by_name = np.array([not description.has_facts for description in self.descriptions])
            expected = np.maximum(expected, by_name * view.surroundings(tilts))
        return self.options.unseen_prior * tilts / expected

    def _context(self, view: View) -> np.ndarray:
        return word_context(view, self.options.word_weight * self.affinity)

    def _ranks(self, novelties: np.ndarray) -> np.ndarray:
        return np.interp(novelties, self.levels, RANKS).astype(np.float32)

    def _tilts(
        self,
        view: View,
        ranks: np.ndarray,
        context: np.ndarray,
        classifier: Classifier,
        logits: torch.Tensor,
    ) -> np.ndarray:
        """(V, unseen) m · exp(slope · z), scaled so that its mean over seen voxels is about m's."""
        options = self.options
        z = _normal_scores(ranks)
        fits = word_fit(context, view.regions)
        if classifier.imagined.any():
            seen_count = len(self.seen_names)
            shares = classifier.probabilities(
                logits, classifier.imagined, seen_count + fits.shape[1]
            )
            fits *= pooled(shares[:, seen_count:], view.regions) ** options.synthetic_weight
        strange = pooled(z, view.regions) > CANDIDATE_SCORE

        def describe(column: int) -> None:
            description = self.descriptions[column]
            likeness = resemblance_fit(view, description, view.regions, self.seen_names)
            part = part_fit(view, description, view.regions)
            whole = object_fit(view, description, (part > 0.5) & strange, self.seen_names)
            fits[:, column] = (
                (fits[:, column] if likeness is None else likeness)
                * pooled(part, view.regions)
                * (NOT_AN_OBJECT + (1 - NOT_AN_OBJECT) * whole)
            )

        threaded(describe, (n for n, d in enumerate(self.descriptions) if d.has_facts))
        slope = options.novelty_slope
        return fits * np.exp(slope * z - slope**2 / 2)[:, None]

    def checkpoint(self) -> Checkpoint:
        arrays = {
            "bank.mean": self.bank.mean,
            "bank.spread": self.bank.spread,
            "bank.features": self.bank.features,
            "bank.sparsity": self.bank.sparsity,
            "affinity": self.affinity,
            "levels": self.levels,
            "expectations": self.expectations,
        }
        facts = {
            "options": self.options.model_dump(mode="json"),
            "seen_names": self.seen_names,
            "descriptions": [d.model_dump(mode="json") for d in self.descriptions],
        }
        return Checkpoint({name: torch.from_numpy(a) for name, a in arrays.items()}, facts)

    @classmethod
    def restore(cls, checkpoint: Checkpoint) -> "NoveltyCalibration":
        facts, tensors = checkpoint.facts, checkpoint.tensors
        return cls(
            CalibrationSettings(**facts["options"]),
            facts["seen_names"],
            [Description(**description) for description in facts["descriptions"]],
            tensors["affinity"].numpy(),
            NoveltyBank(
                *(
                    tensors[f"bank.{key}"].numpy()
                    for key in ("mean", "spread", "features", "sparsity")
                )
            ),
            tensors["levels"].numpy(),
            tensors["expectations"].numpy(),
        )


def _normal_scores(ranks: np.ndarray) -> np.ndarray:
    return ndtri(ranks.clip(*RANK_LIMITS))
