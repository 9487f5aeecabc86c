"""The package as users get it: built into a wheel, and run outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import e3dpc, stages
model = e3dpc.load("runs/demo")
print(stages.__file__, model.classes[model.predict("runs/demo/demo-data/val/room_01.ply").label[0]])
"""


@pytest.mark.slow
def test_the_whole_demo_reaches_its_scores_from_a_wheel(tmp_path):
    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "OMP_NUM_THREADS": "2"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    checkout = Path(__file__).parents[1]
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", checkout)
    metrics = json.loads(run("site/bin/e3dpc", "demo", "--json"))
    # It scores 0.78, 0.51 and 0.96. Another CPU acts like another seed.
    assert metrics["seen_miou"] > 0.73
    assert metrics["unseen_miou"] > 0.38
    assert metrics["auroc"] > 0.93
    assert run(sys.executable, "-c", SCRIPT) == f"{tmp_path}/site/stages/__init__.py floor\n"
