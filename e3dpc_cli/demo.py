"""`demo`: the whole pipeline on generated rooms."""

import shlex
from dataclasses import replace

from e3dpc_cli.options import Force, Json, Shared, with_shared
from e3dpc_cli.pipeline import run_all
from e3dpc_cli.results import show_metrics
from e3dpc_cli.terminal import print_table, say
from stages.metrics import wording
from stages.runtime.errors import InputError

CLICKS = 5


@with_shared
def demo(shared: Shared, force: Force = False, as_json: Json = False) -> None:
    """Run every stage on generated rooms, and find their sofas and windows without labels.

    Example: e3dpc demo
    """
    if shared.dataset not in (None, "demo"):
        raise InputError("The demo makes its own data. For another dataset, use `e3dpc run`.")
    workdir = replace(shared, dataset="demo").open()
    main = run_all(workdir, force)
    if as_json or not workdir.settings.unseen_classes:
        show_metrics(main, as_json)
        return

    from stages.artifacts.workdir import Workdir
    from stages.config.layers import Request
    from stages.evaluate import evaluate, read_metrics
    from stages.preprocess import DEMO_FOLDER

    folders = []
    for setting in ("names", "described", "transductive"):
        # Each setting borrows the encoder, and whatever else it can.
        request = Request(overrides=workdir.chosen | {"setting": setting})
        other = Workdir(workdir.path / "settings" / setting, request, workdir.path, shared.device)
        folders.append(main if setting == workdir.settings.knowledge else run_all(other))
    folders.append(evaluate(workdir, clicks=CLICKS))

    show_metrics(main, as_json=False)
    rows = [
        [wording.knowledge(metrics), *(wording.percent(metrics[key]) for key in wording.HEADLINES)]
        for metrics in map(read_metrics, folders)
    ]
    print_table(["What is known of the unseen classes", *wording.HEADLINES.values()], rows)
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
