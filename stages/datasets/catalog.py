"""Which reader serves which dataset."""

from dataclasses import replace
from pathlib import Path

from stages.config.settings import Settings
from stages.datasets import s3dis, scannet, semantickitti, user_files
from stages.datasets.listing import Listing, custom_splits
from stages.runtime.errors import InputError

READERS = {
    "s3dis": s3dis.list_scenes,
    "scannet": scannet.list_scenes,
    "semantickitti": semantickitti.list_scenes,
}


def list_dataset(settings: Settings) -> Listing:
    """The scenes that belong to a split."""
    source = Path(settings.source) if settings.source else Path(settings.dataset).parent
    if not source.is_dir():
        raise InputError(f"{source} is not a folder. Point --source at the dataset.")
    listing = READERS.get(settings.dataset, user_files.list_scenes)(source, settings)
    if settings.splits:
        splits = custom_splits(Path(settings.splits), listing.scenes)
    else:
        splits = {name.lower(): scenes for name, scenes in listing.splits.items() if scenes}
    used = sorted({name for names in splits.values() for name in names})
    return replace(listing, scenes={name: listing.scenes[name] for name in used}, splits=splits)
