"""Commands that use a trained model."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from e3dpc_cli.options import (
    UNITS_HELP,
    VISION_MODEL_HELP,
    Device,
    Json,
    ShardText,
    Shared,
    comma_list,
    parse_shard,
    with_shared,
)
from e3dpc_cli.results import marked, show_metrics
from e3dpc_cli.terminal import complain, print_json, print_table, say
from stages.metrics.wording import counted

MODEL_OPTION = typer.Option("--model", metavar="PATH", help="A workdir or an exported model.")
StartingModel = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="PATH", help="A workdir or an exported model. By default none."
    ),
]
Units = Annotated[str | None, typer.Option(metavar="UNIT", help=UNITS_HELP)]
Columns = Annotated[
    str,
    typer.Option(
        metavar="A,B",
        help="The columns of text, .npy and .bin files, as in id,x,y,z,intensity.",
        show_default=False,
    ),
]
Up = Annotated[
    str | None,
    typer.Option(metavar="AXIS", help="The files' up axis: by default +z, or for shapes +y."),
]
ModelOut = Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")]
DropClicks = Annotated[
    bool, typer.Option("--force", help="Replace --out even if it holds clicks that are then lost.")
]


def _shape(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="For a model of shapes' parts")


def _sight(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="By sight")


def predict(
    inputs: Annotated[
        list[str], typer.Argument(metavar="CLOUDS...", help="Files, folders or globs.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the labelled files go.")],
    model_path: Annotated[Path | None, MODEL_OPTION] = None,
    classes: Annotated[
        str | None, _sight("A,B", "Names, a YAML file with `classes`, or a table such as s3dis.")
    ] = None,
    vision_model: Annotated[str | None, _sight("NAME|DIR", VISION_MODEL_HELP)] = None,
    no_vision: Annotated[
        bool, _sight("", "Label with the model's own network alone.", "--no-vision")
    ] = False,
    reuse: Annotated[
        str | None, _sight("DIR", "Reuse what was seen for this earlier --out.", "--from")
    ] = None,
    save_views: Annotated[
        str | None, _sight("DIR", "Also write the pictures that the vision model is shown.")
    ] = None,
    units: Units = None,
    up: Up = None,
    columns: Columns = "",
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, metavar="P", help="Below this, the label is -1.")
    ] = 0.0,
    color: Annotated[bool, typer.Option("--color", help="Colour the points by class.")] = False,
    classification: Annotated[
        bool, typer.Option("--classification", help="Also write the label into LAS classification.")
    ] = False,
    only_classes: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="Write only these classes into LAS classification.",
            show_default=False,
        ),
    ] = "",
    overwrite: Annotated[
        str,
        typer.Option(
            metavar="0,1",
            help="Write over only these values of LAS classification.",
            show_default=False,
        ),
    ] = "",
    objects: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Also list the objects, in a .gpkg or .csv file."),
    ] = None,
    object_classes: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="Their classes. By default all but ground, floor and the like.",
            show_default=False,
        ),
    ] = "",
    no_neighbours: Annotated[
        bool, typer.Option("--no-neighbours", help="Label adjoining tiles each by itself.")
    ] = False,
    laz: Annotated[bool, typer.Option("--laz", help="Write LAZ in place of PLY.")] = False,
    view: Annotated[
        bool, typer.Option("--view", help="Also write a 3D viewer for each file.")
    ] = False,
    tile_voxels: Annotated[
        int | None,
        typer.Option(min=1000, metavar="N", help="Voxels to a tile. Fewer take less memory."),
    ] = None,
    category: Annotated[
        str | None, _shape("NAME", "The shapes' category. By default the model guesses it.")
    ] = None,
    front: Annotated[
        str | None, _shape("AXIS", "The direction that they face, by default +x.")
    ] = None,
    shard: ShardText = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Also replace edited and foreign files in --out."),
    ] = False,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Label your own files.

    \b
    Examples:
      e3dpc predict room.ply --classes floor,wall,chair,plant --out labelled/
      e3dpc predict room.ply --model model.e3dpc --classes printer --out labelled/
      e3dpc predict a.laz b.ply --model runs/my-scans --out labelled/ --view
      e3dpc predict tiles/ --model model.e3dpc --out labelled/ --only-classes hedge
      e3dpc predict tiles/ --model model.e3dpc --out labelled/ --objects found.gpkg
    """
    from stages import predict as stage
    from stages.artifacts.models import model_with_classes
    from stages.clouds.read_options import ReadOptions
    from stages.model.part_model import PartModel
    from stages.model.protocol import ModelOptions
    from stages.runtime.allocator import keep_freed_memory
    from stages.runtime.device import pick_device

    keep_freed_memory(of_any_size=True)
    model = model_with_classes(model_path, classes, pick_device(device))
    options = stage.PredictOptions(
        ReadOptions(units, up, tuple(comma_list(columns))),
        ModelOptions(tile_voxels, category, front, not no_vision, vision_model, save_views),
        min_confidence=min_confidence,
        color=color,
        classification=classification,
        only_classes=tuple(comma_list(only_classes)),
        overwrite=tuple(comma_list(overwrite)),
        laz=laz,
        view=view,
        force=force,
        reuse=reuse,
        neighbours=not no_neighbours,
        objects=objects,
        object_classes=tuple(comma_list(object_classes)),
    )
    batch = stage.predict(inputs, model, out, options, parse_shard(shard))
    card = model.card
    if as_json:
        print_json(
            asdict(batch)
            | {
                "setting": card.setting,
                "clicks": card.clicks,
                "ids": dict(zip(card.names, card.ids, strict=True)),
            }
        )
    elif batch.outputs:
        rows = [
            [
                marked(name, label >= card.seen_count > 0),
                card.ids[label],
                f"{sum(o['classes'][name] for o in batch.outputs):,}",
            ]
            for label, name in enumerate(card.names)
        ]
        if unlabelled := sum(output["unlabelled"] for output in batch.outputs):
            rows.append(["(none)", -1, f"{unlabelled:,}"])
        if (counts := batch.objects) is not None:
            for row, name in zip(rows, [*card.names, ""], strict=False):
                row.append(f"{counts[name]:,}" if name in counts else "")
        if isinstance(model, PartModel):  # Nearly all its parts are those of other categories.
            rows = [row for row in rows if row[2] != "0"] or rows
        print_table(["Class", "Label", "Points", "Objects"][: len(rows[0])], rows)
        if fits := [(o["fit"], o["input"]) for o in batch.outputs if o["fit"] is not None]:
            worst, name = min(fits)
            say(f"Fit to the model's training data: {worst:.2f} at worst, in {name} (1 is best).")
        files = counted(len(batch.outputs), "file")
        say(f"Labelled {files} into {out}; {len(batch.errors)} failed.")
        if objects and shard:
            say(f"The same command without --shard joins the objects, and writes {objects}.")
    for error in batch.errors:
        complain(error)
    if batch.errors:
        raise typer.Exit(2)


