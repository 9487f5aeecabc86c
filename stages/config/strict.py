"""Typed YAML: unknown keys are refused with the nearest match."""

import re
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from stages.runtime.errors import InputError, reading, unknown

MAX_YAML_BYTES = 2**20
MAX_EXPANDED_SIZE = 2**21
"""The most characters that a document may stand for, once its aliases are written out."""
NODE_SIZE = 4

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
    def construct_document(self, node: yaml.Node) -> Any:
        _checked_size(node, {})
        return super().construct_document(node)

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        # YAML 1.1 reads 010 as 8 and 1:30 as 90. As text, 010 becomes the id 10 or the name 010.
        if re.match(r"[-+]?0[\d_]|.*:", node.value):
            return str(node.value)
        return self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)


def _checked_size(node: yaml.Node, sizes: dict[yaml.Node, int | None]) -> int:
    """Return a node's size with its aliases written out. Refuse loops and repeated keys."""
    line = node.start_mark.line + 1
    if node in sizes:
        if (known := sizes[node]) is None:
            raise ValueError(f"the value at line {line} contains an alias of itself")
        return known
    if isinstance(node, yaml.ScalarNode):
        return NODE_SIZE + len(node.value)
    sizes[node], children = None, node.value
    if isinstance(node, yaml.MappingNode):
        _refuse_repeated_keys(node)
        children = [child for pair in node.value for child in pair]
    size = sizes[node] = NODE_SIZE + sum(_checked_size(child, sizes) for child in children)
    if size > MAX_EXPANDED_SIZE:
        raise ValueError(f"the value at line {line} is over 2 MiB once its aliases are written out")
    return size


def _refuse_repeated_keys(node: yaml.MappingNode) -> None:
    # YAML libraries let the last of two equal keys win, which would drop a class silently.
    seen = set()
    for key, _ in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"line {line} has a list or a mapping as a key")
        if (name := key.value.strip().lower()) in seen:
            raise ValueError(f"line {line} repeats the key '{key.value}'")
        seen.add(name)


def parse_yaml(text: str | bytes) -> Any:
    """Return the value of YAML that a user wrote. It raises `ValueError` or `yaml.YAMLError`."""
    return yaml.load(text, _Loader)


def read_yaml(path: Path) -> dict[str, Any]:
    with reading(path, "YAML", "Correct it and run again."):
        if path.stat().st_size > MAX_YAML_BYTES:
            raise ValueError("it is larger than 1 MiB")
        data = parse_yaml(path.read_bytes()) or {}
        if not isinstance(data, dict):
            raise ValueError("it must hold 'key: value' lines")
    return lower_keys(data)
