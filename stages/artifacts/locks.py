"""One writer for an artifact, or one for each of its shards. A lock ends with its process."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stages.artifacts.side_folders import side_folder
from stages.runtime.progress import log
from stages.runtime.shard import Shard
from stages.storage.lease import Lease

NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(folder: Path, shard: Shard | None = None) -> Iterator[None]:
    """Take a shard's lock only while holding the artifact's."""
    path = side_folder(folder, "shards") / str(shard) if shard else side_folder(folder, "lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _holding(path, folder):
        yield


def is_being_built(folder: Path) -> bool:
    """Return whether a process holds the lock of the artifact or of one of its shards."""
    for path in (side_folder(folder, "lock"), *_shard_locks(folder)):
        with suppress(OSError):
            if _lease(path).is_held() or _is_flocked(path):
                return True
    return False


def wait_for_shards(folder: Path) -> None:
    """Wait until no shard is running.

    With the artifact's lock held no other shard can start, so their lock files can go.
    """
    for path in _shard_locks(folder):
        with _holding(path, folder):
            pass
        path.unlink(missing_ok=True)


def _shard_locks(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, side_folder(folder, "shards").glob("*")))


def _lease(path: Path) -> Lease:
    return Lease(path.with_suffix(".lease"))


@contextmanager
def _holding(path: Path, folder: Path) -> Iterator[None]:
    from filelock import FileLock  # It would slow every `status` down.

    path.touch()
    flocked = _is_flocked(path)
    if flocked or _lease(path).is_held():
        log.info("Waiting for another process that is writing %s", folder)
    # The fallback of FileLock itself would wait for ever for a process that died on another node.
    with _lease(path) if flocked is None else FileLock(path):
        yield


def _is_flocked(path: Path) -> bool | None:
    """Return whether a file is locked, or None on a file system that has no locks."""
    if sys.platform == "win32":
        from filelock import FileLock, Timeout

        with suppress(Timeout), FileLock(path, timeout=0):
            return False
        return True

    import fcntl

    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
        except OSError as error:
            if error.errno in NO_FLOCK:
                return None
            raise
    return False
