"""Generating chairs, lamps and tables, each a list of named pieces. y is up, and +x the front."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

PARTS = {
    "Chair": ["back", "seat", "leg", "arm"],
    "Lamp": ["base", "shade", "pole"],
    "Table": ["top", "leg", "shelf"],
}
NOISE = 0.002


@dataclass(frozen=True)
class Piece:
    part: str
    name: str
    xyz: np.ndarray
    area: float


class _Maker:
    def __init__(self, points: int, rng: np.random.Generator) -> None:
        self.points, self.rng = points, rng

    def box(self, part: str, name: str, centre: list[float], size: list[float]) -> Piece:
        faces = np.prod(size) / np.array(size)
        xyz = self.rng.uniform(-0.5, 0.5, (self.points, 3))
        on_face = np.eye(3, dtype=bool)[self.rng.choice(3, len(xyz), p=faces / faces.sum())]
        xyz[on_face] = np.sign(xyz[on_face]) / 2
        return Piece(part, name, xyz * size + centre, 2 * faces.sum())

    def cone(self, part: str, name: str, heights: list[float], radii: list[float]) -> Piece:
        along, turn = self.rng.random((2, self.points))
        radius, y = (np.interp(along, [0, 1], ends) for ends in (radii, heights))
        xyz = np.column_stack(
            [radius * np.cos(2 * np.pi * turn), y, radius * np.sin(2 * np.pi * turn)]
        )
        return Piece(part, name, xyz, np.pi * sum(radii) * np.hypot(np.ptp(radii), np.ptp(heights)))

    def legs(self, depth: float, height: float, width: float) -> Iterator[Piece]:
        thick, style = self.rng.uniform(0.03, 0.08), self.rng.integers(3)
        if style == 0:
            for x, z in product((-1, 1), repeat=2):
                centre = [x * (depth - thick) / 2, height / 2, z * (width - thick) / 2]
                yield self.box("leg", "post", centre, [thick, height, thick])
        elif style == 1:
            for z in (-1, 1):
                centre = [0, height / 2, z * (width - thick) / 2]
                yield self.box("leg", "side panel", centre, [depth, height, thick / 2])
        else:
            yield self.cone("leg", "column", [0.04, height], [thick / 2] * 2)
            yield self.cone("leg", "foot", [0, 0.04], [depth * 0.45, thick / 2])

    def chair(self) -> Iterator[Piece]:
        depth, height, width, back, pad = self.rng.uniform(
            [0.4, 0.25, 0.4, 0.25, 0.03], [0.6, 0.7, 0.7, 0.7, 0.12]
        )
        yield from self.legs(depth, height, width)
        yield self.box("seat", "seat", [0, height + pad / 2, 0], [depth, pad, width])
        height, panel = height + pad, back * self.rng.choice([0.35, 1])
        yield self.box(
            "back", "panel", [-depth / 2, height + back - panel / 2, 0], [0.03, panel, width]
        )
        has_arms = self.rng.random() < 0.5
        for z in (-width / 2, width / 2):
            yield self.box("back", "post", [-depth / 2, height + back / 2, z], [0.04, back, 0.04])
            if has_arms:
                yield self.box("arm", "rest", [0, height + 0.2, z], [depth, 0.03, 0.06])
                yield self.box("arm", "post", [depth / 2, height + 0.1, z], [0.03, 0.2, 0.03])

    def lamp(self) -> Iterator[Piece]:
        foot, rise, pole, shade, low, high = self.rng.uniform(
            [0.08, 0.02, 0.15, 0.12, 0.12, 0.04], [0.2, 0.2, 1.0, 0.35, 0.3, 0.2]
        )
        yield self.cone("base", "foot", [0, rise], [foot, 0.02])
        yield self.cone("pole", "pole", [rise, rise + pole], [0.02] * 2)
        yield self.cone("shade", "shade", [rise + pole, rise + pole + shade], [low, high])

    def table(self) -> Iterator[Piece]:
        depth, height, width, top, shelf = self.rng.uniform(
            [0.5, 0.35, 0.6, 0.02, 0.2], [0.9, 0.9, 1.6, 0.1, 0.7]
        )
        yield from self.legs(depth, height, width)
        yield self.box("top", "board", [0, height + top / 2, 0], [depth, top, width])
        if self.rng.random() < 0.5:
            yield self.box(
                "shelf", "board", [0, shelf * height, 0], [0.8 * depth, 0.02, 0.9 * width]
            )


def furniture(
    category: str, points: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, list[Piece]]:
    """Return the (N, 3) points, even over the surface, each one's (N,) piece, and the pieces."""
    make: Callable[[], Iterator[Piece]] = getattr(_Maker(points, rng), category.lower())
    pieces = list(make())
    areas = np.array([piece.area for piece in pieces])
    owners = rng.choice(len(pieces), points, p=areas / areas.sum())
    xyz = np.array([piece.xyz for piece in pieces])[owners, np.arange(points)]
    return xyz + rng.normal(0, NOISE, xyz.shape), owners, pieces
