from pathlib import Path

import numpy as np

from stages.model.protocol import ModelOptions
from stages.predict import PredictOptions
from tests.helpers import DEMO_IDS, e3dpc, painted, read_ply, room, write_room

XYZ, _, IDS = room(5, density=60)
IS_SOFA = DEMO_IDS["sofa"] == IDS


def test_the_studio_guesses_a_class_by_sight_and_clicks_add_to_it(studio, sees_colors):
    write_room(Path("a.ply"), XYZ, painted(IDS))
    own = studio("a.ply")
    own.post("click", rows=np.flatnonzero(DEMO_IDS["floor"] == IDS)[::100].tolist(), name="floor")
    own.post("guess", name="sofa")
    pictures, own = sees_colors.pictures, studio("a.ply")
    own.post("save")
    assert sees_colors.pictures == pictures
    result = e3dpc(
        "predict", "a.ply", "--model", "out/model.e3dpc", "--out", "again", "--json"
    ).json
    labels = read_ply("again/a.ply")["label"]
    assert (result["setting"], result["ids"]) == ("clicks + vision", {"floor": 64, "sofa": 65})
    assert np.array_equal(labels, read_ply("out/labelled/a.ply")["label"])
    assert ((labels == result["ids"]["sofa"]) == IS_SOFA).mean() > 0.98
    assert (labels[IS_SOFA] == result["ids"]["sofa"]).mean() > 0.6
    assert [one["name"] for one in own.post("forget", name="sofa")["classes"]] == ["floor"]
    assert own.session.prepared.base.guessed == ()


def test_a_guess_without_the_vision_model_says_why_and_leaves_the_work(studio):
    write_room(Path("a.ply"), XYZ, painted(IDS))
    own = studio("a.ply", options=PredictOptions(model=ModelOptions(vision_model="./absent")))
    own.post("click", rows=[0], name="floor")
    own.post("guess", name="sofa")
    state = own.get("state").json
    assert "absent" in state["problem"]
    assert (state["isReady"], [one["name"] for one in state["classes"]]) == (True, ["floor"])
