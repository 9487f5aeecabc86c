"""The seven stages, and `run`."""

from pathlib import Path
from typing import Annotated

import typer

from e3dpc_cli.options import Force, Json, ShardText, Shared, parse_shard, with_shared
from e3dpc_cli.results import show_metrics, show_point_counts
from e3dpc_cli.shape_results import show_shape_counts
from e3dpc_cli.terminal import print_json, say
from stages.runtime import torchrun


def _one_stage(stage: str, shared: Shared, force: bool, as_json: bool) -> None:
    from stages.run import run_stage

    folder = run_stage(shared.open(stage), stage, force)
    if torchrun.rank():
        return
    if as_json:
        print_json({"stage": stage, "artifact": str(folder)})
    else:
        say(str(folder))


def _show_shard(stage: str, shard: str, as_json: bool) -> None:
    if as_json:
        print_json({"stage": stage, "shard": shard})


@with_shared
def run(shared: Shared, force: Force = False, as_json: Json = False) -> None:
    """Run all seven stages, skipping those that are current.

    \b
    Examples:
      e3dpc run --dataset s3dis --source DIR --holdout area5
      e3dpc run --dataset my-scans.yaml --setting transductive
      e3dpc run --workdir runs/seed2 --from runs/s3dis --seed 2
    """
    from stages import run as stages

    workdir = shared.open()
    folder = stages.run(
        workdir, force, None if as_json else lambda: show_point_counts(workdir, False)
    )
    show_metrics(folder, as_json)


@with_shared
def preprocess(
    shared: Shared, shard: ShardText = None, force: Force = False, as_json: Json = False
) -> None:
    """Read a raw dataset into scenes, or into packs of shapes.

    \b
    Examples:
      e3dpc preprocess --dataset scannet
      e3dpc preprocess --dataset semantickitti --source DIR --splits DIR/splits
    """
    from stages import preprocess as stage

    workdir = shared.open("preprocess")
    stage.preprocess(workdir, force, parse_shard(shard))
    if shard:
        _show_shard("preprocess", shard, as_json)
    elif workdir.settings.table.has_shapes:
        show_shape_counts(workdir, as_json)
    else:
        show_point_counts(workdir, as_json)


@with_shared
def train_encoder(shared: Shared, force: Force = False, as_json: Json = False) -> None:
    """Train the encoder on the seen classes, and bank its features.

    \b
    Examples:
      e3dpc train-encoder --workdir runs/s3dis --set encoder.steps=5000
      torchrun --standalone --nproc-per-node 4 -m e3dpc_cli train-encoder --workdir runs/s3dis
    """
    _one_stage("train-encoder", shared, force, as_json)


@with_shared
def train_decoder(shared: Shared, force: Force = False, as_json: Json = False) -> None:
    """Train the decoder to make features from class vectors.

    Example: e3dpc train-decoder --word-vectors glove.txt --word-vectors word2vec.bin
    """
    _one_stage("train-decoder", shared, force, as_json)


@with_shared
def synthesize(shared: Shared, force: Force = False, as_json: Json = False) -> None:
    """Make features of the unseen classes.

    Example: e3dpc synthesize --workdir runs/s3dis --setting transductive
    """
    _one_stage("synthesize", shared, force, as_json)


@with_shared
def train_classifier(shared: Shared, force: Force = False, as_json: Json = False) -> None:
    """Train the classifier on real and synthetic features.

    Example: e3dpc train-classifier --workdir runs/s3dis
    """
    _one_stage("train-classifier", shared, force, as_json)


@with_shared
def calibrate(shared: Shared, force: Force = False, as_json: Json = False) -> None:
    """Fit the uncertainty that moves points to unseen classes.

    Example: e3dpc calibrate --workdir runs/s3dis --setting described
    """
    _one_stage("calibrate", shared, force, as_json)


@with_shared
def evaluate(
    shared: Shared,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the held-out split.")
    ] = None,
    clicks: Annotated[
        int,
        typer.Option(
            min=0,
            max=1000,
            metavar="N",
            help="First teach this many random training points a class.",
        ),
    ] = 0,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="Score this exported or taught model, not the workdir's."
        ),
    ] = None,
    save_clouds: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each scene's predictions as PLY.")
    ] = None,
    shard: ShardText = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Label a split, score it, and write the report.

    \b
    Examples:
      e3dpc evaluate --split area1
      e3dpc evaluate --workdir runs/s3dis --split val --clicks 5 --json
      e3dpc evaluate --workdir runs/s3dis --model taught.e3dpc
    """
    workdir = shared.open("train-encoder" if model else "evaluate", split, is_trained=True)
    from stages import evaluate as stage

    folder = stage.evaluate(workdir, split, clicks, force, parse_shard(shard), model)
    if shard:
        _show_shard("evaluate", shard, as_json)
        return
    if save_clouds:
        stage.save_clouds(workdir, folder, save_clouds)
    show_metrics(folder, as_json)
