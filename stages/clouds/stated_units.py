"""The units that a file states in the names of its fields, or in its comments."""

import re
from collections.abc import Iterable, Sequence

from stages.clouds.frame import METRES

StatedMetres = tuple[float | None, float | None]
"""The lengths of the horizontal and the vertical unit, where a file states them."""

_METRE = ("metre", "metres", "meter", "meters")
_FOOT = ("ft", "foot", "feet")
UNIT_WORDS = {
    **{
        word: length
        for short, prefix, length in (
            ("m", "", 1.0),
            ("mm", "milli", 0.001),
            ("cm", "centi", 0.01),
            ("dm", "deci", 0.1),
            ("km", "kilo", 1000.0),
        )
        for word in (short, *(prefix + metre for metre in _METRE))
    },
    **{
        kind + foot: METRES["ft"]
        for kind in ("", "i", "int", "intl", "international")
        for foot in _FOOT
    },
    **{
        kind + foot: METRES["us-ft"] for kind in ("us", "s", "survey", "ussurvey") for foot in _FOOT
    },
    **{foot + "us": METRES["us-ft"] for foot in _FOOT},
    **dict.fromkeys(("in", "inch", "inches"), METRES["in"]),
    **dict.fromkeys(("yd", "yard", "yards"), 0.9144),
}
"""Each spelling, without case or punctuation, and its length in metres."""

# As in `units: ft`, `Vertical unit = US survey feet` and `coordinates in mm`.
_STATEMENT = re.compile(
    r"(?:^|[,;(]|\. )[\s#/\"]*(?:all )?(?:(horizontal|xy)|(vertical|z|elevation|height)"
    r"|linear|length|distance|coordinate|xyz)?[ _]?(?:units?|coordinates)\b[\s:=,;|\"]*"
    r"(?:(?:are|is) )?(?:in (?=\w))?([^,;|]{1,40})",
    re.IGNORECASE,
)


def unit_length(text: str) -> float | None:
    """Return the length in metres of a unit such as `ft` or `[US survey feet]`, if it is one."""
    return UNIT_WORDS.get(re.sub(r"[\W_]", "", text.casefold()))


def stated_metres(
    axes: Iterable[Sequence[float | None]], comments: Iterable[str] = ()
) -> StatedMetres | None:
    """Return a file's units, from any statements of the lengths of x, y and z, and its comments.

    A comment counts only where no axis has a unit of its own.
    """
    rows = list(axes)
    across = _agreed(length for row in rows for length in row[:2])
    up = _agreed(row[2] for row in rows)
    remarks = [
        (bool(match[1]), bool(match[2]), _leading_unit(match[3]))
        for comment in comments
        for match in _STATEMENT.finditer(comment)
    ]
    both = _agreed(length for flat, upright, length in remarks if not flat and not upright)
    across = across or _agreed(length for flat, _, length in remarks if flat) or both
    up = up or _agreed(length for _, upright, length in remarks if upright) or both
    return (across, up) if across or up else None


def _leading_unit(text: str) -> float | None:
    words = text.split()
    lengths = (unit_length("".join(words[:count])) for count in range(len(words), 0, -1))
    return next(filter(None, lengths), None)


def _agreed(lengths: Iterable[float | None]) -> float | None:
    stated = sorted(set(filter(None, lengths)))
    if len(stated) > 1:
        raise ValueError(
            f"it states units of both {stated[0]:g} m and {stated[1]:g} m where one is needed. "
            "Only z may have a unit of its own"
        )
    return stated[0] if stated else None


def unit_word(metres: float) -> str:
    """Return a spelling of the unit of that length."""
    return next(word for word, length in UNIT_WORDS.items() if length == metres)
