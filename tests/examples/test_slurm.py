"""The example scripts as they are, under stand-ins for Slurm that run each job at once."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import TINY, e3dpc, fingerprints, states

SCRIPTS = Path(__file__).parents[2] / "examples/slurm"
STAND_INS = {
    "srun": 'exec "$@"',
    "scontrol": 'echo "$@" >> scontrol.log',
    "sbatch": """
        while [[ $1 == --* ]]; do
          case $1 in
            --parsable) shift; continue ;;
            --array) tasks=$(seq "${2%-*}" "${2#*-}") ;;
            --dependency) echo "$2" >> dependencies.log ;;
          esac
          shift 2
        done
        export SLURM_ARRAY_TASK_COUNT=$(wc -w <<<"$tasks")
        for task in ${tasks:-""}; do SLURM_ARRAY_TASK_ID=$task "$@" >&2 & jobs+=($!); done
        for job in "${jobs[@]}"; do wait "$job" || exit; done
        echo x >> jobs.log
        wc -l < jobs.log
    """,
}


@pytest.fixture
def shell(tmp_path):
    def stand_in(name, body):
        path = tmp_path / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/usr/bin/env bash\n{body}\n")
        path.chmod(0o755)

    for name, body in STAND_INS.items():
        stand_in(name, body)
    job = next(number for number in range(7000, 9999) if _is_free(20000 + number))
    environment = os.environ | {
        "PATH": f"{tmp_path / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "SLURM_JOB_ID": str(job),
        "SLURM_JOB_NUM_NODES": "1",
        "SLURM_CPUS_PER_TASK": "1",
        "SLURMD_NODENAME": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        "SHARDS": "2",
        "PROCESSES": "2",
    }

    def run(*command, expect=0):
        done = subprocess.run(
            list(map(str, command)), env=environment, capture_output=True, text=True, timeout=200
        )
        assert done.returncode == expect, done.stderr
        return done.stderr

    run.stand_in = stand_in
    return run


def _is_free(port):
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


@pytest.mark.slow
def test_the_chain_builds_every_artifact(shell, small_rooms):
    log = shell(SCRIPTS / "chain.sh", "--dataset", small_rooms, "--workdir", "my run", *TINY)
    assert set(states("my run").values()) == {"done"}
    assert log.count("shard done") == 4
    assert Path("dependencies.log").read_text().split() == [f"afterok:{n}" for n in range(1, 9)]


def test_one_job_and_an_array_over_seeds(shell, workdir):
    shell("sbatch", SCRIPTS / "job.sbatch", "status", "--workdir", workdir)
    shell("sbatch", "--array", "2-2", SCRIPTS / "seeds.sbatch", workdir)
    assert e3dpc("evaluate", "--workdir", "run-seed2", "--json").json["seed"] == 2
    assert "scenes" not in fingerprints(Path("run-seed2"))
    assert fingerprints(Path("run-seed2"))["encoder"] != fingerprints(workdir)["encoder"]


def test_each_task_of_an_array_has_its_own_seed_and_workdir(shell):
    shell.stand_in("srun", 'echo "$*" >&2')
    log = shell("sbatch", "--array", "2-3", SCRIPTS / "seeds.sbatch", "run/", "--force")
    assert sorted(log.splitlines()) == [
        f"e3dpc run --workdir run-seed{seed} --from run --seed {seed} --force" for seed in (2, 3)
    ]


@pytest.mark.parametrize("script", ["job.sbatch", "seeds.sbatch"])
@pytest.mark.parametrize("code", [1, 75])
def test_only_a_stopped_job_is_requeued(shell, script, code):
    shell.stand_in("srun", f"exit {code}")
    shell("env", "SLURM_ARRAY_JOB_ID=9", "SLURM_ARRAY_TASK_ID=3", SCRIPTS / script, expect=code)
    requeued = [path.read_text() for path in Path().glob("scontrol.log")]
    assert requeued == (["requeue 9_3\n"] if code == 75 else [])


def test_a_warned_torchrun_job_waits_for_its_processes_and_then_requeues(shell):
    shell.stand_in("scancel", 'echo "$1" > signal')
    waiting = "kill -USR1 $PPID; until [[ -s signal ]]; do sleep 0.05; done"
    shell.stand_in("srun", f"{waiting}; sleep 0.2; echo saved >> scontrol.log")
    shell(SCRIPTS / "torchrun.sbatch", expect=75)
    assert Path("signal").read_text() == "--signal=TERM\n"
    assert Path("scontrol.log").read_text().split()[:2] == ["saved", "requeue"]


@pytest.mark.parametrize("script", ["job.sbatch", "seeds.sbatch", "torchrun.sbatch"])
def test_srun_gets_the_jobs_cpus(shell, script):
    shell.stand_in("srun", 'echo "$SRUN_CPUS_PER_TASK" >&2')
    assert shell("env", "SLURM_CPUS_PER_TASK=6", SCRIPTS / script) == "6\n"
