"""`reproduce`: tables of runs."""

import re
from dataclasses import asdict
from typing import Annotated

import typer

from e3dpc_cli.options import Json, ShardText, Shared, parse_shard, with_shared
from e3dpc_cli.terminal import print_json, print_table, say
from stages.runtime.errors import InputError

MAX_SEEDS = 1000


@with_shared
def reproduce(
    shared: Shared,
    table: Annotated[
        str,
        typer.Argument(
            help="The paper's: main, per-class, components, losses, tuning, lambda, eta. "
            "Ours: differences, knowledge, ideas."
        ),
    ],
    seeds: Annotated[
        str, typer.Option(metavar="1,2,3|1-10", help="By default the workdir's seed.")
    ] = "",
    shard: ShardText = None,
    as_json: Json = False,
) -> None:
    """Run a table of results over seeds, and write it as CSV, Markdown and LaTeX.

    \b
    Examples:
      e3dpc reproduce knowledge --workdir runs/s3dis --seeds 1-3
      e3dpc reproduce main --dataset s3dis --preset paper --word-vectors A --word-vectors B
    """
    workdir = shared.open()
    chosen = _seeds(seeds) if seeds else [workdir.settings.seed]
    from stages import reproduce as stage

    if share := parse_shard(shard):
        folders = stage.run_share(workdir, table, chosen, share).values()
        if as_json:
            print_json({"folders": list(map(str, folders))})
        return
    summary = stage.reproduce(workdir, table, chosen)
    if as_json:
        print_json(asdict(summary))
    else:
        say(summary.caption)
        print_table(summary.header, summary.rows)


def _seeds(text: str) -> list[int]:
    seeds: dict[int, None] = {}
    for part in text.split(","):
        span = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        numbers = range(int(span[1]), int(span[2] or span[1]) + 1) if span else range(0)
        if not numbers or numbers[MAX_SEEDS:]:
            raise InputError(f"--seeds {text}: write 1,2,3 or 1-10, with at most {MAX_SEEDS}.")
        seeds |= dict.fromkeys(numbers)
    return list(seeds)
