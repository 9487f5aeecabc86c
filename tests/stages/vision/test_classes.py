"""`predict --classes`: labelling from names alone."""

from pathlib import Path

import pytest
import torch
import yaml
from PIL import Image
from safetensors.numpy import load_file

import e3dpc as api
from stages.config.class_list import read_classes
from stages.config.library import library, look_up
from stages.model.card import ModelCard
from stages.vision.siglip import DEFAULT_VISION_MODEL, SHIPPED_FILE, VisionModel
from tests.helpers import DEMO_IDS, e3dpc, painted, read_ply, refused, room, write_room


def iou(found, true):
    return (found & true).sum() / (found | true).sum()


def test_one_class_is_found_by_its_look_and_paints_nothing_else(sees_colors):
    xyz, _, ids = room(0, density=300)
    labels = api.from_classes("table").predict(xyz, color=painted(ids)).label
    assert iou(labels == 64, ids == DEMO_IDS["table"]) > 0.7


def test_another_list_of_names_needs_no_second_look(sees_colors):
    xyz, _, ids = room(0, density=100)
    write_room(Path("scan.ply"), xyz, painted(ids))

    def pictures(classes, *flags):
        before = sees_colors.pictures
        e3dpc("predict", "scan.ply", "--classes", classes, *flags)
        return sees_colors.pictures - before

    assert "no looks" in refused(
        "predict", "scan.ply", "--classes", "a", "--out", "b", "--from", "a"
    )
    assert pictures("floor", "--out", "a") > 0
    assert pictures("wall,floor", "--out", "a") == 0
    assert pictures("wall,floor", "--out", "b", "--from", "a") == 0
    for stored in Path("a/.views").iterdir():
        stored.write_bytes(stored.read_bytes()[:-9])
    assert pictures("wall,floor", "--out", "c", "--from", "a") > 0
    assert (read_ply("a/scan.ply") == read_ply("c/scan.ply")).all()


def test_a_class_is_named_beside_a_model(sees_colors, painted_rooms, blind):
    flags = ["--from", blind, "--workdir", "run", "--dataset", "less.yaml"]
    table = yaml.safe_load(painted_rooms.read_text())
    table["classes"] = [entry for entry in table["classes"] if entry["name"] != "sofa"]
    Path("less.yaml").write_text(yaml.safe_dump(table))
    e3dpc("run", *flags, "--source", painted_rooms.parent)
    scan = painted_rooms.parent / "val/room_01.ply"
    result = e3dpc(
        "predict", scan, "--model", "run", "--classes", "sofa,Floor", "--out", "o", "--json"
    )
    assert (result.json["ids"]["sofa"], result.json["setting"]) == (64, "names + vision")
    assert "trained on 'Floor'" in result.err
    labels, plain = read_ply("o/room_01.ply")["label"], api.load("run").predict(scan).label
    assert iou(labels == 64, read_ply(scan)["class"] == DEMO_IDS["sofa"]) > 0.5
    assert (labels == plain)[labels != 64].all()
    api.load("run", classes="sofa").save("both.e3dpc")
    assert (api.load("both.e3dpc").predict(scan).label == labels).all()
    assert "cannot go with" in refused(
        "predict", scan, "--model", "both.e3dpc", "--out", "p", "--no-vision"
    )
    Path("clash.yaml").write_text("classes: [{name: sofa, ids: [1]}]")
    with pytest.raises(api.InputError, match="which 'floor' has"):
        api.load("run", classes="clash.yaml")
    with pytest.raises(api.InputError, match="go with --classes or --vision"):
        api.load("run", vision_model="elsewhere")


def test_the_command_python_and_a_saved_model_agree(tiny_siglip):
    write_room(Path("scan.ply"), *room(0, density=150))
    flags = [
        "--classes",
        "Floor, ceiling,tuba",
        "--vision-model",
        tiny_siglip,
        "--save-views",
        "views",
    ]
    result = e3dpc("predict", "scan.ply", *flags, "--out", "out", "--view", "--json")
    assert result.json["ids"] == {"Floor": 64, "ceiling": 65, "tuba": 66}
    assert "places and sizes of: Floor, ceiling\n" in result.err
    assert Image.open("views/scan.ply.view-001.png").size == (64, 64)
    labels = read_ply("out/scan.ply")["label"]
    assert {-1} < set(labels.tolist()) <= {-1, 64, 65, 66}
    api.from_classes(["Floor", "ceiling", "tuba"], tiny_siglip).save("names.e3dpc")
    assert (api.load("names.e3dpc").predict("scan.ply").label == labels).all()


def test_a_model_that_has_only_names_can_be_taught(sees_colors):
    xyz, _, ids = room(5, density=60)
    write_room(Path("scan.ply"), xyz, painted(ids))
    clicked = xyz[ids == DEMO_IDS["floor"]][::100]
    rows = (f"scan.ply,{x},{y},{z},floor\n" for x, y, z in clicked)
    Path("clicks.csv").write_text("file,x,y,z,class\n" + "".join(rows))
    api.from_classes("sofa").save("names.e3dpc")
    e3dpc("teach", "--model", "names.e3dpc", "--points", "clicks.csv", "--out", "taught.e3dpc")
    model = api.load("taught.e3dpc")
    assert model.classes == {64: "sofa", 65: "floor"}
    assert iou(model.predict("scan.ply").label == 65, ids == DEMO_IDS["floor"]) > 0.5


def test_a_table_gives_its_ids_and_a_file_needs_only_classes():
    assert ModelCard.of_classes(read_classes("ScanNet")).ids[:3] == (1, 2, 3)
    Path("mine.yml").write_text("Classes: [hedge, {name: car, ids: [64]}]")
    assert ModelCard.of_classes(read_classes("mine.yml")).ids == (65, 64)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--model, --classes or both"),
        (["--classes", "a", "--no-vision"], "cannot go with --no-vision"),
        (["--classes", " , "], "from 1 to 250 classes"),
        (["--classes", "chair,Chair"], "Two classes have the name"),
        (["--classes", "absent.yaml"], "absent.yaml"),
        (["--classes", "chair", "--vision-model", "."], "cannot be loaded"),
    ],
)
def test_a_mistake_is_named(flags, message):
    assert message in refused("predict", "scan.ply", "--out", "out", *flags)


def test_millimetres_are_refused(tiny_siglip):
    with pytest.raises(api.InputError, match="--units"):
        api.from_classes("floor", tiny_siglip).predict(1000 * room(0, density=150)[0])


def test_each_word_of_the_library_has_one_meaning_and_a_vector():
    words = [word for entry in library() for word in entry.words]
    assert len(words) == len(set(words))
    assert {*words, *(entry.prompt for entry in library())} == load_file(SHIPPED_FILE).keys()
    assert look_up("Traffic_Signs").words[0] == "traffic sign"
    assert look_up("couches") is look_up("sofa")
    assert look_up("tuba") is None


@pytest.mark.slow
def test_the_real_model_matches_its_shipped_vectors_and_finds_a_rooms_structure():
    vision = VisionModel(DEFAULT_VISION_MODEL, torch.device("cpu"))
    assert vision.embed("sofa") @ vision.word_vectors(["sofa"])[0] == pytest.approx(1, abs=1e-3)
    xyz, color, ids = room(0, density=1000)
    model = api.from_classes(list(DEMO_IDS), device="cpu")
    labels = model.predict(xyz, color=color).label
    for id_, name in model.classes.items():
        if name in ("floor", "ceiling", "wall"):
            found, true = labels == id_, ids == DEMO_IDS[name]
            assert (found & true).sum() / (found | true).sum() > 0.5, name
