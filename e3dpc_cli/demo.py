"""`demo`: the whole pipeline on generated rooms."""

import shlex
from dataclasses import replace

from e3dpc_cli.options import Force, Json, Shared, with_shared
from e3dpc_cli.results import show_metrics
from e3dpc_cli.terminal import print_table, say
from stages.runtime.errors import InputError


@with_shared
def demo(shared: Shared, force: Force = False, as_json: Json = False) -> None:
    """Run every stage on generated rooms, and find their sofas and windows without labels.

    Example: e3dpc demo
    """
    if shared.dataset not in (None, "demo"):
        raise InputError("The demo makes its own data. For another dataset, use `e3dpc run`.")
    from stages.preprocess import DEMO_FOLDER
    from stages.reproduce import reproduce
    from stages.run import run

    workdir = replace(shared, dataset="demo").open()
    main = run(workdir, force)
    if as_json or not workdir.settings.unseen_classes:
        show_metrics(main, as_json)
        return
    comparison = reproduce(workdir, "knowledge", [workdir.settings.seed])
    show_metrics(main, as_json=False)
    print_table(comparison.header, comparison.rows)
    data = workdir.path / DEMO_FOLDER
    command = [
        "e3dpc",
        "predict",
        str(data / "val"),
        "--model",
        str(workdir.path),
        "--out",
        "labelled",
        "--view",
    ]
    say(
        "These rooms are generated, and easier than real ones. "
        f"To use your own, copy {data / 'demo.yaml'}."
    )
    say(f"Next: {shlex.join(command)}")
