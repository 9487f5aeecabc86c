"""What a user may say about a class that nobody has labelled. Lengths are metres."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, NonNegativeFloat, model_validator

from stages.config.strict import OneOrMore, Strict

ROUGHLY = 0.3


def _as_range(value: Any) -> Any:
    if isinstance(value, int | float):
        return round(value * (1 - ROUGHLY), 6), round(value * (1 + ROUGHLY), 6)
    if isinstance(value, list | tuple) and len(value) == 2:
        return value[0] or 0, value[1]
    raise ValueError("Give metres as [least, most], as [least, null], or as one typical number.")


def _ordered(bounds: tuple[float, float | None]) -> tuple[float, float | None]:
    if bounds[1] is not None and bounds[1] < bounds[0]:
        raise ValueError("The least value comes first.")
    return bounds


Range = Annotated[
    tuple[NonNegativeFloat, NonNegativeFloat | None],
    BeforeValidator(_as_range),
    AfterValidator(_ordered),
]


class Description(Strict):
    text: str = ""
    above_floor: Range | None = None
    below_ceiling: Range | None = None
    length: Range | None = None
    width: Range | None = None
    height: Range | None = None
    orientation: Literal["upright", "flat"] | None = None
    touches: OneOrMore[str] = ()
    resembles: OneOrMore[str] = ()

    @model_validator(mode="wrap")
    @classmethod
    def _sentence_alone(cls, data: Any, handler: Any) -> Any:
        return handler({"text": data} if isinstance(data, str) else data)

    @property
    def has_facts(self) -> bool:
        return any(value for name, value in self if name != "text")
