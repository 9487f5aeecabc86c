"""Stopping when a scheduler asks: at once, unless something has to be saved first."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

EXIT_CODE = 75
"""EX_TEMPFAIL of sysexits.h: try again."""
SIGNALS = [member for member in signal.Signals if member.name in ("SIGTERM", "SIGUSR1")]


class Stopped(BaseException):
    """A signal has asked the process to stop.

    Like KeyboardInterrupt, it passes the handlers of ordinary errors.
    """


@dataclass
class StopRequest:
    made: bool = False
    postponed: bool = False


_request = StopRequest()


def _handle(*_: object) -> None:
    # A second signal must not break into the cleaning up after the first.
    repeated, _request.made = _request.made, True
    if not _request.postponed and not repeated:
        raise Stopped


def stop_if_asked() -> None:
    """Raise `Stopped` if a signal has come.

    Python drops an exception that a signal raises inside a finaliser.
    """
    if _request.made and not _request.postponed:
        raise Stopped


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    _request.made = False
    before = {number: signal.signal(number, _handle) for number in SIGNALS}
    try:
        yield
    except Exception as error:
        # A library may turn `Stopped` into an error of its own, or lose a worker to the signal.
        if _request.made:
            raise Stopped from error
        raise
    finally:
        # Once stopping, the process lets further signals pass while it exits.
        if not _request.made:
            for number, handler in before.items():
                signal.signal(number, handler)


@contextmanager
def postponed_stop() -> Iterator[StopRequest]:
    """Hold a stop back while the block watches `made`, saves and leaves. Then the process stops."""
    _request.postponed = True
    try:
        yield _request
    finally:
        _request.postponed = False
    stop_if_asked()
