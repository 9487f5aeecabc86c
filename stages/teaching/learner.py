"""From lessons to labels: a forest votes on each piece, for a clicked class or for the draft.

The scan's own pieces stand for "as the draft says", though some are of the clicked classes. Each
tree therefore sees only a few of them (Mordelet and Vert's bagging, 2014), so that a piece which
is like the clicks wins many votes however many of its kind were left unclicked.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stages.config.description import Description
from stages.evidence.things import description_of, size_fit
from stages.geometry.segments import segment_means
from stages.teaching.forest import Forest
from stages.teaching.lessons import Lessons
from stages.teaching.pieces import Pieces, keys_of

TREES, FOLDS = 96, 8
"""Each tree does without one fold of the clicks, on which it is then tried."""
LEAST_BAG, BAG_PER_CLICK = 20, 10
GAIN, CORRECTION_GAIN, MOST_GAIN, LONE_GAIN = 1.2, 0.6, 2.0, 2.0
NOVELTY_POWER, TRUST_POWER, NEAR_WEIGHT = 0.5, 2, 0.01
GUESS_CLICKS = 4
"""A guess at a class stands by itself up to this many clicks on it, and then needs votes."""
HOPS, OWN_SHARE = 6, 1 / 3
SHARPNESS, PRIOR_ROUNDS, PRIOR_CLICKS, LEAST_PRIOR = 2, 6, 6, 0.002
TYPICALITY, PRIOR_POWER = (0.78, 1.05), (0, 1.0)
THING_GAIN, SPECK_GAIN = 4.0, 0.5


@dataclass(frozen=True)
class Decision:
    records: np.ndarray
    """(P,) as a draft's."""
    doubt: np.ndarray
    """(P,) from 0 to 1, how near the second choice comes to the first."""


