"""What is known of the unseen classes, and the sources of evidence that it makes."""

from dataclasses import dataclass

import numpy as np

from stages.config.description import Description
from stages.config.sections import CalibrationSettings
from stages.config.settings import Settings
from stages.evidence.descriptions import DescriptionSource, seen_among
from stages.evidence.names import NameSource, word_affinity
from stages.evidence.novelty import NoveltySource
from stages.evidence.source import EvidenceSource


@dataclass(frozen=True)
class Knowledge:
    seen_names: tuple[str, ...]
    descriptions: tuple[Description, ...]
    """One for each unseen class, which is empty if only its name is known."""
    affinity: np.ndarray
    """(unseen, seen) how near the classes' names are to each other."""

    @classmethod
    def of(cls, settings: Settings, vectors: np.ndarray) -> "Knowledge":
        """Return what the settings allow to be known, given the (classes, T) class vectors."""
        names = tuple(entry.name for entry in settings.seen_classes)
        affinity = word_affinity(vectors, len(names))
        # To resemble an unseen class is to resemble what that does, or what its name is nearest.
        stand_ins = {
            entry.name.casefold(): seen_among(own.resembles, names) or (names[nearness.argmax()],)
            for entry, own, nearness in zip(
                settings.unseen_classes, settings.descriptions, affinity, strict=True
            )
        }
        descriptions = []
        for own in settings.descriptions:
            alike = [
                seen for name in own.resembles for seen in stand_ins.get(name.casefold(), [name])
            ]
            descriptions.append(own.model_copy(update={"resembles": tuple(alike)}))
        return cls(names, tuple(descriptions), affinity)

    @property
    def unseen_labels(self) -> np.ndarray:
        return len(self.seen_names) + np.arange(len(self.descriptions))

    @property
    def by_name_alone(self) -> np.ndarray:
        """A (unseen,) mask of the classes whose description has no facts."""
        return np.array([not description.has_facts for description in self.descriptions], bool)

    def name_source(self, options: CalibrationSettings) -> NameSource:
        used = np.array(
            [not seen_among(d.resembles, self.seen_names) for d in self.descriptions], bool
        )
        return NameSource(options.word_weight * self.affinity, options.synthetic_weight, used)

    def sources(self, options: CalibrationSettings) -> list[EvidenceSource]:
        """Return every source of evidence for a class without examples. A new one goes here."""
        described = [
            DescriptionSource(int(label), description, self.seen_names)
            for label, description in zip(self.unseen_labels, self.descriptions, strict=True)
            if description.has_facts
        ]
        # At half the slope, its mean over the seen voxels is 1.
        slope = options.novelty_slope
        novelty = NoveltySource(self.unseen_labels, slope, neutral=slope / 2)
        return [self.name_source(options), *described, novelty]
