import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

import e3dpc as api
from stages.evidence.examples import Examples
from stages.model.card import ModelCard
from stages.model.teaching import Clicks, ClickSample, with_clicks
from stages.storage.checkpoint import Checkpoint
from tests.helpers import DEMO_IDS, e3dpc, read_ply, room, xyz_of

METHODS = {
    "default": [],
    "evidential": ["--set", "calibration={method: evidential, segments: false}"],
}


@pytest.fixture
def clicks(rooms):
    """Writes a clicks file of a few points of one id, and returns its lines."""
    shutil.copytree(rooms.parent / "train", "site/scans")

    def write(id_, name):
        lines = ["file,x,y,z,class"]
        for path in sorted(Path("site/scans").iterdir()):
            vertices = read_ply(path)
            for x, y, z in xyz_of(vertices[vertices["class"] == id_])[::150]:
                lines.append(f"scans/{path.name},{x:.3f},{y:.3f},{z:.3f},{name}")
        Path("site/clicks.csv").write_text("\n".join(lines))
        return lines

    return write


def teach(model, out, expect=0):
    return e3dpc(
        "teach", "--model", model, "--points", "site/clicks.csv", "--out", out, expect=expect
    )


def test_teaching_adds_a_class_and_can_be_repeated(model, rooms, clicks):
    def labelled(path):
        e3dpc("predict", rooms.parent / "val", "--model", path, "--out", "out")
        return np.concatenate([read_ply(file) for file in sorted(Path("out").iterdir())])

    original = model.read_bytes()
    clicks(9, "couch")
    teach(model, "once.e3dpc")
    clicks(10, "Window")
    teach("once.e3dpc", "twice.e3dpc")

    before, after = labelled(model), labelled("twice.e3dpc")
    truth = before["class"]
    assert (after["label"][truth == 9] == 64).mean() > 0.5
    assert (after["label"][truth == 10] == 10).mean() > 0.4
    assert (after["label"] == truth)[truth < 9].mean() > (before["label"] == truth)[
        truth < 9
    ].mean() - 0.03
    assert model.read_bytes() == original
    assert "stays as it is" in teach("once.e3dpc", "once.e3dpc", expect=2).err


def test_a_clicks_file_from_a_spreadsheet_teaches_the_same(model, clicks):
    header, *rows = clicks(9, "sofa")[:3]
    Path("site/clicks.csv").write_text("\n".join([header, *rows]))
    teach(model, "clean.e3dpc")
    rows = [row.replace(",", ";").replace(".", ",").replace(",ply", ".ply") for row in rows]
    lines = ["My clicks;;;;", "File;X;Y;Z;Class", rows[0], ";;;;", rows[1], ""]
    Path("site/clicks.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    teach(model, "messy.e3dpc")
    assert Path("messy.e3dpc").read_bytes() == Path("clean.e3dpc").read_bytes()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("scans/room_01.ply,90,90,90,sofa", "line 3: the click is far"),
        ("scans/room_01.ply,1,1,1,", "line 3"),
        ("scans/room_01.ply,1,one,1,sofa", "line 3"),
        ("scans/absent.ply,1,1,1,sofa", "absent.ply does not exist"),
    ],
)
def test_a_bad_click_is_named(model, clicks, row, message):
    Path("site/clicks.csv").write_text("\n".join([*clicks(9, "sofa")[:2], row]))
    assert message in teach(model, "taught.e3dpc", expect=2).err
    assert not Path("taught.e3dpc").exists()


@pytest.mark.parametrize("method", METHODS)
def test_correcting_clicks_take_and_mend_their_surroundings(trained, method):
    e3dpc("run", "--workdir", "w", "--from", trained, *METHODS[method])
    model, (xyz, color, ids) = api.load("w"), room(41, density=200)
    before = model.predict(xyz, color=color).label
    rows = np.random.default_rng(0).choice(np.flatnonzero(before != ids), 20, replace=False)
    clicks = {name: rows[ids[rows] == id_] for id_, name in model.classes.items()}
    model.teach(xyz, clicks, color=color).save("taught.e3dpc")
    # Moved far away, the scan is still recognised.
    after = api.load("taught.e3dpc").predict(xyz + 5000, color=color).label
    near = np.concatenate(KDTree(xyz).query_ball_point(xyz[rows], 0.3))
    assert (after[rows] == ids[rows]).mean() >= 0.95
    assert (after[near] != ids[near]).mean() < 0.7 * (before[near] != ids[near]).mean()
    assert (after == ids).mean() > (before == ids).mean()


def test_the_newest_click_on_a_point_holds_and_standardise_stays_off(workdir):
    e3dpc("run", "--workdir", workdir, "--set", "standardise=false")
    xyz, color, _ = room(0)
    taught = api.load(workdir).teach(xyz, {"door": [5]}, color=color)
    taught.teach(xyz, {"table": [5]}, color=color).save("m.e3dpc")
    assert api.load("m.e3dpc").predict(xyz, color=color).label[5] == DEMO_IDS["table"]
    assert Checkpoint.load(Path("m.e3dpc")).tensors["classifier.spread"].eq(1).all()


def test_a_click_has_weight_on_a_seen_class_that_training_never_met():
    card = ModelCard(
        dataset="d",
        setting="names",
        seed=0,
        names=("a", "b"),
        ids=(1, 2),
        seen_count=2,
        taken_ids=(1, 2),
    )
    sample = ClickSample("b", np.ones((100, 3)), np.ones(3), np.ones(3), np.ones(3))
    known = Examples.of_class(np.zeros((5, 3)), label=0, share=1)
    examples = with_clicks(card, known, Clicks.none(), [sample])[1]
    assert examples.shares[examples.labels == 1].min() > 0
