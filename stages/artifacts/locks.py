"""One writer for an artifact, or one for each of its shards. A lock ends with its process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from stages.artifacts.workdir import side_folder
from stages.runtime.progress import log
from stages.runtime.shard import Shard


@contextmanager
def locked(folder: Path, shard: Shard | None = None) -> Iterator[None]:
    """Take a shard's lock only while holding the artifact's."""
    path = side_folder(folder, "shards") / str(shard) if shard else side_folder(folder, "lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _holding(path, folder):
        yield


def wait_for_shards(folder: Path) -> None:
    """Wait until no shard is running.

    With the artifact's lock held no other shard can start, so their lock files can go.
    """
    for path in sorted(side_folder(folder, "shards").glob("*")):
        with _holding(path, folder):
            pass
        path.unlink(missing_ok=True)


@contextmanager
def _holding(path: Path, folder: Path) -> Iterator[None]:
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another process that is writing %s", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
