import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stages.runtime import threads


def test_work_that_no_helper_took_is_not_kept_in_memory(monkeypatch):
    monkeypatch.setattr(threads, "granted_cpus", lambda: 2)
    busy, array = threading.Event(), np.arange(4)
    with threads.in_background(busy.wait):
        assert threads.threaded(array.item, range(4)) == [0, 1, 2, 3]
        left = weakref.ref(array)
        del array
        is_kept = left() is not None
        busy.set()
    assert not is_kept


def test_helpers_begin_nothing_more_once_the_caller_has_failed(monkeypatch):
    def work(item):
        begun.append(item)
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        failed.wait()

    begun, failed, caller = [], threading.Event(), threading.current_thread()
    monkeypatch.setattr(threads, "granted_cpus", lambda: 2)
    with ThreadPoolExecutor(1) as helpers:
        monkeypatch.setattr(threads, "_helpers", lambda: helpers)
        with pytest.raises(KeyboardInterrupt):
            threads.threaded(work, range(100))
        failed.set()
    assert len(begun) <= 2
