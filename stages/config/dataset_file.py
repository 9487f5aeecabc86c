"""The dataset file. The benchmarks' class tables are files of the same kind."""

import unicodedata
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from stages.config.description import Description
from stages.config.strict import OneOrMore, Strict
from stages.runtime.errors import InputError, unknown

Channel = Literal["color", "intensity", "returns"]
Units = Annotated[
    str,
    StringConstraints(
        to_lower=True, pattern=r"(?i)^([kdcm]?m|ft|us-ft|in)(, ?([kdcm]?m|ft|us-ft|in))?$"
    ),
]
"""One unit, or the horizontal and the vertical one, as in `m,ft`."""
Axis = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[+-]?[xyzXYZ]$")]
ClassName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,200}$"),
    # macOS writes an accent apart from its letter, which would make two classes of one name.
    AfterValidator(lambda name: unicodedata.normalize("NFC", name)),
]
FolderName = Annotated[str, StringConstraints(pattern=r"^\w[\w .+()-]{0,99}$")]
LabelId = Annotated[int, Field(ge=0, lt=2**31)]
ColumnNames = Annotated[
    tuple[Annotated[str, StringConstraints(strip_whitespace=True)], ...],
    BeforeValidator(lambda names: names.split(",") if isinstance(names, str) else names),
]
"""A list, or names between commas as `--columns` takes them."""
MAX_CLASSES = 250


class ClassEntry(Strict):
    name: ClassName
    ids: OneOrMore[LabelId] = ()
    unseen: bool = False
    word: ClassName | None = None
    description: Description | None = None


class DatasetFile(Strict):
    name: FolderName
    label_field: str = "label"
    classes: tuple[ClassEntry, ...] = Field((), max_length=MAX_CLASSES)
    categories: dict[ClassName, Annotated[OneOrMore[ClassName], Field(min_length=1)]] | None = None
    """In place of `classes`, for a dataset of shapes: each category's parts."""
    splits: dict[FolderName, OneOrMore[str]] = Field(default_factory=dict)
    holdout: FolderName = "val"
    units: Units | None = None
    up: Axis | None = None
    columns: ColumnNames = ()
    voxel_size: PositiveFloat | None = None
    channels: OneOrMore[Channel] | None = None

    @property
    def has_shapes(self) -> bool:
        return self.categories is not None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.has_shapes == bool(self.classes):
            raise ValueError("Give either 'classes', for scenes, or 'categories', for shapes.")
        if sum(map(len, (self.categories or {}).values())) > MAX_CLASSES:
            raise ValueError(f"The categories may have {MAX_CLASSES} parts in all.")
        for category, parts in (self.categories or {}).items():
            if len(set(map(str.casefold, parts))) < len(parts):
                raise ValueError(f"Two parts of '{category}' have one name.")
        return self

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = [name.casefold() for name in self.categories or (e.name for e in self.classes)]
        ids = [str(id_) for entry in self.classes for id_ in set(entry.ids)]
        for kind, values in (("name", names), ("id", ids)):
            for value, count in Counter(values).items():
                if count > 1:
                    raise ValueError(f"Two classes have the {kind} '{value}'.")
        for entry in self.classes:
            if not entry.ids and not entry.unseen:
                raise ValueError(f"Class '{entry.name}' needs 'ids', or 'unseen: true'.")
            description = entry.description or Description()
            for name in description.touches + description.resembles:
                if name.casefold() not in names:
                    problem = unknown("class", name, (other.name for other in self.classes))
                    raise ValueError(f"In the description of '{entry.name}': {problem}")
        return self


def class_name(text: object) -> str:
    """Return a user's text as a class's name, or refuse it."""
    try:
        return TypeAdapter(ClassName).validate_python(text)
    except ValidationError as error:
        raise InputError(f"{text!r} cannot be a class's name.") from error
