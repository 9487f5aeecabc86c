"""Adjoining files are labelled as one cloud, and their objects are joined."""

import csv
import shutil
from pathlib import Path

import laspy
import numpy as np
import pyogrio
import pyogrio.raw
import pytest
import shapely
from pyproj import CRS

from stages.clouds.read_options import ReadOptions
from stages.clouds.surveys import find_surveys
from stages.geometry.scope import MARGIN_VOXELS
from stages.model.survey_part import read_part
from tests.helpers import DEMO_IDS, e3dpc, refused, room, write_las, write_room

PLACE, LAMBERT = np.array([770_000.0, 6_277_000, 20]), CRS.from_epsg(2154)
XYZ, COLOR, IDS = room(41, density=60)
XYZ = XYZ.round(3)
QUARTERS = (XYZ[:, :2] > np.median(XYZ[:, :2], axis=0)) @ [1, 2]


def write(path, rows=slice(None), place=PLACE, crs=LAMBERT, metres=1):
    color = dict(zip(("red", "green", "blue"), COLOR[rows].T.astype("u2") * 257, strict=True))
    return write_las(Path(path), (XYZ[rows] + place) / metres, 7, crs, **color)


def write_tiles(folder):
    return [write(f"{folder}/{n}.laz", n == QUARTERS) for n in range(4)]


def field(folder, name="label", tiles=range(4)):
    values = np.zeros(len(XYZ))
    for n in tiles:
        values[n == QUARTERS] = laspy.read(f"{folder}/{n}.laz")[name]
    return values


def objects(path):
    facts, _, shapes, columns = pyogrio.raw.read(path, layer="objects")
    return dict(zip(facts["fields"], columns, strict=True)), shapely.from_wkb(shapes)