@dataclass(frozen=True)
class Learner:
    lessons: Lessons
    is_known: np.ndarray
    """(D,) the traits that it may use."""
    trained: Collection[int]
    """The classes that the draft has learnt from real points. Any other is only its guess."""

    def decide(self, tile: Pieces) -> Decision:
        classes, draft, rows = self._classes, tile.draft, np.arange(len(tile))
        votes = self._forest.votes(tile.traits, len(classes) + 1)
        votes = OWN_SHARE * votes + (1 - OWN_SHARE) * tile.graph.diffuse(votes, HOPS)
        scores, for_draft = votes[:, :-1] * self._gains, votes[:, -1]
        # A correction spreads most readily to where the model was unsure.
        is_correction = np.isin(classes, list(self.trained))
        scores[:, is_correction] /= draft["confidence"].clip(0.2)[:, None] ** TRUST_POWER
        labels, columns = draft["label"].copy(), self._columns(draft["label"])
        guessed = np.flatnonzero(self._is_guessed(labels) & (draft["thing"] == 0))
        weights = np.ones(len(tile), np.float32)
        weights[guessed] = GUESS_CLICKS / self._counts[columns[guessed]]
        agreeing = np.flatnonzero(columns >= 0)
        scores[agreeing, columns[agreeing]] += (weights * for_draft)[agreeing]
        labels[guessed] = draft["best_seen"][guessed] if self.trained else -1
        for_draft = for_draft * ((labels >= 0) | (len(classes) == 1))
        for column, description in self._things.items():
            scores[:, column] = _as_whole_things(scores[:, column], tile, description)
        first, second = _best_two(np.column_stack([scores, for_draft]))

        shares = scores**SHARPNESS
        if len(open_rows := np.flatnonzero(draft["label"] < 0)):
            shares[open_rows] *= self._priors
        best = shares.argmax(axis=1)
        is_taken = first > for_draft
        records = draft.copy()
        records["label"] = np.where(is_taken, classes[best], labels)
        total = scores.sum(axis=1) + for_draft
        sureness = shares[rows, best] / shares.sum(axis=1).clip(1e-12) * (total - for_draft)
        sureness = np.where(is_taken, sureness, for_draft * draft["confidence"])
        records["confidence"] = (sureness / total.clip(1e-12)).clip(0, 1)
        is_thing = is_taken & np.isin(best, list(self._things)) & (tile.things > 0)
        records["thing"] *= records["label"] == draft["label"]
        is_thing &= records["thing"] == 0
        records["thing"][is_thing] = _marks(tile.sizes[tile.things[is_thing]])
        doubt = 1 - (first**2 - second**2) / ((scores**2).sum(axis=1) + for_draft**2).clip(1e-12)
        if not self.trained:
            records["uncertainty"] = doubt = np.where(records["label"] < 0, 1, doubt.clip(0, 1))

        held, held_labels = self._clicked(tile)
        records["label"][held], records["confidence"][held] = held_labels, 1
        doubt[held] = 0
        return Decision(records, doubt)

    def _clicked(self, tile: Pieces) -> tuple[np.ndarray, np.ndarray]:
        """Return the pieces of a tile that have been clicked, and their newest labels."""
        keys, clicks = self._newest
        places = np.searchsorted(keys, tile.keys).clip(max=len(keys) - 1)
        pieces = np.flatnonzero(keys[places] == tile.keys)
        return pieces, clicks["label"][places[pieces]]

    @cached_property
    def _newest(self) -> tuple[np.ndarray, np.ndarray]:
        """The clicked pieces' keys in order, and the newest click on each."""
        clicks = self.lessons.clicks[::-1]
        keys, rows = np.unique(keys_of(clicks["traits"]), return_index=True)
        return keys, clicks[rows]

    @cached_property
    def _clicks(self) -> np.ndarray:
        """Those that the forest learns from."""
        clicks = self._newest[1]
        return clicks[clicks["share"] > 0] if clicks["share"].any() else clicks

    @cached_property
    def _classes(self) -> np.ndarray:
        """(C,) the labels of the classes that have clicks."""
        return np.unique(self._clicks["label"])

    def _columns(self, labels: np.ndarray) -> np.ndarray:
        """Return each label's place among the clicked classes, or -1."""
        table = np.full(max(labels.max(initial=0), self._classes[-1]) + 2, -1)
        table[self._classes] = range(len(self._classes))
        return table[labels]

    def _is_guessed(self, labels: np.ndarray) -> np.ndarray:
        return np.isin(labels, np.setdiff1d(self._classes, list(self.trained)))

    @cached_property
    def _counts(self) -> np.ndarray:
        """(C,) each class's clicks, of which those on one patch count as one."""
        return np.bincount(self._columns(self._clicks["label"]), self._clicks["share"]).clip(1)

    @cached_property
    def _gains(self) -> np.ndarray:
        """(C,) what a vote for each class counts against one for the draft."""
        classes, counts = self._classes, self._counts
        if not len(self._background):
            return np.ones(len(classes), np.float32)
        # The first clicks on a class that nothing else finds have to show it all.
        is_new = ~np.isin(classes, self.lessons.sample["label"])
        gains = np.where(np.isin(classes, list(self.trained)), CORRECTION_GAIN, GAIN)
        # The bags suit the most clicked class, and swamp the others.
        bags = LEAST_BAG + BAG_PER_CLICK * counts
        gains *= np.where(is_new, (1 + 1 / counts) * (bags.max() / bags).clip(max=MOST_GAIN), 1)
        if len(classes) == 1 and not (self.trained or self._things):
            gains *= LONE_GAIN  # It may be most of the scan, and so of the bags.
        return gains.astype(np.float32)

    @cached_property
    def _background(self) -> np.ndarray:
        """The sample's pieces that stand for the draft. Once two classes compete, those to which
        it gives no label have to be of one or the other."""
        sample = self.lessons.sample
        has_say = (sample["label"] >= 0) | (len(self._classes) == 1)
        return sample[has_say & ~self._is_guessed(sample["label"])]

    @cached_property
    def _forest(self) -> Forest:
        """The forest whose labels are the places of the clicked classes, and then the draft's."""
        clicks, background, count = self._clicks, self._background, len(self._classes)
        drafted = np.unique(background["label"], return_inverse=True)[1]
        # What the model finds familiar is the least likely to be of a new class.
        weights = background["points"] * (1.001 - background["uncertainty"]) ** NOVELTY_POWER
        weights /= np.bincount(drafted, weights)[drafted]
        bounds = np.cumsum(weights * np.where(background["is_near"], NEAR_WEIGHT, 1))
        size = int(LEAST_BAG + BAG_PER_CLICK * self._counts.max()) * (len(bounds) > 0)
        folds, bags = self._folds, []
        for tree in range(TREES):
            places = (np.arange(size) + (tree + 0.5) / TREES) / max(size, 1) * bounds[-1:].sum()
            own = np.flatnonzero(folds != tree % FOLDS)
            bags.append(np.append(own, len(clicks) + np.searchsorted(bounds, places)))
        traits = np.vstack([clicks["traits"], background["traits"]]) * self.is_known
        labels = np.append(self._columns(clicks["label"]), count + drafted)
        return Forest.grow(traits, labels, bags).relabelled(
            np.arange(labels.max() + 1).clip(0, count)
        )

    @cached_property
    def _folds(self) -> np.ndarray:
        """(K,) each click's fold, or -1 if it is the only one of its class."""
        columns = self._columns(self._clicks["label"])
        folds = np.argsort(np.argsort(columns, kind="stable")) % FOLDS
        return np.where(np.bincount(columns)[columns] > 1, folds, -1)

    @cached_property
    def _priors(self) -> np.ndarray:
        """(C,) weights that hold back the classes which are rare in the scans.

        Typical clicks on each class say nothing of how common it is, so that is estimated as
        Saerens, Latinne and Decaestecker do. Clicks on doubtful places fix the borders themselves.
        """
        count, sample = len(self._classes), self.lessons.sample
        votes = self._forest.votes(sample["traits"], count + 1)
        points = sample["points"] * (1 - votes[:, -1])
        if not (points.any() and (self._folds >= 0).any()):
            return np.ones(count, np.float32)
        power = np.interp(self._typicality(votes, points), TYPICALITY, PRIOR_POWER)
        powers = power * (self._counts / PRIOR_CLICKS).clip(max=1)
        likelihoods, priors = votes[:, :-1] ** SHARPNESS + 1e-9, np.ones(count)
        for _ in range(PRIOR_ROUNDS):
            shares = points / (likelihoods @ priors) @ likelihoods * priors / points.sum()
            priors = (count * shares.clip(LEAST_PRIOR)) ** powers
        return priors.astype(np.float32)

    def _typicality(self, votes: np.ndarray, points: np.ndarray) -> float:
        """Return how sure the trees are of the clicks that they did without, against how sure
        they are of the sample, whose (B, C + 1) votes these are."""
        traits, sureness = self._clicks["traits"], []
        for fold in range(FOLDS):
            trees = slice(fold, None, FOLDS)
            held_out = self._forest.votes(traits[self._folds == fold], votes.shape[1], trees)
            sureness += held_out.max(axis=1).tolist()
        best = votes.argmax(axis=1)
        weights = points / np.bincount(best, points).clip(1e-9)[best]
        return float(np.mean(sureness) / np.average(votes.max(axis=1), weights=weights))

    @cached_property
    def _things(self) -> dict[int, Description]:
        """The sizes of the new classes whose clicks are on free-standing things, by column."""
        clicks = self._clicks
        found = {
            column: description_of(clicks["size"][clicks["label"] == label])
            for column, label in enumerate(self._classes.tolist())
            if label not in self.trained and len(self._background)
        }
        return {column: own for column, own in found.items() if own.has_facts}


def undecided(tile: Pieces) -> Decision:
    """Return the draft, for a model that has no clicks yet."""
    draft = tile.draft
    return Decision(
        draft, np.maximum(2 - 2 * draft["confidence"], draft["uncertainty"] ** 8).clip(0, 1)
    )


def _as_whole_things(scores: np.ndarray, tile: Pieces, description: Description) -> np.ndarray:
    """Return a class's (P,) scores, raised and made even over the things of its size."""
    fits = np.append(0, size_fit(tile.sizes[1:].T, description))[tile.things]
    means = segment_means(np.append(scores, 0), np.append(tile.things, 0))[tile.things]
    # From above, things show whole, so that any other find is a false one.
    return (
        fits * THING_GAIN * means + (1 - fits) * (SPECK_GAIN if tile.is_from_above else 1) * scores
    )


def _marks(sizes: np.ndarray) -> np.ndarray:
    """Return marks from 1 to 255, which nearly always differ between things of (N, 3) sizes."""
    return 1 + np.rint(sizes @ [97, 61, 43]).astype(int) % 255


def _best_two(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.zeros((2, len(scores)), np.float32)
    for column in scores.T:
        first, second = np.maximum(first, column), np.maximum(second, np.minimum(first, column))
    return first, second
