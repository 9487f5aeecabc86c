"""Sharing NumPy's and SciPy's work, most of which is outside Python's lock, among the CPUs.

The threads are kept: a new one starts on its parent's CPU, and moves too late for a short task.
A caller does itself whatever no helper has begun, so tasks may nest.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from stages.runtime.cpus import granted_cpus

T = TypeVar("T")
R = TypeVar("R")


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(granted_cpus() - 1, 1))


def _offer(work: Callable[[], R]) -> Future[R]:
    """Offer work to the helpers. If it is cancelled, their queue lets go of its arrays at once."""
    held = [work]
    offered = _helpers().submit(lambda: held[0]())
    offered.add_done_callback(lambda _: held.clear())
    return offered


@contextmanager
def in_background(work: Callable[[], R]) -> Iterator[Callable[[], R]]:
    """Do `work` on a spare CPU during the block, or else after it. Yield a function that
    returns its result."""
    offered = _offer(work) if granted_cpus() > 1 else None

    @cache
    def result() -> R:
        return work() if offered is None or offered.cancel() else offered.result()

    yield result
    result()


def threaded(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `work` of each item, in order, computed on the granted CPUs."""
    listed = list(items)
    places, results = iter(range(len(listed))), list[Any]([None] * len(listed))

    def take_turns() -> None:
        try:
            for place in places:
                results[place] = work(listed[place])
        finally:
            # After an error or a signal, the others must not begin what is left.
            deque(places, maxlen=0)

    offers = [_offer(take_turns) for _ in range(min(granted_cpus(), len(listed)) - 1)]
    take_turns()
    for offered in offers:
        if not offered.cancel():
            offered.result()
    return results


def in_pieces(work: Callable[[slice], R], count: int, size: int) -> list[R]:
    """Return `work` of each slice of `size` among `count` rows, computed on the granted CPUs."""
    return threaded(work, (slice(start, start + size) for start in range(0, count, size)))


def ahead(work: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R, None, None]:
    """Yield `work` of each item, in order, while that many threads work on the next ones.

    With no threads, the caller does each when it asks for it. Close the generator to stop them.
    """
    if not threads:
        yield from map(work, items)
        return
    pool, coming = ThreadPoolExecutor(threads), deque[Future[R]]()
    try:
        for item in items:
            coming.append(pool.submit(work, item))
            if len(coming) > threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def started(work: Callable[[], R]) -> Callable[[], R]:
    """Start `work` on a spare CPU, or else do it now. Return a function that waits for its result,
    which any number of threads may call."""
    if granted_cpus() == 1:
        result = work()
        return lambda: result
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result