@pytest.fixture(scope="module")
def whole(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    flags = ["--model", model, "--out", folder / "out", "--objects", folder / "found.gpkg"]
    counts = e3dpc("predict", write(folder / "one.laz"), *flags, "--json").json["objects"]
    return laspy.read(folder / "out/one.laz"), folder / "found.gpkg", counts


def test_tiles_in_shards_get_the_labels_and_objects_of_one_file(model, whole):
    write_tiles("tiles")
    command = ["predict", "tiles", "--model", model, "--out", "out", "--objects", "found.gpkg"]
    e3dpc(*command, "--shard", "1/2")
    assert sorted(path.name for path in Path("out").glob("*.laz")) == ["2.laz", "3.laz"]
    assert not Path("found.gpkg").exists()
    assert e3dpc(*command).err.count("already done") == 2
    assert np.array_equal(field("out"), whole[0].label)
    assert np.array_equal(field("out", "object"), whole[0].object)
    assert max(len(set(QUARTERS[whole[0].object == n])) for n in set(whole[0].object) - {0}) > 1
    (table, shapes), (expected, theirs) = objects("found.gpkg"), objects(whole[1])
    for name in ("class", "points", "length", "height", "area", "x"):
        assert table[name].tolist() == pytest.approx(expected[name].tolist(), abs=0.01)
    assert shapely.area(shapely.symmetric_difference(shapes, theirs)).max() < 1e-3

    e3dpc("predict", "tiles", "--model", model, "--out", "alone", "--no-neighbours")
    assert (field("alone") != whole[0].label).mean() > 0.06


def test_each_object_is_where_its_points_are(whole):
    las, path, counts = whole
    table, shapes = objects(path)
    assert CRS(pyogrio.read_info(path)["crs"]) == LAMBERT
    assert {"floor", "wall", "ceiling"}.isdisjoint(counts)
    assert sum(counts.values()) == len(shapes) > 3
    assert table["object"].tolist() == np.unique(las.object)[1:].tolist()
    for row, shape in enumerate(shapes):
        own = las[las.object == table["object"][row]]
        assert set(own.label) == {DEMO_IDS[table["class"][row]]}
        assert len(own) == table["points"][row]
        assert own.confidence.mean() == pytest.approx(table["confidence"][row], abs=1e-3)
        assert np.ptp(own.z) == pytest.approx(table["height"][row], abs=2e-3)
        assert shapely.distance(shape, shapely.points(own.xyz[:, :2])).max() < 0.15
        assert shape.is_valid
        assert shape.area <= 1.01 * table["length"][row] * table["width"][row] + 1e-3


def test_a_survey_too_large_to_hold_is_labelled_in_parts(model, whole, monkeypatch):
    monkeypatch.setattr("stages.clouds.surveys.PART_POINTS", len(XYZ) - 1)
    tiles = write_tiles("tiles")
    assert len(find_surveys(tiles, ReadOptions())[0].parts(tiles)) > 1
    e3dpc("predict", "tiles", "--model", model, "--out", "out")
    assert (field("out") != whole[0].label).mean() < 0.005

    monkeypatch.setattr("stages.model.survey_part.MARGIN_VOXELS", 0)
    e3dpc("predict", "tiles", "--model", model, "--out", "bare")
    assert (field("bare") != whole[0].label).mean() > 0.02


def test_a_part_reads_its_neighbours_only_as_far_as_its_margin(monkeypatch):
    monkeypatch.setattr("stages.clouds.surveys.PART_POINTS", len(XYZ) - 1)
    tiles, reach = write_tiles("tiles"), 1.2345
    survey, own = find_surveys(tiles, ReadOptions())[0], XYZ[QUARTERS == 0, :2]
    part = read_part(survey, tiles[:1], ReadOptions(), reach / MARGIN_VOXELS, None)
    near = (XYZ[:, :2] < own.max(0) + reach).all(1)
    assert len(own) == part.scope.wanted.sum() < len(part.cloud) == near.sum() < len(XYZ)


def test_a_broken_tile_costs_its_neighbours_nothing(model):
    broken = write_tiles("tiles")[0]
    broken.write_bytes(broken.read_bytes()[:-2000])
    result = e3dpc("predict", "tiles", "--model", model, "--out", "out", "--json", expect=2).json
    assert [output["neighbours"] for output in result["outputs"]] == [2, 2, 2]
    assert ["0.laz" in error for error in result["errors"]] == [True]


def test_a_click_on_a_tile_holds_with_and_without_its_neighbours(model):
    write_tiles("tiles")
    row = np.flatnonzero((QUARTERS == 1) & (DEMO_IDS["wall"] == IDS))[50]
    place = ",".join(map(str, XYZ[row] + PLACE))
    Path("clicks.csv").write_text(f"file,x,y,z,class\ntiles/1.laz,{place},door\n")
    command = ["teach", "--model", model, "--points", "clicks.csv", "--out", "m.e3dpc", "--json"]
    assert e3dpc(*command).json["clicks"] == 1
    for inputs, out in (("tiles", "all"), ("tiles/1.laz", "one")):
        e3dpc("predict", inputs, "--model", "m.e3dpc", "--out", out)
        assert field(out, tiles=[1])[row] == DEMO_IDS["door"]


def square(name, x, y=0, place=PLACE, crs=LAMBERT, day=None):
    las = laspy.read(
        write_las(Path(name), np.array([[x, y, 0], [x + 50, y + 50, 9]]) + place, 6, crs)
    )
    if day:
        las.header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
        las.gps_time = [3e8 + 86400 * day] * 2
    las.write(name)
    return Path(name)


LOCAL = {"place": np.zeros(3), "crs": None}
EQUATOR = {"place": PLACE * [1, 0, 1], "crs": None}


@pytest.mark.parametrize(
    ("files", "joined"),
    [
        ({"a.laz": (0, {}), "b.las": (50, {}), "far.laz": (200, {})}, ["a.laz b.las"]),
        ({"a.laz": (0, {"crs": None}), "b.laz": (51, {"crs": None})}, ["a.laz b.laz"]),
        ({"a.laz": (0, LOCAL), "b.laz": (50, LOCAL)}, []),
        ({"a.laz": (0, EQUATOR), "b.laz": (50, EQUATOR)}, ["a.laz b.laz"]),
        ({"a.laz": (0, {}), "b.laz": (50, {"crs": CRS.from_epsg(32631)})}, []),
        ({"a.laz": (0, {}), "again.laz": (3, {})}, []),
        ({"a.laz": (0, {"day": 1}), "b.laz": (40, {"day": 2})}, ["a.laz b.laz"]),
        (
            {f"{n}{day}.laz": (50 * n, {"day": day}) for n in (0, 1) for day in (1, 400)},
            ["01.laz 11.laz", "0400.laz 1400.laz"],
        ),
        (
            {f"{year}/{n}.laz": (50 * n, {}) for n in (0, 1) for year in "xy"},
            ["x/0.laz x/1.laz", "y/0.laz y/1.laz"],
        ),
    ],
)
def test_which_files_are_one_survey(files, joined):
    paths = [square(name, x, **more) for name, (x, more) in files.items()]
    surveys = find_surveys(paths, ReadOptions())
    assert sorted(path for survey in surveys for path in survey.paths) == sorted(paths)
    assert [" ".join(map(str, s.paths)) for s in surveys if len(s.paths) > 1] == joined


def test_places_are_in_the_files_unit_and_sizes_in_metres(model, whole):
    foot = 1200 / 3937
    write("feet.laz", crs=CRS.from_epsg(2263), metres=foot)
    e3dpc("predict", "feet.laz", "--model", model, "--out", "out", "--objects", "found.gpkg")
    (table, shapes), expected = objects("found.gpkg"), objects(whole[1])[0]
    own, other = table["points"].argmax(), expected["points"].argmax()
    assert table["length"][own] == pytest.approx(expected["length"][other], rel=0.2)
    assert shapes[own].area * foot**2 == pytest.approx(table["area"][own], abs=0.01)
    assert shapes[own].distance(shapely.Point(table["x"][own], table["y"][own])) < 3
    assert table["x"][own] * foot == pytest.approx(expected["x"][other], abs=0.5)


def test_the_table_of_objects_loses_nobody_a_file(model):
    write_room(Path("scans/=room.ply"), XYZ, COLOR)
    command = ["predict", "scans", "--model", model, "--out", "out", "--object-classes", "table"]
    for _ in range(2):  # Its own table is replaced, and is not taken for a scan.
        e3dpc(*command, "--objects", "scans/found.csv")
    with Path("scans/found.csv").open() as file:
        assert {(row["class"], row["file"]) for row in csv.DictReader(file)} == {
            ("table", "'=room.ply")
        }
    shutil.move("scans/found.csv", "mine.csv")
    assert "--force" in refused(*command, "--objects", "mine.csv")
    assert ".gpkg or .csv" in refused(*command, "--objects", "found.shp")
    assert "goes with --objects" in refused(*command)
    write("scans/mapped.laz")
    assert "coordinate systems" in refused(*command, "--objects", "found.gpkg")


def test_a_class_whose_id_is_that_of_las_noise_keeps_its_objects(model, whole):
    flags = ["--out", "out", "--classification", "--objects", "o.csv", "--json"]
    assert e3dpc("predict", write("a.laz"), "--model", model, *flags).json["objects"] == whole[2]
    after = laspy.read("out/a.laz")
    assert after.object[after.classification == 7].any()


def test_no_object_gives_an_empty_layer(model):
    write("a.laz", DEMO_IDS["floor"] == IDS)
    command = ["predict", "a.laz", "--model", model, "--out", "out", "--units", "m", "--up", "z"]
    e3dpc(*command)
    found = set(laspy.read("out/a.laz").label)
    absent = next(name for name, id_ in DEMO_IDS.items() if id_ not in found)
    e3dpc(*command, "--object-classes", absent, "--objects", "o.gpkg", "--force")
    assert len(objects("o.gpkg")[1]) == laspy.read("out/a.laz").object.max() == 0


def test_a_tile_with_a_stray_point_and_colour_of_another_depth_changes_nothing(model, whole):
    path = write_tiles("tiles")[3]
    las = laspy.read(path)
    las.red, las.green, las.blue = las.red // 257, las.green // 257, las.blue // 257
    las.points = las.points[np.append(np.arange(len(las)), 0)]
    las.X[-1], las.Y[-1], las.classification[-1] = las.X[0] - 900_000, las.Y[0] - 900_000, 7
    las.write(path)
    command = ["predict", "tiles", "--model", model, "--out", "out", "--objects", "o.csv", "--json"]
    assert e3dpc(*command).json["objects"] == whole[2]
    assert np.array_equal(laspy.read("out/3.laz").label[:-1], whole[0].label[QUARTERS == 3])
