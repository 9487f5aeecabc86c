"""`import e3dpc`, against the command."""

import csv
import random
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement

import e3dpc
from stages.config.layers import PRESETS, parse_assignments
from stages.datasets.demo import write_demo
from stages.storage.files import write_json
from tests import helpers
from tests.helpers import read_ply, room, write_room

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def scan():
    xyz, color, ids = room(99, density=200)
    return xyz, color.astype("u1"), ids


def test_arrays_files_and_the_command_agree(model, trained, scan):
    xyz, color, _ = scan
    path = write_room(Path("a.ply"), xyz, color)
    helpers.e3dpc("predict", path, "--model", model, "--out", "command")
    expected, loaded = read_ply("command/a.ply"), e3dpc.load(model)
    xyz.flags.writeable = color.flags.writeable = False
    for result in (
        loaded.predict(xyz, color=color),
        loaded.predict(xyz.tolist(), color=torch.tensor(color)),
        e3dpc.load(str(trained)).predict(path),
    ):
        for name in ("label", "confidence", "uncertainty"):
            assert np.array_equal(getattr(result, name), expected[name])
    assert loaded.classes == {id_: name for name, id_ in helpers.DEMO_IDS.items()}
    (written,) = loaded.predict_files(path, "python")
    assert written.read_bytes() == Path("command/a.ply").read_bytes()


def test_files_are_labelled_with_their_objects(model):
    path = write_room(Path("a.ply"), *room(99, density=60)[:2])
    options = {"objects": Path("found.csv"), "object_classes": ["floor"], "neighbours": False}
    e3dpc.load(model).predict_files(path, "out", **options)
    found = csv.DictReader(Path("found.csv").read_text().splitlines())
    assert {row["class"] for row in found} == {"floor"}


def test_a_stated_unit_and_axis_are_applied(model, scan):
    xyz, color, _ = scan
    loaded, lying = e3dpc.load(model), xyz[:, [0, 2, 1]] * [1000, 1000, -1000]
    with pytest.raises(e3dpc.InputError, match="units"):
        loaded.predict(xyz * 1000, color=color)
    same = loaded.predict(lying, color=color, units="mm", up="+y").label
    assert (same == loaded.predict(xyz, color=color).label).mean() > 0.99


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"xyz": np.zeros((5, 2))}, r"shape \(N, 3\)"),
        ({"xyz": np.zeros((0, 3))}, "empty"),
        ({"xyz": [[1, 2, 3], [4, 5]]}, "not an array"),
        ({"xyz": [["1", "2", "3"]]}, "numbers"),
        ({"color": np.zeros((2, 3))}, "2 rows"),
        ({"units": "metres"}, "Unknown unit"),
        ({"up": "top"}, "Unknown axis"),
        ({"min_confidence": 80}, "from 0 to 1"),
        ({"category": "Chair"}, "shapes"),
        ({"xyz": "absent.laz"}, "does not exist"),
    ],
)
def test_bad_input_is_named(model, arguments, message):
    with pytest.raises(e3dpc.InputError, match=message):
        e3dpc.load(model).predict(**({"xyz": np.eye(3)} | arguments))


def test_teaching_gives_the_commands_model_and_leaves_the_caller_alone(model, scan, monkeypatch):
    xyz, color, ids = scan
    rows = np.flatnonzero(ids == 9)[::200]
    write_room(Path("a.ply"), xyz, color)
    lines = [f"a.ply,{x},{y},{z},couch" for x, y, z in xyz[rows]]
    Path("clicks.csv").write_text("\n".join(["file,x,y,z,class", *lines]))
    helpers.e3dpc("teach", "--model", model, "--points", "clicks.csv", "--out", "command.e3dpc")

    def state():
        return torch.get_rng_state().tolist(), str(np.random.get_state()), random.getstate()

    monkeypatch.delattr(torch, "set_num_threads")
    before, loaded = state(), e3dpc.load(model)
    with torch.no_grad():
        loaded.teach(xyz, {"couch": rows}, color=color).save("arrays.e3dpc")
    loaded.teach("clicks.csv").save("file.e3dpc")
    assert state() == before
    assert 64 not in loaded.classes
    assert e3dpc.load("arrays.e3dpc").classes[64] == "couch"
    assert len({path.read_bytes() for path in Path().glob("*.e3dpc")}) == 1
    with pytest.raises(e3dpc.InputError, match="indices"):
        loaded.teach(xyz, {"couch": [len(xyz)]})


def test_importing_the_package_does_not_import_torch():
    script = "import sys, e3dpc; e3dpc.InputError; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_manuals_script_runs_as_it_stands(capsys, monkeypatch):
    tiny = {"extends": "real", "all": parse_assignments(helpers.TINY[1::2])}
    write_json(Path("tiny.yaml"), tiny)
    monkeypatch.setitem(PRESETS, "real", PRESETS["quick"])
    monkeypatch.setitem(PRESETS, "quick", Path("tiny.yaml"))
    write_demo(Path("runs/trial/demo-data"), {"train": 2, "val": 1}, density=25)
    (script,) = examples("stages.md")
    exec(script)
    assert 0 <= float(capsys.readouterr().out) < 1


def test_the_manuals_page_on_python_runs_as_it_stands(model, scan):
    shutil.copy(model, "survey.e3dpc")
    xyz, rgb, _ = scan
    helpers.write_las(Path("tiles/north.laz"), xyz)
    Path("clicks.csv").write_text("file,x,y,z,class\ntiles/north.laz,{},{},{},rug".format(*xyz[0]))
    exec("\n".join(examples("python.md")), {"xyz": xyz, "rgb": rgb})
    assert "hedge" in e3dpc.load("taught.e3dpc").classes.values()
    assert Path("labelled/north.laz").exists()


def test_misuse_is_an_input_error(model):
    loaded, xyz = e3dpc.load(model), room(0)[0]
    Path("file").touch()
    with pytest.raises(e3dpc.InputError, match="by class"):
        loaded.teach(xyz, [1, 2])
    with pytest.raises(e3dpc.InputError, match="unit"):
        loaded.predict(xyz, units=0.001)
    with pytest.raises(e3dpc.InputError, match="could not be written"):
        loaded.save("file/model.e3dpc")


def test_nothing_without_a_wheel_is_required_on_arm():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (reader,) = [r for r in map(Requirement, project["dependencies"]) if r.name == "pye57"]
    assert not reader.marker.evaluate({"platform_machine": "aarch64"})
    assert reader.marker.evaluate({"platform_machine": "x86_64"})
