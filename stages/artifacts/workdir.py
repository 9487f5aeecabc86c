"""A workdir: its remembered settings, and the state of each artifact under them."""

import copy
import json
import os
import shlex
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import yaml

from stages.artifacts.locks import is_being_built
from stages.artifacts.manifest import FILE_NAME as MANIFEST_FILE
from stages.artifacts.manifest import Manifest
from stages.artifacts.side_folders import side_folder
from stages.artifacts.splits import TrainingScenes
from stages.artifacts.stage import SCENE_STAGES, SHAPE_STAGES, Target
from stages.config.layers import Request, Resolved, resolve
from stages.config.settings import Settings
from stages.runtime.errors import InputError, reading
from stages.storage.files import write_bytes
from stages.storage.migrations import FORMAT_VERSION, migrated

SETTINGS_FILE = "settings.yaml"
VIEWS_FOLDER = "views"
ATTEMPT_FILE = "settings.json"
"""In an unfinished artifact's folder: the settings that it was started with."""


@dataclass(frozen=True)
class Status:
    state: Literal["done", "stale", "damaged", "running", "interrupted", "missing"]
    reason: str = ""
    folder: Path | None = None
    manifest: Manifest | None = None


class Workdir:
    def __init__(
        self,
        path: Path | str,
        request: Request | None = None,
        reuse: Path | None = None,
        device: str = "auto",
    ) -> None:
        """Open `path` with `request` layered over what it remembers. Nothing is written.

        A new workdir starts from the settings of `reuse`, and borrows its matching artifacts.
        """
        self.path = Path(path)
        self.views = self.path / VIEWS_FOLDER
        """Where looks are stored. Its variants store theirs here too."""
        self.device = device
        remembered, self.lenders = _recall(self.path)
        inherited_from = None if remembered else reuse
        if reuse is not None:
            if reuse.resolve() == self.path.resolve():
                raise InputError(f"--from only reads {reuse}. Name another --workdir to write to.")
            inherited, further = _recall(reuse)
            if inherited is None:
                raise InputError(f"--from {reuse} is not a workdir: it has no {SETTINGS_FILE}.")
            remembered = remembered or inherited
            self.lenders = [reuse.resolve(), *further]
        if remembered is None and "dataset" not in (request or Request()).overrides:
            raise InputError(f"{self.path} is not a workdir yet. Start it with --dataset.")
        resolved = resolve(request or Request(), remembered, inherited_from)
        self.settings, self.chosen = resolved.settings, resolved.chosen
        self._asks_for_changes = remembered is not None and remembered.settings != self.settings
        self._statuses: dict[Target, Status] = {}
        self._training_scenes: dict[str, TrainingScenes] = {}

    def variant(self, path: Path, request: Request) -> "Workdir":
        """Return a workdir at `path` with `request` over this one's settings. It borrows this
        one's artifacts."""
        other = copy.copy(self)
        resolved = resolve(request, Resolved(self.settings, self.chosen))
        other.path, other.settings, other.chosen = path, resolved.settings, resolved.chosen
        other.lenders, other._statuses = [self.path.resolve(), *self.lenders], {}
        other._training_scenes = {}
        return other

    def remember(self) -> None:
        document = {
            "format_version": FORMAT_VERSION,
            # Both forms, so that a workdir can move with its lenders or without them.
            "from": [[os.path.relpath(p, self.path.resolve()), str(p)] for p in self.lenders],
            "chosen": self.chosen,
            "settings": self.settings.model_dump(mode="json"),
        }
        text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True).encode()
        path = self.path / SETTINGS_FILE
        if not path.exists() or path.read_bytes() != text:
            write_bytes(path, text)

    def command(self, target: Target) -> str:
        split = ["--split", target.split] if target.split else []
        clicks = ["--clicks", str(target.clicks)] if target.clicks else []
        flags = shlex.join(["--workdir", str(self.path), *split, *clicks])
        return f"e3dpc {target.stage} {flags}"

    @property
    def stages(self) -> tuple[str, ...]:
        return SHAPE_STAGES if self.settings.table.has_shapes else SCENE_STAGES

    def require_stage(self, stage: str) -> None:
        """Refuse a stage for scenes on a dataset of shapes, and the reverse."""
        if stage not in self.stages:
            kind = "shapes" if self.settings.table.has_shapes else "scenes"
            raise InputError(
                f"'{self.settings.table.name}' is a dataset of {kind}, which {stage} does not "
                f"take. Its stages are {', '.join(self.stages)}."
            )

    def status(self, target: Target) -> Status:
        if target not in self._statuses:
            own = self._status_in(target, self.path / target.folder)
            offers = (self._status_in(target, lender / target.folder) for lender in self.lenders)
            borrowed = (offer for offer in offers if offer.state == "done")
            if own.state == "missing":
                own = Status("missing", self.lost_lender)
            self._statuses[target] = own if own.state == "done" else next(borrowed, own)
        return self._statuses[target]

    @property
    def lost_lender(self) -> str:
        """A remark on a workdir that this one borrows from and that is gone, if there is one."""
        for lender in self.lenders:
            if not lender.is_dir():
                return f"it borrows from {lender}, which is gone: give its new place with --from"
        return ""

    def input_fingerprint(self, target: Target, folder: Path, manifest: Manifest) -> str:
        """Return the fingerprint of what `target` reads of an earlier artifact."""
        if manifest.stage == "preprocess" and target.declaration.reads_only_training_scenes:
            return self._training_scenes_in(folder, manifest).fingerprint
        return manifest.fingerprint

    def predecessors(self, target: Target) -> dict[str, str]:
        """Return `Manifest.predecessors` for an artifact that is about to be built."""
        found: dict[str, str] = {}
        if target.stage == "preprocess" and not self.settings.table.has_shapes:
            for folder in (home / target.folder for home in (*self.lenders, self.path)):
                with suppress(OSError, ValueError, KeyError, TypeError):
                    old = Manifest.read(folder)
                    found |= old.predecessors
                    found[old.fingerprint] = self._training_scenes_in(folder, old).fingerprint
        return found

    def refresh(self, target: Target) -> None:
        """Forget what is known of `target` and of all that is built on it."""
        self._statuses.pop(target, None)
        for later in [other for other in self._statuses if target in other.inputs]:
            self.refresh(later)

    def require(self, stage: str) -> Path:
        """Return the folder of a current artifact, or refuse with the command that rebuilds it."""
        self.require_stage(stage)
        target = Target(stage)
        status = self.status(target)
        if status.state == "done" and status.folder:
            return status.folder
        for earlier in target.inputs:
            self.require(earlier.stage)
        why = f" ({status.reason})" if status.reason else ""
        if status.state == "running":
            raise InputError(f"{stage} is still running in {self.path}. Wait until it is done.")
        # A refused command's flags are not remembered, so the remedy has to repeat them.
        flags = " with this command's settings" if self._asks_for_changes else ""
        raise InputError(
            f"The output of {stage} in {self.path} is {status.state}{why}. "
            f"Run `{self.command(target)}`{flags}."
        )

    def format_version(self, stage: str) -> int:
        """Return the format that a current artifact was written in."""
        manifest = self.status(Target(stage)).manifest
        return manifest.format_version if manifest else FORMAT_VERSION

    def remedy(self, stage: str) -> str:
        return f"Rebuild it with `{self.command(Target(stage))} --force`."

    def _training_scenes_in(self, folder: Path, manifest: Manifest) -> TrainingScenes:
        known = self._training_scenes
        if manifest.fingerprint not in known:
            known[manifest.fingerprint] = TrainingScenes.of(folder, manifest, self.settings)
        return known[manifest.fingerprint]

    def _status_in(self, target: Target, folder: Path) -> Status:
        status = self._inspect(target, folder)
        if status.state != "done" and side_folder(folder, "partial").exists():
            if is_being_built(folder):
                return Status("running", "", status.folder, status.manifest)
            reason = self._how_to_resume(target, side_folder(folder, "partial") / ATTEMPT_FILE)
            return Status("interrupted", reason, status.folder, status.manifest)
        return status

    def _how_to_resume(self, target: Target, attempt: Path) -> str:
        with suppress(OSError, ValueError):
            changes = target.declaration.changes(json.loads(attempt.read_bytes()), self.settings)
            if other := [f"{key}={before}" for key, (before, _) in changes.items()]:
                shown = textwrap.shorten(", ".join(other), 200)
                return f"it was started with {shown}: give the same flags, or it starts afresh"
        return "the same command resumes it"

    def _inspect(self, target: Target, folder: Path) -> Status:
        if not folder.exists():
            # A kill between the two renames of a replacement leaves only the old artifact.
            folder = side_folder(folder, "old")
        if not folder.exists():
            return Status("missing")
        try:
            manifest = Manifest.read(folder)
        except (OSError, ValueError, KeyError, TypeError):
            return Status("damaged", f"{folder / MANIFEST_FILE} cannot be read")
        if reason := self._staleness(target, manifest):
            return Status("stale", reason, folder, manifest)
        if reason := manifest.damage(folder):
            return Status("damaged", reason, folder, manifest)
        return Status("done", "", folder, manifest)

    def _staleness(self, target: Target, manifest: Manifest) -> str | None:
        changes = target.declaration.changes(manifest.settings, self.settings)
        if "holdout" in changes and not self._training_follows_holdout():
            del changes["holdout"]
        for key, values in changes.items():
            before, value = ("null" if own is None else own for own in values)
            brief = len(f"{before}{value}") < 60
            return f"{key} changed" + (f" from {before} to {value}" if brief else "")
        for earlier in target.inputs:
            status = self.status(earlier)
            if status.state != "done" or status.manifest is None or status.folder is None:
                return f"{earlier.stage} is {status.state}"
            then = manifest.inputs.get(earlier.stage, "")
            now = self.input_fingerprint(target, status.folder, status.manifest)
            same = then in (now, status.manifest.fingerprint)
            if not same and status.manifest.predecessors.get(then) != now:
                return f"{earlier.stage} has been rerun"
        if changed := target.declaration.source_stamps(self.settings).changed(manifest.sources):
            return f"the source of {changed} changed"
        return None

    def _training_follows_holdout(self) -> bool:
        scenes = self.status(Target("preprocess"))
        if scenes.state != "done" or scenes.manifest is None or scenes.folder is None:
            return True
        return self._training_scenes_in(scenes.folder, scenes.manifest).follow_holdout


def _recall(path: Path) -> tuple[Resolved | None, list[Path]]:
    file = path / SETTINGS_FILE
    if not file.exists():
        return None, []
    with reading(file, "a workdir's settings", "Delete it, and give the same flags again."):
        document = yaml.safe_load(file.read_bytes())
        document = migrated("settings", document, document["format_version"], file)
        settings = Settings.parse(document["settings"], str(file))
        lenders = [
            (path / relative).resolve() if not Path(absolute).is_dir() else Path(absolute)
            for relative, absolute in document["from"]
        ]
        return Resolved(settings, document["chosen"]), lenders
