"""Two real processes under torchrun, on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from stages.storage.checkpoint import Checkpoint
from tests.helpers import e3dpc, refused, sets, states

# Rank 1 alone is signalled in the first pass, which a second pass resumes. A third is unbroken.
# All three share one group, of which no thread may be left, since it could abort the exit.
SCRIPT = """
import contextlib, os, signal, torch
import torch.distributed as dist
from pathlib import Path
from stages.training.process_group import torchrun_group

def gloo_threads():
    return sum("gloo" in path.read_text() for path in Path("/proc/self/task").glob("*/comm"))

group = contextlib.ExitStack()
group.enter_context(torchrun_group(torch.device("cpu")))
destroy = dist.destroy_process_group
dist.init_process_group = dist.destroy_process_group = lambda *_, **__: None

from stages import train_encoder
from stages.artifacts.workdir import Workdir
from stages.runtime import stopping
from stages.training import loop

rank, train, descend = os.environ["RANK"], train_encoder.train, loop._descend

def recording(network, *rest):
    train(network, *rest)
    torch.save(network.state_dict(), f"{name}-{rank}.pt")

def signalling(*arguments):
    if rank == "1":
        os.kill(os.getpid(), signal.SIGTERM)
    descend(*arguments)

train_encoder.train, loop._descend, name = recording, signalling, "stopped"
try:
    with stopping.stopping_on_signals():
        train_encoder.train_encoder(Workdir("resumed"))
except stopping.Stopped:
    print(f"rank {rank} stopped")
loop._descend = descend
for name in ("resumed", "unbroken"):
    with stopping.stopping_on_signals():
        train_encoder.train_encoder(Workdir(name))
assert gloo_threads() or not Path("/proc").exists()
dist.destroy_process_group = destroy
group.close()
assert not gloo_threads()
"""


def torchrun(*arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    done = subprocess.run(
        [*launcher, *loopback, "--local-addr", "127.0.0.1", *map(str, arguments)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_two_ranks_learn_together_stop_together_and_write_one_artifact(workdir):
    for name in ("resumed", "unbroken", "alone"):
        e3dpc("preprocess", "--workdir", name, "--from", workdir, *sets("encoder.steps=41"))
    Path("script.py").write_text(SCRIPT)
    out = torchrun("script.py").stdout
    assert "rank 0 stopped" in out
    assert "rank 1 stopped" in out

    (artifact,) = Path("unbroken").rglob("checkpoint.safetensors")
    written = Checkpoint.load(artifact).tensors
    for name in ("unbroken-0", "unbroken-1", "resumed-0", "resumed-1"):
        torch.testing.assert_close(dict(torch.load(f"{name}.pt")), written, rtol=0, atol=0)
    assert states("unbroken")["train-encoder"] == "done"

    # The second rank's batches count: alone, the first would have learnt other weights.
    e3dpc("train-encoder", "--workdir", "alone")
    alone = Checkpoint.load(Path("alone/encoder/checkpoint.safetensors")).tensors
    assert (alone["head.weight"] - written["head.weight"]).abs().max() > 0.01

    log = EventAccumulator("resumed/tensorboard/encoder").Reload().Scalars("loss/cross-entropy")
    assert [point.step for point in log] == [1, 2, 21, 41]
    assert log[-1].value < 0.6 * log[0].value


def test_other_commands_refuse_torchrun(workdir, monkeypatch):
    for name, value in {"TORCHELASTIC_RUN_ID": "x", "WORLD_SIZE": "2", "RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    assert "Only train-encoder" in refused("run", "--workdir", workdir)
