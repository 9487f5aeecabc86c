"""Which reader serves which dataset."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from stages.config.settings import Settings
from stages.datasets import (
    nuscenes,
    partnet,
    s3dis,
    scannet,
    semantickitti,
    shapenetpart,
    user_files,
)
from stages.datasets.listing import Listing, SceneSource, custom_splits
from stages.runtime.errors import InputError
from stages.shapes.shape import Shape

READERS = {
    "s3dis": s3dis.list_scenes,
    "scannet": scannet.list_scenes,
    "semantickitti": semantickitti.list_scenes,
    "nuscenes": nuscenes.list_scenes,
    "partnet": partnet.list_shapes,
}
SHAPES_PER_PACK = 256


def list_dataset(settings: Settings) -> Listing:
    """Return the scenes that belong to a split.

    Shapes come in packs, each of which counts as a scene.
    """
    source = Path(settings.source) if settings.source else Path(settings.dataset).parent
    if not source.is_dir():
        raise InputError(f"{source} is not a folder. Point --source at the dataset.")
    usual = shapenetpart.list_shapes if settings.table.has_shapes else user_files.list_scenes
    listing = READERS.get(settings.dataset, usual)(source, settings)
    if settings.splits:
        splits = custom_splits(Path(settings.splits), listing.scenes)
    else:
        splits = {name.lower(): scenes for name, scenes in listing.splits.items() if scenes}
    used = sorted({name for names in splits.values() for name in names})
    scenes = {name: listing.scenes[name] for name in used}
    scenes = _packs(scenes) if settings.table.has_shapes else scenes
    return replace(listing, scenes=scenes, splits=splits)


def _packs(shapes: dict[str, SceneSource]) -> dict[str, SceneSource]:
    names, packs = list(shapes), {}
    for number, start in enumerate(range(0, len(names), SHAPES_PER_PACK)):
        members = {name: shapes[name] for name in names[start : start + SHAPES_PER_PACK]}
        files = tuple(dict.fromkeys(path for source in members.values() for path in source.files))
        packs[f"pack-{number:04}"] = SceneSource(files, partial(_read_pack, members))
    return packs


def _read_pack(members: dict[str, SceneSource], notes: list[str]) -> dict[str, Shape]:
    shapes, errors = {}, []
    for name, source in members.items():
        try:
            shapes[name] = source.read(notes)
        except InputError as error:
            errors.append(str(error))
    if errors:
        raise InputError("\n".join(errors))
    return shapes
