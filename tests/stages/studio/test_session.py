import json
from pathlib import Path

import laspy
import numpy as np
import pytest

import e3dpc as api
from stages import train_on_clicks
from stages.clouds.read_options import ReadOptions
from stages.config.layers import parse_assignments
from stages.model.protocol import ModelOptions
from stages.predict import PredictOptions
from stages.report.scene_view import POINT
from stages.runtime.errors import InputError
from stages.studio import opening, scene
from stages.studio.notebook import Base, Mark, Notes, Work
from tests.helpers import DEMO_IDS, TINY, e3dpc, read_ply, refused, room, write_las, write_room

XYZ, COLOR, IDS = room(3, density=100)
FLOOR, WALL = (np.flatnonzero(DEMO_IDS[name] == IDS)[::40].tolist() for name in ("floor", "wall"))
CLICKS = Path("out/clicks.csv")


@pytest.fixture(autouse=True)
def _scan(in_a_scratch_folder):
    write_room(Path("a.ply"), XYZ, COLOR)


def classes(state):
    return {own["name"]: own["clicks"] for own in state["classes"]}


@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ("", {}),
        ("?token=secre", {}),
        ("?token=é", {}),
        ("?token=secret", {"Origin": "http://localhost:1"}),
        ("?token=secret", {"Origin": "null"}),
        ("?token=secret", {"Host": "elsewhere.test", "Origin": "http://elsewhere.test"}),
        ("?token=secret", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}),
    ],
)
def test_a_request_without_the_token_or_from_another_origin_is_refused(studio, query, headers):
    own = studio("a.ply")
    for path in ("", "state", "points/0/0/0", "labels/0", "clicks/0", "files/0", "absent"):
        assert own.client.get(f"/{path}{query}", headers=headers).status_code == 403
    edit = {"rows": [1], "name": "a"}
    assert own.client.post(f"/click{query}", headers=headers, json=edit).status_code == 403
    assert not CLICKS.exists()


def test_it_serves_only_what_it_was_given_also_through_a_tunnel(studio):
    own = studio("a.ply")
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert own.get("state", headers=tunnel).status_code == 200
    for path in ("files/0", "points/1/0/0", "points/0/1/0", "points/0/0/1", "static/a.ply"):
        assert own.get(path).status_code == 404
    own.post("click", 404, rows=[len(XYZ)], name="a")
    own.post("click", 404, points=[[0, 10**30]], name="a")
    own.post("click", 400, rows=[-1], name="a")
    assert "cannot be a class's name" in own.post("click", 400, rows=[1], name=" ")
    assert "no class yet" in own.post("save", 400)


def test_every_edit_can_be_undone_and_redone_and_the_file_follows(studio):
    own, files = studio("a.ply"), []
    edits = [
        ("click", {"rows": FLOOR[:3], "name": "flor"}, {"flor": 3}),
        ("click", {"rows": [FLOOR[0], WALL[0]], "name": "Wall"}, {"flor": 2, "Wall": 2}),
        ("click", {"rows": WALL[1:2], "name": "WALL"}, {"flor": 2, "Wall": 3}),
        ("rename", {"name": "flor", "new": "floor"}, {"floor": 2, "Wall": 3}),
        ("erase", {"rows": FLOOR[:1]}, {"floor": 2, "Wall": 2}),
        ("forget", {"name": "floor"}, {"Wall": 2}),
    ]
    for action, edit, expected in edits:
        assert classes(own.post(action, **edit)) == expected
        files.append(CLICKS.read_text())
    for action, expected in [
        *(("undo", f) for f in files[-2::-1]),
        *(("redo", f) for f in files[1:]),
    ]:
        own.post(action)
        assert CLICKS.read_text() == expected
    own = studio("a.ply")
    assert classes(own.post("undo")) == {"Wall": 1}
    assert not own.post("undo")["canUndo"]
    assert classes(studio("a.ply").get("state").json) == {}


def test_a_class_keeps_its_id_and_any_name_when_its_first_click_goes(studio):
    Path("a.ply").rename(scan := " a\\b.ply")
    own, names = studio(scan, points=Path("c.csv")), ["'=b", "NA", 'é, "x"']
    for row, name in enumerate([*names, names[0]]):
        own.post("click", rows=[FLOOR[row]], name=name)
    own.post("erase", rows=FLOOR[:1])
    studio(scan, points=Path("c.csv")).post("save")
    assert api.load("out/model.e3dpc").classes == dict(enumerate(names, 64))
    other = studio(scan, points=Path("d.csv"))
    other.post("click", rows=WALL[:1], name="wall")
    other.post("save")
    assert "from other clicks" in other.get("state").json["problem"]


