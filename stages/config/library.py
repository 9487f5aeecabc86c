"""What is generally known of common classes, for those who give only a name."""

import re
from functools import cache
from pathlib import Path
from typing import Literal

from stages.config.description import Description
from stages.config.strict import Strict, parse_yaml

Place = Literal["indoor", "street", "aerial"]
Texture = Literal["smooth", "rough"]


class LibraryClass(Strict):
    words: tuple[str, ...]
    """Its name, and then its synonyms."""
    places: tuple[Place, ...]
    description: Description
    surface: Texture | None = None
    """Whether it is a surface at the size of voxels, or fills space as foliage does."""
    common: bool = False
    """Whether most scans of its places have it."""
    covers: str | None = None
    """A common class that is not expected beside this one, which is much the same."""
    takes_the_rest: bool = False
    """Whether it stands for all things that no other class of a list names."""


@cache
def library() -> tuple[LibraryClass, ...]:
    classes = []
    for group in parse_yaml(Path(__file__).with_suffix(".yaml").read_bytes()):
        for name, facts in group["classes"].items():
            words = (name, *facts.pop("synonyms", ()))
            own = {key: facts.pop(key) for key in LibraryClass.model_fields.keys() & facts.keys()}
            classes.append(
                LibraryClass(words=words, places=group["places"], description=facts, **own)
            )
    return tuple(classes)


def look_up(name: str) -> LibraryClass | None:
    """Return the class of that name or synonym, in any letter case, or in the plural."""
    wanted = plain(name)
    for form in (wanted, wanted.removesuffix("s"), wanted.removesuffix("es")):
        for entry in library():
            if form in entry.words:
                return entry
    return None


def plain(name: str) -> str:
    """Return a class's name as lower-case words."""
    return " ".join(re.split(r"[\s_-]+", name.casefold()))
