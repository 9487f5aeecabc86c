"""The entry point. Commands import their stage when they run, so that --help is instant."""

import atexit
import gc
import logging
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from e3dpc_cli import few_shot, inspection, model_commands, pipeline
from e3dpc_cli.demo import demo
from e3dpc_cli.help import Command, Group
from e3dpc_cli.reproduce import reproduce
from e3dpc_cli.studio import studio
from e3dpc_cli.terminal import StderrHandler, complain, escape_unencodable
from stages.runtime import stopping, torchrun
from stages.runtime.allocator import keep_freed_memory
from stages.runtime.errors import InputError, PipelineError, is_out_of_memory

app = typer.Typer(
    cls=Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)

PANELS = {
    "Start here": (demo, pipeline.run, inspection.status, inspection.config, reproduce),
    "Use a model": (
        model_commands.predict,
        model_commands.score,
        studio,
        model_commands.teach,
        model_commands.export,
    ),
    "Stages, in order": (
        pipeline.preprocess,
        pipeline.train_encoder,
        pipeline.train_decoder,
        pipeline.synthesize,
        pipeline.train_classifier,
        pipeline.calibrate,
        pipeline.evaluate,
    ),
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=panel)(command)
app.add_typer(few_shot.app, name="few-shot", rich_help_panel="Parts of shapes")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"e3dpc {version('e3dpc')}")
        raise typer.Exit


@app.callback()
def _top(
    context: typer.Context,
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Segment point clouds into classes you trained on, and classes that nobody labelled.

    \b
    Examples:
      e3dpc demo
      e3dpc run --dataset my-scans.yaml
      e3dpc predict tiles/ --model runs/my-scans --out labelled/
    """
    if torchrun.world_size() > 1 and context.invoked_subcommand != "train-encoder":
        raise InputError("Only train-encoder runs under torchrun. Start other commands plainly.")


def main() -> None:
    keep_freed_memory()
    # Looking for cycles among all that torch imports takes half a second, at the start and the end.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    escape_unencodable()
    if not sys.stderr.isatty():  # The hub's bars, which transformers follows, would litter a log.
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    log = logging.getLogger("e3dpc")
    log.handlers, log.propagate = [StderrHandler()], False
    log.setLevel(logging.ERROR if torchrun.rank() else logging.INFO)
    try:
        with stopping.stopping_on_signals():
            app(prog_name="e3dpc")
    except stopping.Stopped:
        log.info("Stopped on a signal. The same command resumes.")
        sys.exit(stopping.EXIT_CODE)
    except PipelineError as error:
        complain(str(error))
        sys.exit(error.exit_code)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        complain(f"{place}{error.strerror or error}. What was complete before is unharmed.")
        sys.exit(1)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        complain(
            "Memory ran out. Free or ask for more, or lower encoder.points_per_step for training "
            "and inference.tile_voxels for labelling. What was complete before is unharmed."
        )
        sys.exit(1)
