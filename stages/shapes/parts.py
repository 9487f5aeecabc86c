"""The parts of each category, numbered in one run across the categories."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from stages.runtime.errors import unknown


class Parts:
    def __init__(self, categories: Mapping[str, Sequence[str]]) -> None:
        self.categories = {name: list(parts) for name, parts in categories.items()}
        self.names = [f"{name} {part}" for name, parts in categories.items() for part in parts]
        starts = accumulate(map(len, categories.values()), initial=0)
        self.labels = {
            name: range(start, start + len(parts))
            for (name, parts), start in zip(categories.items(), starts, strict=False)
        }


def find_category(name: str, known: Iterable[str]) -> str:
    """Return a category's own spelling, from a name in any letter case."""
    spellings = {category.casefold(): category for category in known}
    if name.strip().casefold() not in spellings:
        raise unknown("category", name, spellings.values())
    return spellings[name.strip().casefold()]
