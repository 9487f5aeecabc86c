import threading
import weakref

import numpy as np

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
