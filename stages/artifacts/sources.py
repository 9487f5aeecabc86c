"""Noticing that files outside the workdir have changed."""

from pathlib import Path

from stages.artifacts.manifest import Manifest
from stages.config.settings import Settings
from stages.datasets.catalog import list_dataset
from stages.datasets.listing import Listing, SplitListError
from stages.runtime.errors import InputError
from stages.storage.files import digest, stamp

SCENES_FOLDER = "scenes"


def dataset_stamps(settings: Settings) -> dict[str, str] | None:
    """Return stamps of the raw data, or None once it is gone."""
    try:
        return None if settings.dataset == "demo" else listing_stamps(list_dataset(settings))
    except SplitListError as error:
        return {"--splits": str(error)}
    except (InputError, OSError, ValueError):
        return None


def word_file_stamps(settings: Settings) -> dict[str, str] | None:
    try:
        return {file: digest(stamp(Path(file))) for file in settings.vectors.word_vectors}
    except OSError:
        return None


def repository_stamps(settings: Settings) -> dict[str, str] | None:
    if not (repository := settings.pretrain.repository):
        return {}
    try:
        return {repository: Manifest.read(Path(repository, SCENES_FOLDER)).fingerprint}
    except (InputError, OSError, ValueError):
        return None


def listing_stamps(listing: Listing) -> dict[str, str]:
    scenes = {
        name: digest([(path.name, stamp(path)) for path in scene.files])
        for name, scene in listing.scenes.items()
    }
    splits = {f"split {name}": digest(names) for name, names in listing.splits.items()}
    absent = {f"list {name}": digest(names) for name, names in listing.absent.items()}
    return scenes | splits | absent