def test_a_failed_guess_changes_no_id_and_is_no_step_to_undo(studio):
    own = studio("a.ply", options=PredictOptions(model=ModelOptions(vision_model="./absent")))
    for row, name in enumerate(["rug", "floor", "wall", "floor"]):
        own.post("click", rows=[FLOOR[row]], name=name)
    own.post("erase", rows=FLOOR[:2])
    own.post("guess", name="sofa")
    state = own.get("state").json
    assert "absent" in state["problem"]
    assert list(classes(state).items()) == [("rug", 0), ("floor", 1), ("wall", 1)]
    assert classes(own.post("undo")) == {"rug": 1, "floor": 2, "wall": 1}
    own.post("redo")
    assert list(classes(studio("a.ply").get("state").json)) == ["rug", "floor", "wall"]


def test_work_goes_back_to_the_very_base_that_was_prepared():
    base = Base(None, ("sofa",), ("cleared", "sofa"))
    work = Work((Mark(0, 0, "wall"),), Notes(names=("sofa", "wall"), guessed=("sofa",)))
    assert work.over(base).base == base  # Or the studio would try again for ever.


def test_on_copies_of_a_scan_the_later_click_holds_as_it_does_for_teach(studio):
    write_room(Path("b.ply"), XYZ, COLOR)
    own = studio("a.ply", "b.ply")
    own.post("click", scene=0, rows=FLOOR[1:2], name="floor")
    own.post("click", scene=1, rows=FLOOR[:1], name="floor")
    own.post("click", scene=0, rows=FLOOR[:1], name="rug")
    own.post("save")
    assert read_ply("out/labelled/a.ply")["label"][FLOOR[0]] == 65
    e3dpc("teach", "--points", CLICKS, "--out", "m.e3dpc")
    assert Path("m.e3dpc").read_bytes() == Path("out/model.e3dpc").read_bytes()


def test_a_users_own_clicks_file_is_read_and_never_lost(studio):
    cells = ";".join(f"{value:.3f}".replace(".", ",") for value in XYZ[FLOOR[0]])
    text = f"File;X;Y;Z;Class;Remark\na.ply;{cells};floor;by the door\n"
    Path("mine.csv").write_text(text)
    own = studio("a.ply", points=Path("mine.csv"))
    assert classes(own.post("click", rows=WALL[:1], name="wall")) == {"floor": 1, "wall": 1}
    assert Path("mine.csv.1.bak").read_text() == text
    Path("mine.csv").write_text(text)
    assert "Another program" in own.post("click", 400, rows=WALL[1:2], name="wall")
    assert (Path("mine.csv").read_text(), classes(own.get("state").json)["wall"]) == (text, 1)
    write_room(Path("b.ply"), XYZ, COLOR)
    with pytest.raises(InputError, match=r"a\.ply, which is not among the files"):
        studio("b.ply", points=Path("mine.csv"))


def test_saving_replaces_only_its_own_model(studio):
    own = studio("a.ply")
    own.post("click", rows=FLOOR[:2], name="floor")
    own.post("save")
    own.post("erase", rows=FLOOR[:1])
    own.post("save", objects=True)
    assert Path("out/objects.gpkg").exists()
    own.post("save")
    assert not Path("out/objects.gpkg").exists()
    assert own.get("state").json["isSaved"]
    Path("c.csv").write_text("file,x,y,z,class\na.ply,{},{},{},wall".format(*XYZ[WALL[0]]))
    e3dpc("teach", "--points", "c.csv", "--out", "out/model.e3dpc", "--force")
    foreign = Path("out/model.e3dpc").read_bytes()
    own.post("save")
    assert "from other clicks" in own.get("state").json["problem"]
    assert Path("out/model.e3dpc").read_bytes() == foreign
    assert "has its clicks already" in refused(
        "studio", "a.ply", "--model", "out/model.e3dpc", "--out", "out"
    )


def test_clicks_are_written_in_the_files_own_units_and_axes(studio):
    write_room(Path("b.ply"), 1000 * XYZ[:, [0, 2, 1]] * [1, 1, -1], COLOR)
    options = PredictOptions(ReadOptions("mm", "y"))
    studio("b.ply", options=options).post("click", rows=WALL[:1], name="wall")
    written = np.array(CLICKS.read_text().splitlines()[1].split(",")[1:4], float)
    assert written == pytest.approx(list(read_ply("b.ply")[WALL[0]])[:3], abs=1e-5)
    assert studio("b.ply", options=options).get("clicks/0").json[0]["row"] == WALL[0]


