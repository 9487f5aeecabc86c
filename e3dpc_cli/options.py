"""The options that every command with a workdir shares."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stages.runtime.errors import InputError
from stages.runtime.shard import Shard

if TYPE_CHECKING:
    from stages.artifacts.workdir import Workdir


def _option(panel: str, *names: str, help: str, metavar: str, **more: Any) -> Any:
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False, **more
    )


_data = functools.partial(_option, "Data")
_setting = functools.partial(_option, "Settings (the workdir remembers them)")
_place = functools.partial(_option, "Workdir")

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
Force = Annotated[bool, typer.Option("--force", help="Rerun even what is current.")]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
UNITS_HELP = "km, m, dm, cm, mm, ft, us-ft or in; or a horizontal and a vertical one, as in m,ft."
VISION_MODEL_HELP = "A SigLIP model on the hub, or its folder."
ShardText = Annotated[
    str | None,
    typer.Option(
        "--shard", metavar="I/N", help="Do share I (from 0) of N. A plain call then merges them."
    ),
]


def parse_shard(text: str | None) -> Shard | None:
    return None if text is None else Shard.parse(text)


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


@dataclass(frozen=True)
class Shared:
    dataset: Annotated[
        str | None,
        _data(
            metavar="NAME|FILE",
            help="s3dis, scannet, semantickitti, nuscenes, shapenetpart, partnet, demo, "
            "or a dataset file.",
        ),
    ] = None
    source: Annotated[
        str | None,
        _data(
            metavar="DIR",
            help="The raw data. By default data/<dataset>, or the dataset file's folder.",
        ),
    ] = None
    splits: Annotated[
        str | None,
        _data(metavar="DIR", help="Lists of scenes (train.txt, val.txt...) to use as the splits."),
    ] = None
    holdout: Annotated[
        str | None, _data(metavar="SPLIT", help="The split to test on, such as area5.")
    ] = None
    unseen: Annotated[
        str | None,
        _data(metavar="A,B", help="Other unseen classes, or 'none' for a supervised run."),
    ] = None
    units: Annotated[str | None, _data(metavar="UNIT", help=UNITS_HELP)] = None
    up: Annotated[str | None, _data(metavar="AXIS", help="The scans' up axis, such as +y.")] = None
    setting: Annotated[
        str | None,
        _setting(
            metavar="NAME",
            help="What training may know: names, described, transductive or published.",
        ),
    ] = None
    vision: Annotated[
        bool | None,
        _setting(
            "--vision/--no-vision",
            metavar="",
            help="Add a pretrained vision-language model. This is not the paper's task.",
        ),
    ] = None
    vision_model: Annotated[str | None, _setting(metavar="NAME|DIR", help=VISION_MODEL_HELP)] = None
    init: Annotated[
        str | None,
        _setting(metavar="MODEL", help="Continue from this workdir or exported model."),
    ] = None
    preset: Annotated[
        str | None, _setting(metavar="NAME", help="default, quick, paper or paper-method.")
    ] = None
    config: Annotated[
        Path | None, _setting(metavar="FILE", help="YAML, as `e3dpc config` prints it.")
    ] = None
    assignments: Annotated[
        list[str] | None, _setting("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")
    ] = None
    seed: Annotated[int | None, _setting(metavar="N", help="The seed of all randomness.")] = None
    word_vectors: Annotated[
        list[str] | None, _setting(metavar="FILE", help="GloVe or word2vec vectors. Repeatable.")
    ] = None
    text_model: Annotated[
        str | None, _setting(metavar="NAME|DIR", help="A sentence-transformers model.")
    ] = None
    workdir: Annotated[
        Path | None,
        _place(metavar="DIR", envvar="E3DPC_WORKDIR", help="By default runs/<dataset>."),
    ] = None
    reuse: Annotated[
        Path | None,
        _place(
            "--from",
            metavar="DIR",
            help="Start from this workdir's settings, and borrow its artifacts.",
        ),
    ] = None
    device: Device = "auto"

    def open(
        self,
        stage: str | None = None,
        split: str | None = None,
        base: dict[str, Any] | None = None,
        is_trained: bool = False,
    ) -> "Workdir":
        """Open the workdir that the options mean.

        `stage` and `split` pick the run when none is named. `base` lies under the options.
        `is_trained` says that the command uses a finished model.
        """
        from stages.artifacts.locate import default_workdir
        from stages.artifacts.workdir import Workdir
        from stages.config.layers import Request, merge

        overrides = self._overrides(base or {})
        if is_trained and self.vision is not None:
            # Here the model is trained, and what is left to choose is whether it looks.
            overrides = merge(overrides, {"inference": {"vision": self.vision}})
            if not self.vision:
                del overrides["vision"]
        path = self.workdir or default_workdir(overrides.get("dataset"), stage, split)
        return Workdir(path, Request(self.preset, overrides), self.reuse, self.device)

    def _overrides(self, base: dict[str, Any]) -> dict[str, Any]:
        from stages.config.layers import merge, parse_assignments
        from stages.config.strict import read_yaml

        if self.word_vectors and self.text_model:
            raise InputError("Give --word-vectors or --text-model, not both.")
        names = (
            "dataset",
            "source",
            "splits",
            "holdout",
            "unseen",
            "units",
            "up",
            "setting",
            "vision",
            "vision_model",
            "init",
            "seed",
        )
        flags = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if self.vision_model:
            flags.setdefault("vision", True)
        if self.word_vectors:
            flags["vectors"] = {"word_vectors": self.word_vectors}
        if self.text_model:
            flags["vectors"] = {"text_model": self.text_model, "word_vectors": []}
        layers = (
            read_yaml(self.config) if self.config else {},
            parse_assignments(self.assignments or []),
            flags,
        )
        return functools.reduce(merge, layers, base)


def with_shared(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Shared` in place of the command's first parameter."""
    own = list(inspect.signature(command).parameters.values())[1:]
    shared = list(inspect.signature(Shared).parameters.values())

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        command(
            Shared(**{field.name: values.pop(field.name) for field in fields(Shared)}), **values
        )

    expanded.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return expanded
