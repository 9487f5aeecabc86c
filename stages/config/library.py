"""What is generally known of common classes, for those who give only a name."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from stages.config.dataset_file import ClassEntry
from stages.config.description import Description
from stages.config.strict import Strict, parse_yaml
from stages.runtime.progress import log

Place = Literal["indoor", "street", "aerial"]
Texture = Literal["smooth", "rough"]
GROUND_COVER = 0.6
"""What rises no more metres than this and has no width of its own covers the ground."""


class LibraryClass(Strict):
    words: tuple[str, ...]
    """Its name, and then its synonyms."""
    places: tuple[Place, ...]
    description: Description
    surface: Texture | None = None
    """Whether it is a surface at the size of voxels, or fills space as foliage does."""
    caption: str | None = None
    """What the vision model is told in place of its name, if that alone means several things."""
    frequency: Literal["rare", "common", "everywhere"] = "rare"
    """Most scans of its places have a common class, and a large part of each is one that is
    everywhere."""
    covers: str | None = None
    """A common class that is not expected beside this one, which is much the same."""
    takes_the_rest: bool = False
    """Whether it stands for all things that no other class of a list names."""

    @property
    def prompt(self) -> str:
        """What the vision model is asked for."""
        return self.caption or self.words[0]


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


def known_class(entry: ClassEntry) -> LibraryClass | None:
    """Return what the library has under a class's word, or else under its name."""
    return look_up(entry.word or entry.name) or look_up(entry.name)


def uses_library(entry: ClassEntry) -> bool:
    """Return whether a class has no facts of its own, and the library has some."""
    has_facts = entry.description and entry.description.has_facts
    return not has_facts and known_class(entry) is not None


def completed(entry: ClassEntry) -> LibraryClass:
    """Return a user's class, with whatever the library adds to it."""
    known, word = known_class(entry), plain(entry.word or entry.name)
    own = entry.description or Description()
    if known is None:
        return LibraryClass(words=(word,), places=(), description=own)
    # A synonym, or a `word`, is the user's own choice of what to look for.
    is_own_word = entry.word or word.rstrip("s") != known.words[0].rstrip("s")
    update: dict[str, object] = (
        {"caption": word} if is_own_word and not known.takes_the_rest else {}
    )
    if own.has_facts:
        update |= {"description": own, "surface": None}
    return known.model_copy(update=update)


def with_the_rest(entries: Sequence[ClassEntry]) -> list[ClassEntry]:
    """Return the classes, and a last one for all other things unless one of them is that."""
    if any(completed(entry).takes_the_rest for entry in entries):
        return list(entries)
    rest = next(
        (e for e in entries if plain(e.name) == "other"), ClassEntry(name="other", unseen=True)
    )
    return [*(e for e in entries if e is not rest), rest.model_copy(update={"word": "clutter"})]


def log_library_use(entries: Iterable[ClassEntry]) -> None:
    if names := [entry.name for entry in entries if uses_library(entry)]:
        log.info("The library gives the places and sizes of: %s", ", ".join(names))


def is_surface(name: str) -> bool:
    """Return whether a class is what things stand on or in, as the ground and walls are."""
    if (known := look_up(name)) is None:
        return False
    top = (known.description.above_floor or (0, None))[1]
    is_flat = top is not None and top <= GROUND_COVER and not known.description.width
    return is_flat or known.frequency == "everywhere"
