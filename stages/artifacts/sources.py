"""Noticing that files outside the workdir have changed."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from stages.artifacts.manifest import Manifest
from stages.clouds.finding import Found, search_clouds
from stages.config.settings import Settings
from stages.datasets.catalog import list_dataset
from stages.datasets.listing import Listing, SplitListError
from stages.runtime.errors import InputError
from stages.storage.files import digest, stamp

SCENES_FOLDER = "scenes"
UNLISTABLE = (InputError, OSError, ValueError)


@dataclass(frozen=True)
class Stamps:
    """The present state of a stage's sources."""

    found: dict[str, str] = field(default_factory=dict)
    complete: bool = True
    """If not, some sources are gone. An artifact outlives them, and the rest are still checked."""

    def changed(self, then: dict[str, str]) -> str | None:
        """Return the name of a source that differs from what a manifest recorded."""
        names = {name for name, _ in self.found.items() ^ then.items()}
        return min(
            names if self.complete else names & self.found.keys() & then.keys(), default=None
        )


GONE = Stamps(complete=False)


def dataset_stamps(settings: Settings) -> Stamps:
    if settings.dataset == "demo":
        return GONE
    try:
        return Stamps(listing_stamps(list_dataset(settings)))
    except SplitListError as error:
        return Stamps({"--splits": str(error)})
    except UNLISTABLE:
        with suppress(*UNLISTABLE):
            return Stamps(_remaining_stamps(settings), complete=False)
    return GONE


def _remaining_stamps(settings: Settings) -> dict[str, str]:
    """Return stamps of the raw data, without the globs that match nothing and without --splits."""
    found = search_globs(settings)
    splits = {
        split: tuple(pattern for pattern in patterns if found[pattern].paths)
        for split, patterns in settings.table.splits.items()
    }
    table = settings.table.model_copy(update={"splits": {k: v for k, v in splits.items() if v}})
    listing = list_dataset(settings.model_copy(update={"table": table, "splits": None}))
    stamps = listing_stamps(listing)
    if not settings.splits:
        return stamps
    # The lists also decided which shapes share a pack.
    return {} if table.has_shapes else {name: stamps[name] for name in listing.scenes}


def search_globs(settings: Settings) -> dict[str, Found]:
    """Return what each glob of the dataset file finds."""
    source = Path(settings.source) if settings.source else Path(settings.dataset).parent
    return {
        pattern: search_clouds(pattern.replace("\\", "/"), source)
        for patterns in settings.table.splits.values()
        for pattern in patterns
    }


def word_file_stamps(settings: Settings) -> Stamps:
    found = {}
    for file in settings.vectors.word_vectors:
        with suppress(OSError):
            found[file] = digest(stamp(Path(file)))
    return Stamps(found, complete=found.keys() == set(settings.vectors.word_vectors))


def vision_model_stamps(settings: Settings) -> Stamps:
    """Return stamps of the vision model's weights, if it is used and comes from a folder."""
    files = Path(settings.vision_model).glob("*.safetensors") if settings.vision else ()
    return Stamps({str(file): digest(stamp(file)) for file in files}, complete=False)


def encoder_stamps(settings: Settings) -> Stamps:
    """Return stamps of the model that training starts from, and of any that labels its scenes."""
    found = dict(vision_model_stamps(settings).found) if settings.has_no_labels else {}
    if init := settings.init:
        with suppress(*UNLISTABLE):
            is_workdir = Path(init).is_dir()
            found[init] = digest(
                Manifest.read(Path(init, "encoder")).fingerprint
                if is_workdir
                else stamp(Path(init))
            )
    return Stamps(found, complete=False)


def repository_stamps(settings: Settings) -> Stamps:
    if not (repository := settings.pretrain.repository):
        return Stamps()
    try:
        return Stamps({repository: Manifest.read(Path(repository, SCENES_FOLDER)).fingerprint})
    except UNLISTABLE:
        return GONE


def listing_stamps(listing: Listing) -> dict[str, str]:
    scenes = {
        name: digest([(path.name, stamp(path)) for path in scene.files])
        for name, scene in listing.scenes.items()
    }
    splits = {f"split {name}": digest(names) for name, names in listing.splits.items()}
    absent = {f"list {name}": digest(names) for name, names in listing.absent.items()}
    return scenes | splits | absent
