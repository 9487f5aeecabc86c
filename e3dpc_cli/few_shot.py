"""`few-shot`: part segmentation from few labels."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from e3dpc_cli.help import Command, Group
from e3dpc_cli.options import Force, Json, Shared, comma_list, with_shared
from e3dpc_cli.shape_results import show_comparison, show_part_scores, show_pretraining
from e3dpc_cli.terminal import say
from stages.runtime.errors import InputError

app = typer.Typer(cls=Group, no_args_is_help=True)

Categories = Annotated[str, typer.Option(metavar="A,B", help="By default all.", show_default=False)]
Split = Annotated[str | None, typer.Option(metavar="NAME", help="test (the default) or val.")]


@app.callback()
def _few_shot() -> None:
    """Segment the parts of shapes from few labels.

    \b
    Examples:
      e3dpc few-shot demo
      e3dpc preprocess --dataset shapenetpart --source DIR
      e3dpc few-shot pretrain
      e3dpc few-shot evaluate --shots 8 --categories Chair,Lamp
    """


@app.command(cls=Command)
@with_shared
def demo(shared: Shared, force: Force = False, as_json: Json = False) -> None:
    """Pre-train and evaluate on generated furniture with part trees.

    Example: e3dpc few-shot demo
    """
    if shared.dataset:
        raise InputError("The demo makes its own data. For a dataset, start with `preprocess`.")
    from stages import few_shot_demo as stage

    path = shared.workdir or stage.WORKDIR
    dataset_file = stage.prepare(path)
    workdir = replace(shared, dataset=str(dataset_file), workdir=path).open(
        base=stage.settings(path)
    )
    show_comparison(stage.few_shot_demo(workdir, force), as_json)
    if not as_json:
        say("These shapes are generated, and easier than real ones.")


@app.command(cls=Command)
@with_shared
def pretrain(
    shared: Shared,
    repository: Annotated[
        Path | None,
        typer.Option(metavar="WORKDIR", help="Also learn from its shapes, such as PartNet's."),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Train the point embedding on shapes, without their part labels.

    \b
    Examples:
      e3dpc few-shot pretrain --workdir runs/shapenetpart
      e3dpc few-shot pretrain --workdir runs/shapenetpart --repository runs/partnet
    """
    from stages.artifacts.shape_index import ShapeIndex
    from stages.few_shot_pretrain import SHAPES_FILE, few_shot_pretrain

    base = {"pretrain": {"repository": str(repository)}} if repository else {}
    workdir = shared.open("few-shot pretrain", base=base)
    folder = few_shot_pretrain(workdir, force)
    used = json.loads((folder / SHAPES_FILE).read_bytes())
    removed = ShapeIndex.of(workdir).removed_counts
    if workdir.settings.pretrain.repository:
        removed = {"repository": used["removed_counts"]} | removed
    show_pretraining(folder, used, removed, as_json)


@app.command(cls=Command)
@with_shared
def evaluate(
    shared: Shared,
    shots: Annotated[
        str, typer.Option(metavar="K,...", help="Fully labelled shapes a category.")
    ] = "",
    points: Annotated[
        str, typer.Option(metavar="N,...", help="Labelled points on every training shape.")
    ] = "",
    fraction: Annotated[
        str, typer.Option(metavar="F,...", help="The share of each category's shapes, as 0.01.")
    ] = "",
    categories: Categories = "",
    split: Split = None,
    repeats: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Draws of the labels.")
    ] = 3,
    self_train: Annotated[
        bool, typer.Option("--self-train", help="Also learn from the unlabelled training shapes.")
    ] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fine-tune from the embedding and from scratch, and compare. --seed picks the draws.

    \b
    Examples:
      e3dpc few-shot evaluate --shots 8 --categories Airplane,Chair,Lamp,Table --json
      e3dpc few-shot evaluate --points 20,100 --split val
      e3dpc few-shot evaluate --fraction 0.01 --self-train
    """
    from stages.few_shot.budget import Budget

    given = {"shots": shots, "points": points, "fraction": fraction}
    lists = {protocol: some for protocol, text in given.items() if (some := comma_list(text))}
    if len(lists) != 1:
        raise InputError("Give one of --shots, --points and --fraction.")
    if shared.seed is not None and shared.seed < 0:
        raise InputError("--seed cannot be negative.")
    budgets = [Budget.parse(protocol, text) for protocol, some in lists.items() for text in some]
    workdir = replace(shared, seed=None).open("few-shot evaluate", split)
    from stages.few_shot_evaluate import few_shot_evaluate

    chosen = comma_list(categories)
    metrics = few_shot_evaluate(
        workdir, budgets, chosen, split, repeats, shared.seed, force, self_train
    )
    show_comparison(metrics, as_json)


@app.command(cls=Command)
@with_shared
def score(
    shared: Shared,
    predictions: Annotated[
        Path, typer.Argument(metavar="DIR", help="<id>.npy or <id>.seg for each shape.")
    ],
    categories: Categories = "",
    split: Split = None,
    as_json: Json = False,
) -> None:
    """Score any program's saved predictions against the truth.

    Example: e3dpc few-shot score predictions/ --dataset shapenetpart --source DIR
    """
    workdir = shared.open("few-shot pretrain", split)
    from stages.few_shot_score import few_shot_score

    show_part_scores(few_shot_score(workdir, predictions, comma_list(categories), split), as_json)
