"""The real command in a process that a test may kill. Forking from a server that has imported
everything takes a tenth of the time of starting Python."""

import multiprocessing
import os
import resource
import signal
import sys
import tempfile
from pathlib import Path

PRELOADED = [
    "e3dpc_cli.main",
    "stages.evaluate",
    "stages.few_shot_evaluate",
    "stages.predict",
    "torch._dynamo",
]
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(PRELOADED)


class Forked:
    """`at_write` is (n, signal): sent as the process is about to finish its nth file."""

    def __init__(self, *arguments, at_write=None, at_step=None, largest_file=None):
        handle, self._log = tempfile.mkstemp(dir=".", prefix=".log")
        os.close(handle)
        faults = at_write, at_step, largest_file
        self._process = CONTEXT.Process(
            target=_command, args=(list(map(str, arguments)), Path.cwd(), self._log, *faults)
        )
        self._process.start()

    def wait(self):
        self._process.join(120)
        self._process.kill()
        return self._process.exitcode

    @property
    def log(self):
        return Path(self._log).read_text()


def _signal_at(owner, name, call, number):
    original, calls = getattr(owner, name), iter(range(1, 10**9))

    def counted(*arguments):
        if next(calls) == call:
            os.kill(os.getpid(), number)
        return original(*arguments)

    setattr(owner, name, counted)


def _command(arguments, folder, log, at_write, at_step, largest_file):
    from e3dpc_cli.main import main
    from stages.training import loop

    os.chdir(folder)
    sys.argv = ["e3dpc", *arguments]
    sys.stdout = sys.stderr = Path(log).open("w", buffering=1)  # noqa: SIM115
    if at_write:
        loop.SECONDS_BETWEEN_SAVES = -1
        _signal_at(os, "fsync", *at_write)
    if at_step:
        _signal_at(loop, "_descend", *at_step)
    if largest_file:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    main()
