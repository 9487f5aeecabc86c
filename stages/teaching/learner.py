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
HOPS, OWN_SHARE = 6, 1 / 3
LEAST_BAG, BAG_PER_CLICK, MOST_BAG = 50, 15, 3000
EVENNESS, NEAR_WEIGHT = 0.6, 0.01
"""At an evenness of 1, each of the draft's labels would fill as much of a bag."""
CLASS_SHARE, LONE_GAIN = 0.1, 2.0
"""A vote counts as if its class were this share of the scan, and up to one of these gains."""
NEW_GAIN, GUESS_GAIN, CORRECTION_GAIN = 4.0, 1.8, 0.6
NOVELTY_SLOPE, USUAL_UNCERTAINTY, TRUST_POWER = 2.0, 0.8, 2
OVER_GUESS = 1.5
"""A new class takes this much more readily from a guess than from a class that was learnt."""
ENOUGH_CLICKS = 4
"""Fewer clicks on a guessed class only mend the guess, and say little of the class."""
GUESS_CLICKS, LEAST_GUESS = 2, 0.25
"""A guess at a class stands by itself up to this many clicks on it, and then needs votes."""
THING_GAIN, SPECK_GAIN = 3.0, 0.25
SHARPNESS, PRIOR_ROUNDS, PRIOR_CLICKS, LEAST_PRIOR = 2, 6, 6, 0.002
TYPICALITY = (0.78, 1.05)
"""Between these, the classes' shares of the scans go from having no say to having their full."""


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
        scores, for_draft, labels = self._scores(tile)
        first, second = _best_two(np.column_stack([scores, for_draft]))
        is_taken, draft, shares = first > for_draft, tile.draft, scores**SHARPNESS
        if len(open_rows := np.flatnonzero(draft["label"] < 0)):
            shares[open_rows] *= self._priors
        best, records, total = shares.argmax(axis=1), draft.copy(), scores.sum(axis=1)
        records["label"] = np.where(is_taken, self._classes[best], labels)
        sureness = total * shares[np.arange(len(tile)), best] / shares.sum(axis=1).clip(1e-12)
        sureness = np.where(is_taken, sureness, for_draft * draft["confidence"])
        records["confidence"] = (sureness / (total + for_draft).clip(1e-12)).clip(0, 1)
        records["thing"] *= records["label"] == draft["label"]
        is_thing = is_taken & np.isin(best, list(self._things)) & (tile.things > 0)
        is_thing &= records["thing"] == 0
        records["thing"][is_thing] = _marks(tile.sizes[tile.things[is_thing]])
        doubt = 1 - (first**2 - second**2) / ((scores**2).sum(axis=1) + for_draft**2).clip(1e-12)
        doubt = np.where(records["label"] < 0, 1, doubt.clip(0, 1))
        held, held_labels = self._clicked(tile)
        records["label"][held], records["confidence"][held], doubt[held] = held_labels, 1, 0
        if not self.trained:
            records["uncertainty"] = doubt
        return Decision(records, doubt)

    def _scores(self, tile: Pieces) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the clicked classes' (P, C) scores, the (P,) score of the draft, and the (P,)
        labels that this stands for. Where a guess does not stand, that is the next best."""
        classes, draft, trained = self._classes, tile.draft, list(self.trained)
        votes = self._forest.votes(tile.traits, len(classes) + 1)
        votes = OWN_SHARE * votes + (1 - OWN_SHARE) * tile.graph.diffuse(votes, HOPS)
        scores, for_draft, labels = votes[:, :-1] * self._gains, votes[:, -1], draft["label"].copy()
        if trained:
            # Clicks spread most readily to what the model finds novel, or was unsure of.
            scores *= np.exp(NOVELTY_SLOPE * (draft["uncertainty"] - USUAL_UNCERTAINTY))[:, None]
            trust = draft["confidence"].clip(0.2)[:, None] ** TRUST_POWER
            scores[:, np.isin(classes, trained)] /= trust
        scores[np.ix_((labels >= 0) & ~np.isin(labels, trained), self._is_new)] *= OVER_GUESS
        for column, description in self._things.items():
            scores[:, column] = _as_whole_things(scores[:, column], tile, description)
        columns, weights = self._columns(labels), np.ones(len(tile), np.float32)
        guessed = np.flatnonzero(self._is_guessed(labels) & (draft["thing"] == 0))
        weights[guessed] = (GUESS_CLICKS / self._counts[columns[guessed]]).clip(LEAST_GUESS)
        agreeing = np.flatnonzero(columns >= 0)
        scores[agreeing, columns[agreeing]] += (weights * for_draft)[agreeing]
        labels[guessed] = draft["best_seen"][guessed] if trained else -1
        return scores, for_draft * ((labels >= 0) | (len(classes) == 1)), labels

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
    def _is_new(self) -> np.ndarray:
        """(C,) true for the classes that the draft finds nowhere."""
        return ~np.isin(self._classes, self.lessons.sample["label"])

    @cached_property
    def _bag_size(self) -> int:
        """How many pieces of the background each tree sees."""
        clicks = int(np.bincount(self._clicks["label"]).max())
        return min(LEAST_BAG + BAG_PER_CLICK * clicks, MOST_BAG) if len(self._background) else 0

    @cached_property
    def _gains(self) -> np.ndarray:
        """(C,) what a vote for each class counts against one for the draft."""
        classes, counts = self._classes, np.bincount(self._columns(self._clicks["label"]))
        if not self._bag_size:
            return np.ones(len(classes), np.float32)
        most = np.where(self._is_new | (self._counts >= ENOUGH_CLICKS), NEW_GAIN, GUESS_GAIN)
        most[np.isin(classes, list(self.trained))] = CORRECTION_GAIN
        gains = np.minimum(CLASS_SHARE * self._bag_size / counts, most)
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
        weights = (
            background["points"] / np.bincount(drafted, background["points"])[drafted] ** EVENNESS
        )
        bounds = np.cumsum(weights * np.where(background["is_near"], NEAR_WEIGHT, 1))
        size, folds, bags = self._bag_size, self._folds, []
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
        power = np.interp(self._typicality(votes, points), TYPICALITY, (0, 1))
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
        least = np.where(self._is_new, 1, ENOUGH_CLICKS)
        found = {
            column: description_of(clicks["size"][clicks["label"] == label], least[column])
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
