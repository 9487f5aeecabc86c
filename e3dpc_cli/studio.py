"""The command that serves the studio."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from e3dpc_cli.model_commands import Columns, StartingModel, Units, Up
from e3dpc_cli.options import VISION_MODEL_HELP, Device, comma_list


def studio(
    inputs: Annotated[
        list[str], typer.Argument(metavar="CLOUDS...", help="Files, folders or globs.")
    ],
    model_path: StartingModel = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the clicks and results. By default NAME-studio."),
    ] = None,
    points: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="The clicks to go on with. By default DIR/clicks.csv."),
    ] = None,
    port: Annotated[
        int,
        typer.Option(
            min=0, max=65535, metavar="N", help="By default any free one.", show_default=False
        ),
    ] = 0,
    units: Units = None,
    up: Up = None,
    columns: Columns = "",
    vision_model: Annotated[
        str | None, typer.Option(metavar="NAME|DIR", help=f"For guesses. {VISION_MODEL_HELP}")
    ] = None,
    device: Device = "auto",
) -> None:
    """Click on a scan in your browser, and see all of it relabelled.

    \b
    Examples:
      e3dpc studio room.ply
      e3dpc studio tiles/ --model model.e3dpc --out cars/
    """
    from stages.clouds.read_options import ReadOptions
    from stages.model.protocol import ModelOptions
    from stages.predict import PredictOptions
    from stages.runtime.progress import log
    from stages.studio.opening import open_studio
    from stages.studio.server import serving

    reading = ReadOptions(units, up, tuple(comma_list(columns)))
    options = PredictOptions(reading, ModelOptions(vision_model=vision_model))
    with (
        open_studio(inputs, model_path, out, points, options, device) as session,
        serving(session, port) as address,
    ):
        log.info("Open this address. Clicks are kept in %s, and Ctrl-C stops.", session.clicks_path)
        print(address, flush=True)
        with suppress(KeyboardInterrupt):
            session.run_jobs()
