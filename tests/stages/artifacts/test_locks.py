import errno
import fcntl
import os
import subprocess
import threading
import time

import pytest

from stages.artifacts.locks import is_being_built, locked
from stages.runtime.shard import Shard
from stages.storage import lease
from tests.helpers import e3dpc, refused, states


@pytest.fixture
def no_flock(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(lease, "SECONDS_BETWEEN_ATTEMPTS", 0.01)


@pytest.mark.parametrize("has_flock", [True, False])
@pytest.mark.parametrize("shard", [None, Shard(0, 2)])
def test_a_running_stage_is_not_called_interrupted(workdir, shard, has_flock, request):
    if not has_flock:
        request.getfixturevalue("no_flock")
    (workdir / "encoder").rename(workdir / ".encoder.partial")
    with locked(workdir / "encoder", shard):
        assert states(workdir)["train-encoder"] == "running"
        assert "still running" in refused("calibrate", "--workdir", workdir)
    assert states(workdir)["train-encoder"] == "interrupted"


@pytest.mark.parametrize("on_this_node", [True, False])
def test_without_flock_a_dead_holders_lock_ends(workdir, no_flock, on_this_node):
    (claim := workdir / ".scenes.lease/0").parent.mkdir()
    with subprocess.Popen(["true"]) as dead:
        claim.write_text(f"{dead.pid} {lease._machine() if on_this_node else 'node7'}")
    if not on_this_node:
        assert is_being_built(workdir / "scenes")
        os.utime(claim, (0, time.time() - lease.SECONDS_TO_EXPIRY))
    assert "done in" in e3dpc("preprocess", "--workdir", workdir, "--force").err


def test_without_flock_a_live_holder_keeps_its_lock(tmp_path, no_flock, monkeypatch):
    def rival():
        with locked(tmp_path / "scenes"):
            order.append("rival")

    monkeypatch.setattr(lease, "SECONDS_BETWEEN_RENEWALS", 0.01)
    monkeypatch.setattr(lease, "SECONDS_TO_EXPIRY", 0.5)
    order, thread = [], threading.Thread(target=rival)
    with locked(tmp_path / "scenes"):
        thread.start()
        time.sleep(0.7)
        order.append("holder")
    thread.join()
    assert order == ["holder", "rival"]
