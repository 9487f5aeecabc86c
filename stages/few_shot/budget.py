"""How many labels a trial gets, and which. The only door from part labels to training."""

import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from stages.runtime.errors import InputError
from stages.shapes.sample import Sample
from stages.shapes.shape import Shape, normalised


@dataclass(frozen=True)
class LabelledShape:
    sample: Sample
    category: str
    counts: np.ndarray
    """(V, the category's parts) labelled points in each voxel."""


@dataclass(frozen=True)
class Budget:
    protocol: str
    """shots, points or fraction."""
    amount: float

    @classmethod
    def parse(cls, protocol: str, text: str) -> "Budget":
        if protocol != "fraction":
            if not re.fullmatch(r"0*[1-9]\d{0,8}", text):
                raise InputError(f"--{protocol} {text}: give whole numbers from 1, as in 8 or 4,8.")
            return cls(protocol, int(text))
        with suppress(ValueError):
            share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
            if 0 < share <= 1:
                return cls(protocol, share)
        raise InputError(f"--fraction {text}: give a share above 0 and up to 1, as in 0.01.")

    @property
    def name(self) -> str:
        return f"{self.protocol}-{self.amount:.9g}"

    def __str__(self) -> str:
        plural = "" if self.amount == 1 else "s"
        return {
            "shots": f"{self.amount:.0f} shape{plural} a category",
            "points": f"{self.amount:.0f} point{plural} a shape",
            "fraction": f"{100 * self.amount:g}% of the shapes",
        }[self.protocol]

    def shape_count(self, available: int) -> int:
        """Return how many of one category's shapes are labelled."""
        wanted = {"shots": self.amount, "points": available, "fraction": self.amount * available}
        return min(max(round(wanted[self.protocol]), 1), available)

    def draw_shapes(self, training: Mapping[str, Sequence[str]], seed: int) -> list[str]:
        """Return the names of the shapes to label.

        A category's draw does not depend on the others, and a larger budget only adds to it.
        """
        drawn = []
        for category, names in training.items():
            order = _generator(seed, category).permutation(len(names))
            drawn += [names[row] for row in order[: self.shape_count(len(names))]]
        return drawn

    def labelled(
        self, name: str, shape: Shape, labels: range, voxels: int, seed: int
    ) -> LabelledShape:
        """Return a shape with the labels that the budget allows.

        All its points give the geometry, but only the drawn ones a label.
        """
        xyz = normalised(shape.xyz)
        sample, rows = Sample.of(xyz, voxels), np.arange(len(xyz))
        if self.protocol == "points":
            rows = self.labelled_rows(name, len(xyz), seed)
        counts = np.zeros((len(sample), len(labels)), np.float32)
        parts = np.asarray(shape.parts)[rows] - labels.start
        np.add.at(counts, (sample.voxel_of(xyz[rows]), parts), 1)
        return LabelledShape(sample, shape.category, counts)

    def labelled_rows(self, name: str, points: int, seed: int) -> np.ndarray:
        """Drawn uniformly, with no look at the labels."""
        return _generator(seed, name).permutation(points)[: int(self.amount)]


def _generator(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])
