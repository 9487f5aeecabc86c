"""Generating a furnished room, with a scanner's noise, uneven density and gaps.

Colours are drawn afresh for each object, so that colour alone does not give a class away.
"""

from dataclasses import dataclass

import numpy as np

Span = tuple[float, float]
Box = tuple[Span, Span, Span]
"""Along a wall, out from it, and up."""

NOISE = 0.006
PLACEMENT_TRIES = 30


@dataclass(frozen=True)
class _Frame:
    origin: np.ndarray
    angle: float

    def to_room(self, points: np.ndarray) -> np.ndarray:
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + [*self.origin, 0]


def furnished_room(
    rng: np.random.Generator, ids: dict[str, int], density: float, size: Span | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a room's (N, 3) metres, (N, 3) colours from 0 to 255, and (N,) ids."""
    room = _Room(rng, density, size)
    room.build_shell()
    room.furnish()
    xyz = np.concatenate([points for _, points, _ in room.things])
    color = np.concatenate([np.tile(color, (len(points), 1)) for _, points, color in room.things])
    labels = np.concatenate([np.full(len(points), ids[name]) for name, points, _ in room.things])

    scanner = np.array([*rng.uniform(0.3, 0.7, 2) * room.size, 1.5])
    distance = np.linalg.norm(xyz - scanner, axis=1)
    kept = rng.random(len(xyz)) < 1.25 - 0.1 * distance
    for gap in xyz[rng.choice(len(xyz), 12)]:
        kept &= np.linalg.norm(xyz - gap, axis=1) > rng.uniform(0.1, 0.35)
    light = 1.15 - 0.05 * distance + 0.06 * np.sin(xyz @ rng.normal(0, 2, 3))
    color = (color * light[:, None] + rng.normal(0, 7, xyz.shape)).clip(0, 255)
    xyz = _Frame(np.zeros(2), rng.uniform(0, 2 * np.pi)).to_room(
        xyz + rng.normal(0, NOISE, xyz.shape)
    )
    return xyz[kept], color[kept], labels[kept]


class _Room:
    def __init__(self, rng: np.random.Generator, density: float, size: Span | None) -> None:
        self.rng, self.density = rng, density
        self.size, self.height = rng.uniform([4.2, 3.4], [6.2, 4.8]), rng.uniform(2.5, 3.1)
        self.size = np.array(size or self.size)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * self.size
        self.walls = [_Frame(corner, side * np.pi / 2) for side, corner in enumerate(corners)]
        self.things: list[tuple[str, np.ndarray, np.ndarray]] = []
        self.footprints: list[tuple[np.ndarray, np.ndarray]] = []

    def build_shell(self) -> None:
        rng, plan = self.rng, ((0, self.size[0]), (0, self.size[1]))
        self._add("floor", self.walls[0], [(*plan, (0, 0))], self._color(60, 170))
        self._add("ceiling", self.walls[0], [(*plan, (self.height,) * 2)], self._color(190, 235))
        paint = self._color(160, 225)
        for side, opening in enumerate(rng.permutation(["door", "window", "window", ""])):
            wall, length = self.walls[side], self.size[side % 2]
            points = self._surface(((0, length), (0, 0), (0, self.height)))
            if opening:
                (left, right), _, (low, high) = self._add_opening(str(opening), wall, length)
                along, _, up = points.T
                points = points[(along < left) | (along > right) | (up < low) | (up > high)]
            self.things.append(("wall", wall.to_room(points), paint))

    def _add_opening(self, name: str, wall: _Frame, length: float) -> Box:
        rng, is_door = self.rng, name == "door"
        width = rng.uniform(0.8, 1.0) if is_door else rng.uniform(1.0, 2.0)
        up = (
            (0.0, rng.uniform(2.0, 2.15))
            if is_door
            else (rng.uniform(0.85, 1.1), rng.uniform(2.0, 2.35))
        )
        left = rng.uniform(0.3, length - width - 0.3)
        along, depth = (left, left + width), -rng.uniform(0.04, 0.08 if is_door else 0.2)
        boxes: list[Box] = [(along, (depth, depth), up)]
        boxes += [((edge, edge), (depth, 0.02), up) for edge in along]
        boxes += [(along, (depth, 0.02), (edge, edge)) for edge in up if edge]
        self._add(name, wall, boxes, self._color(70, 200) if is_door else self._color(110, 240))
        self._claim(wall, along, (0, 0.7 if is_door else 0.05))
        return along, (depth, 0), up

    def furnish(self) -> None:
        rng = self.rng
        self._stand("sofa", _sofa(rng), against_wall=True)
        for _ in range(rng.integers(1, 3)):
            self._stand("bookcase", _bookcase(rng), against_wall=True)
        for _ in range(rng.integers(1, 3)):
            table = _table(rng)
            if frame := self._stand("table", table, against_wall=rng.random() < 0.5):
                for _ in range(rng.integers(1, 4)):
                    x, y, size = *rng.uniform([0.05, 0.05], [0.7, 0.35]), rng.uniform(0.1, 0.35, 3)
                    top = table[0][2][1]
                    thing = (x, x + size[0]), (y, y + size[1]), (top, top + size[2])
                    self._add("clutter", frame, [thing], self._color(20, 240, 40))
        for _ in range(rng.integers(2, 6)):
            self._stand("chair", _chair(rng), against_wall=False)
        for _ in range(rng.integers(1, 4)):
            x, y, z = rng.uniform(0.2, 0.55, 3)
            self._stand("clutter", [((0, x), (0, y), (0, z))], against_wall=rng.random() < 0.6)

    def _stand(self, name: str, boxes: list[Box], against_wall: bool) -> _Frame | None:
        """Put a thing on a free piece of floor, if one is found."""
        rng = self.rng
        width, depth, _ = np.array(boxes).max(axis=(0, 2))
        for _ in range(PLACEMENT_TRIES):
            side = rng.integers(4)
            if against_wall:
                start = np.array(
                    [rng.uniform(0, self.size[side % 2] - width), rng.uniform(0.02, 0.15), 0]
                )
                frame = _Frame(self.walls[side].to_room(start)[:2], self.walls[side].angle)
            else:
                frame = _Frame(rng.uniform(0, self.size), rng.uniform(0, 2 * np.pi))
            if self._claim(frame, (0, width), (0, depth), only_if_free=True):
                self._add(name, frame, boxes, self._color(40, 190, 28))
                return frame
        return None

    def _claim(self, frame: _Frame, along: Span, out: Span, only_if_free: bool = False) -> bool:
        corners = frame.to_room(np.array([[x, y, 0] for x in along for y in out]))[:, :2]
        low, high = corners.min(axis=0), corners.max(axis=0)
        inside = (low >= 0).all() and (high <= self.size).all()
        taken = any((low < b).all() and (high > a).all() for a, b in self.footprints)
        if only_if_free and (taken or not inside):
            return False
        self.footprints.append((low, high))
        return True

    def _add(self, name: str, frame: _Frame, boxes: list[Box], color: np.ndarray) -> None:
        points = np.concatenate([self._surface(box) for box in boxes])
        self.things.append((name, frame.to_room(points), color))

    def _surface(self, box: Box) -> np.ndarray:
        """Return points on a box's faces.

        A scanner sees no underside, and one side of a thin plate.
        """
        low, high = np.array(box, float).T
        size, faces = high - low, []
        for axis in range(3):
            both_sides = axis < 2 and size[axis] > 0.05
            for level in (high[axis], low[axis])[: 1 + both_sides]:
                count = self.rng.poisson(self.density * np.delete(size, axis).prod())
                faces.append(self.rng.uniform(low, high, (count, 3)))
                faces[-1][:, axis] = level
        return np.concatenate(faces)

    def _color(self, darkest: float, lightest: float, tint: float = 10) -> np.ndarray:
        return self.rng.uniform(darkest, lightest) + self.rng.normal(0, tint, 3)


def _legs(width: float, depth: float, height: float) -> list[Box]:
    spans = [[(0.0, 0.04), (side - 0.04, side)] for side in (width, depth)]
    return [(x, y, (0, height)) for x in spans[0] for y in spans[1]]


def _table(rng: np.random.Generator) -> list[Box]:
    width, depth, top = rng.uniform([1.0, 0.6, 0.7], [1.8, 0.95, 0.8])
    return [((0, width), (0, depth), (top - 0.04, top)), *_legs(width, depth, top)]


def _chair(rng: np.random.Generator) -> list[Box]:
    side, seat, back = rng.uniform([0.4, 0.4, 0.8], [0.55, 0.5, 1.05])
    boards: list[Box] = [
        ((0, side), (0, side), (seat - 0.06, seat)),
        ((0, side), (0, 0.06), (seat, back)),
    ]
    return boards + _legs(side, side, seat)


def _sofa(rng: np.random.Generator) -> list[Box]:
    width, depth, seat, back = rng.uniform([1.5, 0.8, 0.38, 0.75], [2.3, 1.0, 0.48, 0.95])
    arms: list[Box] = [
        ((x, x + 0.18), (0.2, depth), (0.05, seat + 0.18)) for x in (0, width - 0.18)
    ]
    return [
        ((0.18, width - 0.18), (0.2, depth), (0.05, seat)),
        ((0, width), (0, 0.2), (0.05, back)),
        *arms,
    ]


def _bookcase(rng: np.random.Generator) -> list[Box]:
    width, depth, top = rng.uniform([0.7, 0.28, 1.2], [1.4, 0.42, 2.1])
    boxes: list[Box] = [((x, x), (0, depth), (0, top)) for x in (0, width)]
    for level in np.linspace(0.08, top, round(top / 0.38) + 1):
        boxes.append(((0, width), (0, depth), (level - 0.02, level)))
        if level < top:
            front = depth - rng.uniform(0.03, 0.12)
            boxes.append(((0, width * rng.uniform(0.3, 1)), (front, front), (level, level + 0.24)))
    return boxes
