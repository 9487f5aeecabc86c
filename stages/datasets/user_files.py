"""A user's own clouds, named by the globs in a dataset file."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from stages.clouds.cloud import Cloud
from stages.clouds.columns import Columns
from stages.clouds.fields import find_field
from stages.clouds.finding import search_clouds
from stages.clouds.formats import open_cloud, whole_cloud
from stages.clouds.read_options import ReadOptions, dataset_conventions
from stages.config.settings import Settings
from stages.datasets.label_file import label_file, read_label_file
from stages.datasets.listing import Listing, SceneSource
from stages.runtime.errors import InputError, naming, unknown


def list_scenes(source: Path, settings: Settings) -> Listing:
    table = settings.table
    if not table.splits:
        raise InputError(f"{settings.dataset} needs 'splits', such as: train: ['tiles/*.laz']")
    with naming(settings.dataset):
        Columns(table.columns).check()
    found: dict[str, set[Path]] = {}
    for split, patterns in table.splits.items():
        for pattern in patterns:
            paths = search_clouds(pattern.replace("\\", "/"), source).paths
            if not paths:
                raise InputError(f"{settings.dataset}: '{pattern}' matches no cloud in {source}.")
            found.setdefault(split.lower(), set()).update(paths)
    names = _scene_names(set().union(*found.values()), source)
    # Only a split to submit may be without labels, unless training needs none.
    labelled = set().union(*(paths for split, paths in found.items() if split != "test"))
    read = partial(
        _read,
        table.label_field,
        ReadOptions(
            settings.units or table.units,
            settings.up or table.up,
            table.columns,
            dataset_conventions(settings),
        ),
    )
    return Listing(
        {
            name: SceneSource(
                _files(p), partial(read, p, p in labelled and not settings.has_no_labels)
            )
            for p, name in names.items()
        },
        {split: sorted(names[path] for path in paths) for split, paths in found.items()},
    )


def _files(cloud: Path) -> tuple[Path, ...]:
    return (cloud, label_file(cloud)) if label_file(cloud).is_file() else (cloud,)


def _scene_names(paths: set[Path], source: Path) -> dict[Path, str]:
    """Return paths from the dataset file's folder.

    The extension stays only where it tells two apart.
    """
    root = Path(os.path.commonpath([source, *(path.parent for path in paths)]))
    relative = {path: path.relative_to(root) for path in sorted(paths)}
    stems = {path: name.with_suffix("") for path, name in relative.items()}
    names = stems if len(set(stems.values())) == len(stems) else relative
    return {path: name.as_posix() for path, name in names.items()}


def _read(
    label_field: str, options: ReadOptions, path: Path, required: bool, notes: list[str]
) -> Cloud:
    """Return a cloud with the labels of its own field, or else those of the file beside it."""
    columns, beside = options.columns, label_file(path)
    labels_come_last = bool(columns) and find_field(columns, label_field) == columns[-1]
    file = open_cloud(path, columns, labels_come_last and (beside.is_file() or not required))
    names = list(next(file.chunks()))
    if find_field(names, label_field):
        return whole_cloud(file, options, label_field)
    if beside.is_file():
        ids = read_label_file(beside, path, file.count)
        return replace(whole_cloud(file, options, None), ids=ids)
    if required:
        raise InputError(
            f"{path}: {unknown('field', label_field, names)} Set label_field in the dataset file, "
            f"or put the labels beside it in {beside.name}, one a line."
        )
    return whole_cloud(file, options, None)
