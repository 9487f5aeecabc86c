"""A lock for file systems without `flock`. It ends when its holder stops renewing it."""

import os
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

SECONDS_BETWEEN_RENEWALS = 5
SECONDS_TO_EXPIRY = 120
SECONDS_BETWEEN_ATTEMPTS = 0.2
RELEASED = "released"


@dataclass
class Lease:
    """Each holder creates the next numbered file in `folder`, and none is ever deleted. So of two
    processes that find a holder dead, only one can succeed it."""

    folder: Path

    def is_held(self) -> bool:
        return _is_live(self.folder / str(self._count() - 1))

    def __enter__(self) -> Self:
        self.folder.mkdir(exist_ok=True)
        while not self._claim():
            time.sleep(SECONDS_BETWEEN_ATTEMPTS)
        self._released = threading.Event()
        threading.Thread(target=self._renew, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        with suppress(OSError):  # It then expires.
            self._file.write_text(RELEASED)

    def _count(self) -> int:
        return len(list(self.folder.glob("[0-9]*")))

    def _claim(self) -> bool:
        number = self._count()
        if _is_live(self.folder / str(number - 1)):
            return False
        self._file = self.folder / str(number)
        with suppress(FileExistsError), self._file.open("x") as file:
            file.write(f"{os.getpid()} {_machine()}")
            return True
        return False

    def _renew(self) -> None:
        while not self._released.wait(SECONDS_BETWEEN_RENEWALS):
            with suppress(OSError):
                os.utime(self._file)


def _machine() -> str:
    """Return a name for where our process ids hold. Containers may share a host's name."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}"


def _is_live(claim: Path) -> bool:
    try:
        holder = claim.read_text()
    except FileNotFoundError:
        return False
    pid, _, machine = holder.partition(" ")
    if machine == _machine():
        try:
            os.kill(int(pid), 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass  # It is another user's.
    return holder != RELEASED and time.time() - claim.stat().st_mtime < SECONDS_TO_EXPIRY
