"""Progress on stderr: a bar on a terminal, sparse plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from stages.runtime import torchrun
from stages.runtime.stopping import stop_if_asked

log = logging.getLogger("e3dpc")

SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1, note="")`."""
    on_terminal = sys.stderr.isatty() and not torchrun.rank()
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=total, completed=done, note="")
    last_line = time.monotonic()

    def advance(amount: int = 1, note: str = "") -> None:
        nonlocal done, last_line
        stop_if_asked()
        done += amount
        bar.update(task, completed=done, note=note)
        if not on_terminal and time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %d of %d %s", title, done, total, note)

    if on_terminal:
        with bar:
            yield advance
    else:
        yield advance
