"""Layering: preset < what a workdir remembers < --config < --set and named flags."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from stages.config.dataset_file import DatasetFile
from stages.config.settings import Settings
from stages.config.strict import lower_keys, parse_yaml, read_yaml
from stages.runtime.errors import InputError, unknown

Layer = dict[str, Any]

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("tables").glob("*.yaml"))}


@dataclass(frozen=True)
class Request:
    """What one command asks for."""

    preset: str | None = None
    overrides: Layer = field(default_factory=dict)


@dataclass(frozen=True)
class Resolved:
    settings: Settings
    chosen: Layer
    """What the user set, as against what a preset did. It survives a change of preset."""


def merge(base: Layer, top: Layer) -> Layer:
    merged = dict(base)
    for key, value in lower_keys(top).items():
        if isinstance(value, dict) and key != "table":
            below = merged.get(key)
            value = merge(below if isinstance(below, dict) else {}, value)
        merged[key] = value
    return merged


def parse_assignments(assignments: Iterable[str]) -> Layer:
    """Return `--set` assignments as a layer: `a.b=1` becomes {"a": {"b": 1}}."""
    layer: Layer = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write key=value, as in encoder.steps=500.")
        try:
            value = parse_yaml(text)
        except (yaml.YAMLError, ValueError) as error:
            raise InputError(f"--set {assignment}: the value is not valid YAML.") from error
        for part in reversed(key.split(".")):
            value = {part: value}
        layer = merge(layer, value)
    return layer


def dataset_key(dataset: str) -> str:
    """Return a built-in dataset's name, or a dataset file's absolute path."""
    if dataset.lower() in BUILT_IN:
        return dataset.lower()
    if not Path(dataset).suffix and not Path(dataset).is_file():
        raise unknown("dataset", dataset, [*BUILT_IN, "the path of a dataset file"])
    return _absolute(dataset)


def read_table(dataset: str) -> DatasetFile:
    path = BUILT_IN.get(dataset, Path(dataset))
    return DatasetFile.parse({"name": path.stem} | read_yaml(path), str(path))


def preset_layer(name: str, dataset: str) -> Layer:
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    preset = read_yaml(PRESETS[name])
    base = preset_layer(preset["extends"], dataset) if "extends" in preset else {}
    return merge(merge(base, preset.get("all", {})), preset.get(dataset, preset.get("others", {})))


def resolve(
    request: Request, remembered: Resolved | None, inherited_from: Path | None = None
) -> Resolved:
    """Return the request's settings, over those that a workdir remembers or inherits."""
    chosen = merge(remembered.chosen if remembered else {}, _anchored(request.overrides))
    given_table = chosen.pop("table", None)
    dataset = chosen["dataset"]
    if dataset in BUILT_IN and dataset != "demo" and not chosen.get("source"):
        chosen["source"] = _absolute(f"data/{dataset}")

    if remembered and request.preset is None:
        base = remembered.settings.model_dump(mode="json")
    else:
        base = preset_layer(request.preset or "default", dataset)

    outlived = remembered and remembered.settings.dataset == dataset and not Path(dataset).exists()
    if remembered and outlived and dataset not in BUILT_IN:
        table = remembered.settings.table
    else:
        table = read_table(dataset)
    if (
        remembered
        and remembered.settings.dataset != dataset
        and remembered.settings.table.name != table.name
    ):
        held = remembered.settings.table.name
        if inherited_from:
            raise InputError(
                f"--from {inherited_from} holds the dataset '{held}', not '{table.name}'. Leave "
                f"--from out or, if the data is the same, write `name: {held}` in the dataset file."
            )
        raise InputError(
            f"This workdir holds the dataset '{held}'. Give '{table.name}' a --workdir of its own."
        )
    if given_table and given_table != table.model_dump(mode="json", exclude_defaults=True):
        raise InputError("'table' is no setting. To change the classes, edit a dataset file.")
    return Resolved(Settings.parse(merge(base, chosen) | {"table": table}, "Settings"), chosen)


def _absolute(path: Any) -> str:
    return str(Path(str(path)).expanduser().resolve())


def _anchored(overrides: Layer) -> Layer:
    """Return a layer with absolute paths, because later stages may start in another folder."""
    layer = merge({}, overrides)
    if "dataset" in layer:
        layer["dataset"] = dataset_key(str(layer["dataset"]))
    for key in ("source", "splits", "init"):
        if layer.get(key):
            layer[key] = _absolute(layer[key])
    if isinstance(layer.get("unseen"), str):
        names = [name.strip() for name in layer["unseen"].split(",") if name.strip()]
        layer["unseen"] = [] if [name.lower() for name in names] == ["none"] else names
    if isinstance(pretrain := layer.get("pretrain"), dict) and pretrain.get("repository"):
        pretrain["repository"] = _absolute(pretrain["repository"])
    if layer.get("vision_model"):
        layer["vision_model"] = anchored_model(layer["vision_model"])
    vectors = layer.get("vectors")
    if isinstance(vectors, dict):
        if files := vectors.get("word_vectors"):
            files = files if isinstance(files, list) else [files]
            vectors["word_vectors"] = [_absolute(file) for file in files]
        elif "text_model" in vectors:
            vectors["word_vectors"] = []
        if model := vectors.get("text_model"):
            vectors["text_model"] = anchored_model(model)
    return layer


def anchored_model(name: Any) -> Any:
    """Return a pretrained model's name on the hub, or the absolute path of its folder."""
    return _absolute(name) if Path(str(name)).is_dir() else name
