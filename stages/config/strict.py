"""Typed YAML: unknown keys are refused with the nearest match."""

from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from stages.runtime.errors import InputError, reading, unknown

MAX_YAML_BYTES = 2**20

T = TypeVar("T")
OneOrMore = Annotated[
    tuple[T, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])
]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = lower_keys(data)
        for key in data:
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return data

    @classmethod
    def parse(cls, data: Any, origin: str) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise InputError(f"{origin}: {_describe(error)}") from error


def lower_keys(data: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in data.items()}


def _describe(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] not in ("value_error", "missing"):
        given = problem["input"]
        message += "." if isinstance(given, dict | list) else f", not {given!r}."
    return f"in '{place}': {message}" if place else message


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # YAML libraries let the last of two equal keys win, which would drop a class silently.
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1} repeats the key '{key.value}'")
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    with reading(path, "YAML", "Correct it and run again."):
        if path.stat().st_size > MAX_YAML_BYTES:
            raise ValueError("it is larger than 1 MiB")
        data = yaml.load(path.read_bytes(), _Loader) or {}
        if not isinstance(data, dict):
            raise ValueError("it must hold 'key: value' lines")
    return lower_keys(data)