def test_adjoining_tiles_are_one_scene_whose_shown_labels_are_saved(studio, model, monkeypatch):
    monkeypatch.setattr(scene, "CELL_POINTS", 3000)
    monkeypatch.setattr(scene, "BLOCK", 3000)
    xyz, color, ids = room(3, density=200)
    xyz, ids[:5] = xyz + np.array([770_000, 6_277_000, 300]), 18
    for name, own in (("w", (is_west := xyz[:, 0] < np.median(xyz[:, 0]))), ("e", ~is_west)):
        colors = dict(zip(("red", "green", "blue"), 257 * color[own].T.astype("u2"), strict=True))
        write_las(Path(f"tiles/{name}.laz"), xyz[own], classification=ids[own], **colors)
    own = studio("tiles", "a.ply", model=model)
    (survey, _), noise = own.session.scenes, np.isin(ids, (7, 18))
    points = [
        np.frombuffer(own.get(f"points/0/{n}/0").data, POINT) for n in range(len(survey.cells))
    ]
    assert len(points) > 2
    assert sum(map(len, points)) == len(xyz) - noise.sum()
    legend = [int(entry["name"].split()[0]) for entry in survey.own_legend()]
    sofa = [
        [n, at]
        for n, cell in enumerate(points)
        for at in np.flatnonzero(cell["own_class"] == legend.index(9))[::60].tolist()
    ]
    own.post("click", points=sofa, name="couch")
    own.post("save")
    answer, points = own.get("labels/0"), np.concatenate(points)
    card = own.session.prepared.model.knowing(["couch"]).card
    shown = np.array(card.ids)[np.frombuffer(answer.data, np.uint8)[::4][points["piece"]]]
    saved = [laspy.read(f"out/labelled/{path.name}")["label"] for path in survey.part.files]
    assert np.array_equal(shown, np.concatenate(saved)[np.concatenate(survey.cells)])
    assert (shown[points["own_class"] == legend.index(9)] == 64).mean() > 0.7
    assert json.loads(answer.headers["X-Labels"])["counts"][-1] == (shown == 64).sum()


def test_suggestions_lead_to_the_classes_that_have_no_click(studio):
    own, names = studio("a.ply"), {id_: name for name, id_ in DEMO_IDS.items()}
    rows = [own.post("suggest")["row"] for _ in range(2)]
    assert rows[0] != rows[1]
    for _ in range(16):
        row = own.post("suggest")["row"]
        state = own.post("click", rows=[row], name=names[IDS[row]])
    # As many random points meet about five.
    assert len(state["classes"]) >= 7


def test_too_much_is_refused_before_it_is_read(monkeypatch):
    write_las(Path("a.laz"), XYZ)
    monkeypatch.setattr(opening, "MAX_POINTS", 100)
    monkeypatch.delattr(opening, "read_scenes")
    assert "The studio opens up to" in refused("studio", "a.laz")
    assert not Path("a-studio").exists()


def test_while_a_network_trains_clicks_go_on_but_names_and_guesses_wait(studio):
    own = studio("a.ply")
    own.post("click", rows=FLOOR[:1], name="flor")
    own.session.train()
    own.session.click(0, WALL[:1], "wall")
    assert classes(own.session.state()) == {"flor": 1, "wall": 1}
    assert own.session.state()["isTraining"]
    with pytest.raises(InputError, match="cannot rename"):
        own.session.rename("flor", "floor")
    with pytest.raises(InputError, match="cannot guess"):
        own.session.guess("sofa")
    own.session.click(0, WALL[1:2], "wall")
    own.session.undo()
    with pytest.raises(InputError, match="cannot undo"):
        own.session.undo()
    assert classes(own.session.state()) == {"flor": 1, "wall": 1}


def test_a_longer_training_is_kept_undone_and_made_by_teach_too(studio, monkeypatch):
    brief = parse_assignments([*TINY[1::2], "encoder.steps=30", "classifier.steps=100"])
    monkeypatch.setattr(train_on_clicks, "SETTINGS", brief)
    own = studio("a.ply")
    own.post("click", rows=FLOOR[::8], name="no such word")
    own.post("train")
    assert "two classes" in own.get("state").json["problem"]
    own.post("click", rows=WALL[::8], name="wall")
    own.post("train")
    own = studio("a.ply")
    assert [one["isSeen"] for one in own.post("undo")["classes"]] == [False, False]
    own.post("redo")
    assert "cannot change" in own.post("rename", 400, name="wall", new="side")
    assert [one["isSeen"] for one in own.post("save")["classes"]] == [True, True]
    labels = read_ply("out/labelled/a.ply")["label"]
    assert min((labels[FLOOR] == 64).mean(), (labels[WALL] == 65).mean()) > 0.9

    command = ["teach", "--points", CLICKS, "--out", "m.e3dpc", "--train"]
    assert "from nothing" in refused(*command, "--model", "out/model.e3dpc")
    e3dpc(*command)
    assert np.array_equal(api.load("m.e3dpc").predict("a.ply").label, labels)
    next(Path("out").glob("network-*")).unlink()
    with pytest.raises(InputError, match=r"remove out/notes\.json"):
        studio("a.ply")
