import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

import e3dpc as api
from tests.helpers import DEMO_IDS, e3dpc, painted, read_ply, refused, room, write_room, xyz_of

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


def some_of_each(ids, count=4):
    rng = np.random.default_rng(0)
    return {
        name: rng.choice(np.flatnonzero(ids == id_), count)
        for name, id_ in DEMO_IDS.items()
        if id_ in ids
    }


def named(model, labels):
    return np.array([DEMO_IDS.get(model.classes.get(label), -1) for label in labels.tolist()])


def test_the_newest_click_on_a_point_holds(model):
    xyz, color, _ = room(0, density=200)
    taught = api.load(model).teach(xyz, {"door": [5]}, color=color)
    taught.teach(xyz, {"table": [5]}, color=color).save("m.e3dpc")
    assert api.load("m.e3dpc").predict(xyz, color=color).label[5] == DEMO_IDS["table"]


def test_from_nothing_clicks_label_another_room_in_the_same_unit():
    (xyz, color, ids), (other, its_color, truth) = room(1, density=300), room(2, density=300)
    write_room(Path("a.ply"), 1000 * xyz, color)
    write_room(Path("b.ply"), 1000 * other, its_color)
    rows = [
        "a.ply,{},{},{},".format(*1000 * xyz[row]) + name
        for name, own in some_of_each(ids).items()
        for row in own
    ]
    Path("c.csv").write_text("\n".join(["file,x,y,z,class", *rows]))
    taught = e3dpc("teach", "--points", "c.csv", "--out", "m.e3dpc", "--units", "mm", "--json")
    assert "new class" not in taught.err
    assert (taught.json["clicks"], taught.json["ids"]["floor"]) == (len(rows), 64)
    result = e3dpc("predict", "a.ply", "b.ply", "--model", "m.e3dpc", "--out", "out", "--json")
    assert result.json["setting"] == "clicks"
    model = api.load("m.e3dpc")
    assert (named(model, read_ply("out/a.ply")["label"]) == ids).mean() > 0.85
    assert (named(model, read_ply("out/b.ply")["label"]) == truth).mean() > 0.7
    assert "--units" in refused("teach", "--points", "c.csv", "--out", "wrong.e3dpc")


def test_a_missing_channel_is_left_out_and_not_taken_for_grey():
    xyz, _, ids = room(1, density=300)
    clicks = some_of_each(ids)
    # Only the sofa is grey, which is what a blank colour stands for among the inputs.
    color = np.where((ids == DEMO_IDS["sofa"])[:, None], 128, painted(ids) // 3)
    model = api.untrained().teach(xyz, clicks, color=color)
    assert (named(model, model.predict(xyz).label) == ids).mean() > 0.7


def test_one_class_from_nothing_leaves_the_rest_without_a_label():
    xyz, color, ids = room(1, density=300)
    model = api.untrained().teach(xyz, {"floor": some_of_each(ids)["floor"]}, color=color)
    labels = model.predict(xyz, color=color).label
    assert (labels[ids == DEMO_IDS["floor"]] == 64).mean() > 0.7
    assert (labels[ids != DEMO_IDS["floor"]] == -1).mean() > 0.95


def test_clicks_on_a_few_things_find_the_others_of_their_size_whole():
    xy = np.random.default_rng(0).uniform(0, 60, (40_000, 2))
    cells, within = np.divmod(xy, 12)
    is_long = cells.sum(axis=1) % 3 == 0
    inside = (within > 1).all(axis=1) & (
        within < np.where(is_long[:, None], [11, 3], [5.4, 3])
    ).all(axis=1)
    xyz, is_car = np.column_stack([xy, 1.5 * inside]), inside & ~is_long
    clicks = {"car": np.flatnonzero(is_car)[:4]}
    found = api.untrained().teach(xyz, clicks).predict(xyz).label == 64
    assert found[is_car].mean() > 0.9
    assert found[~is_car].mean() < 0.005
