"""The classes' colours, in the studio, in reports and in outputs."""

import colorsys
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from stages.config.library import look_up, plain

NO_LABEL_COLOR = (128, 128, 128)
CUSTOMARY = {
    "b08d5f": ("ground", "field"),
    "b4dc78": ("low vegetation", "grass", "crop"),
    "62b848": ("medium vegetation", "bush", "hedge", "plant"),
    "1f8a3b": ("tree", "vegetation", "forest", "conifer"),
    "d9503c": ("building", "roof", "facade"),
    "2f7fe0": ("water", "swimming pool"),
    "5a5f6b": ("road",),
    "8e87a0": ("parking",),
    "c9c2b8": ("sidewalk",),
    "ffe030": ("wire",),
    "ff9d20": ("pole", "street light", "pylon"),
    "7a4a22": ("trunk",),
    "c9a227": ("fence",),
    "9c6ade": ("bridge", "rail"),
    "e83ad2": ("car",),
    "9a2fb8": ("truck", "van", "bus"),
    "ff7a9c": ("person",),
    "b3946a": ("floor",),
    "e9e6c9": ("ceiling",),
    "a9bccb": ("wall",),
    "f19583": ("beam",),
    "4aa396": ("column",),
    "5ad1f5": ("window",),
    "8a5a2b": ("door",),
    "f0a030": ("table", "desk"),
    "d93636": ("chair",),
    "9450c8": ("sofa",),
    "3c64c8": ("bookcase", "cabinet"),
    "48b058": ("board", "picture"),
    "e87ab8": ("bed",),
    "6f6a60": ("clutter",),
}
"""By the library's names. Outdoors they follow the usual legends of LAS viewers."""
MUTED = "4e79a7 59a14f c7b299 a0cbe8 b6992d 499894 9d7660 b07aa1 8cd17d 86bcb6 d4a6c8 2f4b7c f1ce63"
VIVID = "00e5ff ff8c00 e600c8 ffe100 7a2bff ff2d2d 00e676"
LEAST_DISTANCE, OFFERED = 45, 40


def class_colors(names: Sequence[str], seen_count: int) -> np.ndarray:
    """Return (classes + 1, 3) colours, of which row -1 is for no label.

    A class without a customary colour gets a muted one if it is seen, and else a vivid one. No
    colour depends on a later class, so adding one changes none.
    """
    by_name = {name: bytes.fromhex(code) for code, own in CUSTOMARY.items() for name in own}
    colors: list[Sequence[int]] = [NO_LABEL_COLOR]
    for label, name in enumerate(names):
        known = look_up(name)
        customary = by_name.get(known.words[0] if known else plain(name))
        if customary and tuple(customary) not in colors:
            colors.append(tuple(customary))
            continue
        offers = _others(MUTED, 0.45, label) if label < seen_count else _others(VIVID, 1.0, label)
        offered = np.array([next(offers) for _ in range(OFFERED)])
        gaps = np.linalg.norm(offered[:, None] - np.array(colors), axis=2).min(axis=1)
        colors.append(tuple(offered[gaps.clip(max=LEAST_DISTANCE).argmax()].tolist()))
    return np.array([*colors[1:], NO_LABEL_COLOR], np.uint8)


def _others(listed: str, saturation: float, start: int) -> Iterator[Sequence[int]]:
    yield from (tuple(bytes.fromhex(code)) for code in listed.split())
    for n in count(start):
        yield [
            int(part) for part in colorsys.hsv_to_rgb(n * 0.618 % 1, saturation, 240 - n % 3 * 45)
        ]