def score(
    inputs: Annotated[
        list[str], typer.Argument(metavar="CLOUDS...", help="Labelled files, folders or globs.")
    ],
    truth: Annotated[str, typer.Option(metavar="FIELD", help="The field with the true labels.")],
    label: Annotated[str, typer.Option(metavar="FIELD", help="The field to score.")] = "label",
    classes: Annotated[
        str | None,
        typer.Option(metavar="TABLE", help="The classes and the truth's ids: YAML, or as s3dis."),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="CLOUDS", help="Files of the same names that hold the truth."),
    ] = None,
    columns: Columns = "",
    as_is: Annotated[
        bool, typer.Option("--as-is", help="Use the truth's field even if predict wrote into it.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the report. By default `score`, beside the files."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Score labelled files, of any tool, against their true labels.

    \b
    Examples:
      e3dpc score labelled/ --truth classification
      e3dpc score smrf/ --label classification --truth classification --reference tiles/
    """
    from stages import score as stage

    options = stage.ScoreOptions(
        truth, label, classes, reference, tuple(comma_list(columns)), as_is
    )
    show_metrics(stage.score(inputs, options, out), as_json)


def teach(
    points: Annotated[
        Path, typer.Option(metavar="CSV", help="Clicks, with the columns file,x,y,z,class.")
    ],
    out: ModelOut,
    model_path: StartingModel = None,
    train: Annotated[
        bool, typer.Option("--train", help="With no model, also train a network. It takes minutes.")
    ] = False,
    units: Units = None,
    up: Up = None,
    columns: Columns = "",
    force: DropClicks = False,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Add or improve a model's classes, or make a model, from a few clicked points.

    \b
    Examples:
      e3dpc teach --model model.e3dpc --points clicks.csv --out taught.e3dpc
      e3dpc teach --points clicks.csv --out first.e3dpc
    """
    from stages import teach as stage
    from stages.clouds.read_options import ReadOptions

    options = ReadOptions(units, up, tuple(comma_list(columns)))
    card = stage.teach(model_path, points, out, options, device, force, train)
    if as_json:
        print_json(
            {
                "model": str(out),
                "clicks": card.clicks,
                "ids": dict(zip(card.names, card.ids, strict=True)),
            }
        )
    else:
        rows = [
            [marked(name, n >= card.seen_count > 0), card.ids[n]]
            for n, name in enumerate(card.names)
        ]
        print_table(["Class", "Label"], rows)
        say(f"Wrote {out}, which has learnt from {counted(card.clicks, 'click')}.")


@with_shared
def export(shared: Shared, out: ModelOut, force: DropClicks = False, as_json: Json = False) -> None:
    """Pack a workdir's model into one file.

    Example: e3dpc export --workdir runs/s3dis --out model.e3dpc
    """
    workdir = shared.open("export", is_trained=True)
    from stages import export as stage

    stage.export(workdir, out, force)
    if as_json:
        print_json({"model": str(out)})
    else:
        say(str(out))
