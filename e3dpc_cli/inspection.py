"""`status` and `config`. Neither writes anything, nor imports torch."""

import sys
import textwrap

from e3dpc_cli.options import Json, Shared, with_shared
from e3dpc_cli.terminal import print_json, print_table, say


@with_shared
def status(shared: Shared, as_json: Json = False) -> None:
    """Show whether each stage is done, stale, damaged, running, interrupted or missing.

    \b
    Examples:
      e3dpc status --workdir runs/s3dis
      e3dpc status --workdir runs/s3dis --seed 2    (what would a new seed make stale?)
    """
    from stages.artifacts.overview import overview

    workdir = shared.open()
    entries = overview(workdir)
    if as_json:
        print_json(
            {"workdir": str(workdir.path), "setting": workdir.settings.knowledge, "stages": entries}
        )
        return
    setting = "" if workdir.settings.table.has_shapes else f", setting {workdir.settings.knowledge}"
    say(f"{workdir.path}: {workdir.settings.table.name}{setting}")
    rows = [[name, entry["state"], entry["reason"]] for name, entry in entries.items()]
    print_table(["Stage", "State", ""], rows, text_columns=3)


@with_shared
def config(shared: Shared, as_json: Json = False) -> None:
    """Print every setting, resolved, as YAML that --config accepts.

    Example: e3dpc config --dataset s3dis --preset quick > settings.yaml
    """
    import yaml

    settings = shared.open().settings
    document = settings.model_dump(mode="json") | {
        "setting": settings.knowledge,
        "table": settings.table.model_dump(mode="json", exclude_defaults=True),
    }
    if as_json:
        print_json(document)
        return
    # --config reads UTF-8, which YAML's own escapes are in any encoding.
    is_utf8 = (sys.stdout.encoding or "utf-8").lower() == "utf-8"
    table = yaml.safe_dump(
        {"table": document.pop("table")},
        sort_keys=False,
        allow_unicode=is_utf8,
        default_flow_style=None,
    )
    print(yaml.safe_dump(document, sort_keys=False, allow_unicode=is_utf8))
    print(textwrap.indent(f"From the dataset file:\n{table}", "# "), end="")
