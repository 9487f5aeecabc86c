"""Noticing that files outside the workdir have changed."""

from pathlib import Path

from stages.artifacts.files import stamp
from stages.artifacts.graph import FOLDERS
from stages.artifacts.manifest import Manifest, digest
from stages.config.settings import Settings
from stages.datasets.catalog import list_dataset
from stages.datasets.listing import Listing, SplitListError
from stages.runtime.errors import InputError


def source_stamps(stage: str, settings: Settings) -> dict[str, str] | None:
    """Stamps of the files that a stage reads. None once they are gone: its artifact then stands."""
    try:
        if stage == "preprocess":
            return None if settings.dataset == "demo" else listing_stamps(list_dataset(settings))
        if stage == "train-decoder":
            return {file: digest(stamp(Path(file))) for file in settings.vectors.word_vectors}
        if stage == "few-shot pretrain" and (repository := settings.pretrain.repository):
            return {repository: Manifest.read(Path(repository, FOLDERS["preprocess"])).fingerprint}
    except SplitListError as error:
        return {"--splits": str(error)}
    except (InputError, OSError, ValueError):
        return None
    return {}


def listing_stamps(listing: Listing) -> dict[str, str]:
    scenes = {
        name: digest([(path.name, stamp(path)) for path in scene.files])
        for name, scene in listing.scenes.items()
    }
    splits = {f"split {name}": digest(names) for name, names in listing.splits.items()}
    absent = {f"list {name}": digest(names) for name, names in listing.absent.items()}
    return scenes | splits | absent
