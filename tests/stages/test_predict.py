import shutil
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from plyfile import PlyData, PlyElement

from tests.helpers import e3dpc, read_ply, refused, room, write_las, write_room

OFFSET = np.array([770_000, 6_277_000, 300])


@pytest.fixture(scope="module")
def scan():
    xyz, color, ids = room(99, density=200)
    return xyz.round(3), color.astype("u1"), ids


@pytest.fixture(scope="module")
def sparse(scan):
    """A quarter of the scan, for the tests that need no good labels."""
    return tuple(values[::4] for values in scan)


@pytest.fixture
def label(model):
    def run(*paths_and_flags, expect=0):
        return e3dpc("predict", *paths_and_flags, "--model", model, "--out", "out", expect=expect)

    return run


def las_colors(color):
    return dict(zip(("red", "green", "blue"), color.T.astype("u2") * 257, strict=True))


def test_labels_survive_moving_shuffling_tiling_and_other_formats(scan, label):
    xyz, color, _ = scan
    order = np.random.default_rng(0).permutation(len(xyz))
    write_room(Path("in/plain.ply"), xyz, color)
    write_room(Path("in/moved.ply"), xyz + OFFSET, color)
    write_room(Path("in/shuffled.ply"), xyz[order], color[order])
    write_las(Path("in/las.LAZ"), xyz + OFFSET, **las_colors(color))
    np.save("in/array.npy", np.column_stack([xyz, color]))
    np.savetxt("in/text.xyz", np.column_stack([xyz, color]), fmt="%.3f")
    label("in")
    label(write_room(Path("tiled.ply"), xyz, color), "--tile-voxels", 3000)
    label(write_room(Path("millimetres.ply"), xyz * 1000, color), "--units", "mm")

    expected = read_ply("out/plain.ply")["label"]
    assert len(set(expected)) > 5
    for name in ("moved", "array", "text", "tiled", "millimetres"):
        assert (read_ply(f"out/{name}.ply")["label"] == expected).mean() > 0.99, name
    assert (read_ply("out/shuffled.ply")["label"] == expected[order]).mean() > 0.99
    assert (laspy.read("out/las.LAZ").label == expected).mean() > 0.99


def test_a_slope_or_a_crs_in_feet_costs_little(scan, label):
    xyz, color, ids = scan
    write_room(Path("in/plain.ply"), xyz, color)
    write_room(Path("in/slope.ply"), xyz + np.outer(xyz[:, 0], [0, 0, 0.15]), color)
    write_las(Path("in/feet.las"), xyz / 0.3048, crs=pyproj.CRS(2992), **las_colors(color))
    label("in")
    plain = (read_ply("out/plain.ply")["label"] == ids).mean()
    assert (read_ply("out/slope.ply")["label"] == ids).mean() > plain - 0.05
    assert (laspy.read("out/feet.las").label == ids).mean() > plain - 0.05


def test_a_cloud_of_several_chunks_gets_the_same_labels(sparse, label, monkeypatch):
    xyz, color, _ = sparse
    label(write_las(Path("whole.laz"), xyz, **las_colors(color)))
    for module in ("clouds.las", "clouds.spool", "geometry.tiles", "outputs.labelling"):
        monkeypatch.setattr(f"stages.{module}.CHUNK", 750)
    label(shutil.copy("whole.laz", "chunked.laz"))
    assert laspy.read("out/whole.laz").points == laspy.read("out/chunked.laz").points


def test_las_keeps_its_header_crs_and_fields(sparse, label):
    xyz, color, _ = sparse
    mine = np.arange(len(xyz), dtype="u4")
    fields = las_colors(color) | {"label": mine, "gps_time": mine / 7, "intensity": mine % 999}
    label(write_las(Path("a.las"), xyz + OFFSET, crs=pyproj.CRS(2154), **fields))
    before, after = laspy.read("a.las"), laspy.read("out/a.las")
    for name in before.point_format.standard_dimension_names:
        assert np.array_equal(before[name], after[name]), name
    assert np.array_equal(after.label_input, mine)
    assert (after.header.version, after.point_format.id) == ("1.4", 3)
    assert after.header.parse_crs().to_epsg() == 2154
    assert np.array_equal(after.header.offsets, before.header.offsets)
    assert b'class 9 "sofa"' in after.vlrs.get_by_id("e3dpc")[0].record_data
    assert ((after.confidence > 0) & (after.confidence <= 1)).all()


def test_one_class_is_added_to_a_classified_tile(sparse, model):
    xyz, _, ids = sparse
    fields = {"classification": np.full(len(xyz), 2), "scan_angle_rank": np.full(len(xyz), -12)}
    write_las(Path("a.las"), xyz, 1, pyproj.CRS(2154), **fields)
    Path("c.csv").write_text("file,x,y,z,class\na.las,{},{},{},settee\n".format(*xyz[ids == 9][0]))
    e3dpc("teach", "--model", model, "--points", "c.csv", "--out", "m.e3dpc")
    flags = ["--only-classes", "Settee", "--color"]
    result = e3dpc("predict", "a.las", "--model", "m.e3dpc", "--out", "out", *flags)

    after = laspy.read("out/a.las")
    assert "has no colour" in result.err
    assert after.point_format.id == 7
    assert after.header.parse_crs().to_epsg() == 2154
    assert (after.label == 64).any()
    assert np.array_equal(after.classification, np.where(after.label == 64, 64, 2))
    assert set(after.classification_input) == {2}
    assert set(after.scan_angle) == {-2000}
    assert len(set(zip(after.label, after.red, after.green, strict=True))) == len(set(after.label))


@pytest.mark.parametrize("flags", [["--classification"], ["--only-classes", "floor,wall"]])
def test_withheld_and_noise_points_keep_their_class(scan, label, flags):
    xyz = scan[0][::8]
    classes = np.resize([0, 7, 18, 20], len(xyz))
    withheld = (classes == 20).astype("u1")
    path = write_las(Path("a.las"), xyz, 6, classification=classes, withheld=withheld)
    label(path, *flags, "--units", "m", "--up", "+z")
    after = laspy.read("out/a.las")
    assert np.array_equal(after.label == -1, classes != 0)
    assert np.array_equal(after.classification[classes != 0], classes[classes != 0])
    assert np.array_equal(after.withheld, withheld)
    assert after.classification[classes == 0].any()


def test_outputs_stay_in_the_frame_of_their_input(scan, label):
    xyz = scan[0][::8, [0, 2, 1]] * [1000, 1000, -1000]
    np.save("a.npy", xyz)
    for flags in ([], ["--laz"]):
        label("a.npy", "--units", "mm", "--up", "+y", *flags)
    assert np.array_equal(np.column_stack([read_ply("out/a.ply")[axis] for axis in "xyz"]), xyz)
    assert np.allclose(laspy.read("out/a.laz").xyz, xyz, rtol=0, atol=1e-4)


def test_a_mesh_keeps_its_faces_and_comments(sparse, label):
    xyz, color, _ = sparse
    vertices = read_ply(write_room(Path("v.ply"), xyz, color, label=np.ones(len(xyz), "f4")))
    faces = np.array([([0, 1, 2],), ([2, 3, 4, 5],)], [("vertex_indices", "O")])
    elements = [PlyElement.describe(vertices, "vertex"), PlyElement.describe(faces, "face")]
    PlyData(elements, byte_order=">", comments=["mine"]).write("mesh.ply")
    label("mesh.ply", "--color")
    after = PlyData.read("out/mesh.ply")
    assert after["face"][1][0].tolist() == [2, 3, 4, 5]
    assert {"mine", 'e3dpc class 10 "window"'} <= set(after.comments)
    assert np.array_equal(after["vertex"]["red_input"], vertices["red"])
    assert set(after["vertex"]["label_input"]) == {1}


def test_odd_clouds_come_back_whole(sparse, label):
    xyz, color = sparse[0].copy(), sparse[1]
    xyz[::50], xyz[1] = np.nan, [3e6, -4e6, 9]
    write_room(Path("in/holes.ply"), xyz, color)
    write_room(Path("in/one.ply"), xyz[2:3], color[2:3])
    write_room(Path("in/copies.ply"), np.tile(xyz[2], (500, 1)), color[:500])
    write_room(Path("in/nothing.ply"), xyz[::50], color[::50])
    label("in", "--view")
    assert np.array_equal(read_ply("out/holes.ply")["label"] == -1, np.isnan(xyz[:, 0]))
    assert read_ply("out/one.ply")["label"] > 0
    assert len(set(read_ply("out/copies.ply")["label"])) == 1
    assert set(read_ply("out/nothing.ply")["label"]) == {-1}


def test_low_confidence_is_left_unlabelled(sparse, label):
    label(write_room(Path("a.ply"), *sparse[:2]), "--min-confidence", 0.8)
    points = read_ply("out/a.ply")
    assert 0 < (points["label"] == -1).mean() < 1
    assert np.array_equal(points["label"] == -1, points["confidence"] < 0.8)


def test_other_formats_become_ply_or_laz_with_every_field(label):
    Path("a.csv").write_text(
        "X;Y;Z;Intensity;Höhe über Grund;note\n1;2;3;7;0,5;oak\n4;5;nan;8;1,5;elm\n"
    )
    np.ones((3, 4), "f4").tofile("000001.bin")
    label("a.csv", "000001.bin")
    label("a.csv", "--laz")
    ply, las = PlyData.read("out/a.ply"), laspy.read("out/a.laz")
    assert ply["vertex"]["H_he_ber_Grund"].tolist() == las["H_he_ber_Grund"].tolist() == [0.5, 1.5]
    assert f'e3dpc value note {ply["vertex"]["note"][0]} "oak"' in ply.comments
    assert (las.intensity.tolist(), list(las.withheld), las.xyz[0].tolist()) == (
        [7, 8],
        [0, 1],
        [1, 2, 3],
    )
    assert np.array_equal(
        np.fromfile("out/000001.label", "u4"), read_ply("out/000001.ply")["label"]
    )


def test_nothing_is_overwritten(scan, label, model):
    few = scan[0][:50], scan[1][:50]
    for name in ("in/north/a.ply", "in/south/a.ply", "in/b.ply", "elsewhere/b.ply"):
        write_room(Path(name), *few)
    np.save("in/b.npy", few[0])
    label("in")
    label("in")  # The same job again is no clash.
    written = {path.relative_to("out").as_posix() for path in Path("out").rglob("*.ply")}
    assert written == {"north/a.ply", "south/a.ply", "b.ply", "b.npy.ply"}
    assert "--force" in label("elsewhere/b.ply", expect=2).err

    before = Path("in/b.ply").read_bytes()
    assert "is an input" in refused(
        "predict", "in/b.ply", "--model", model, "--out", "in", "--force"
    )
    assert Path("in/b.ply").read_bytes() == before


def test_bad_files_cost_the_others_nothing(sparse, label):
    xyz, color, _ = sparse
    good = write_room(Path("in/good.ply"), xyz, color)
    Path("in/cut.ply").write_bytes(good.read_bytes()[:-100])
    write_room(Path("in/millimetres.ply"), xyz * 1000, color)
    write_room(Path("in/degrees.ply"), xyz / [1e5, 1e5, 1] + [2.3, 48.8, 0], color)
    result = label("in", "absent.laz", "--json", expect=2)
    assert [Path(entry["output"]).name for entry in result.json["outputs"]] == ["good.ply"]
    for cause in ("cut.ply", "--units", "in degrees", "absent.laz"):
        assert sum(cause in error for error in result.json["errors"]) == 1
    assert [path.name for path in Path("out").iterdir()] == ["good.ply"]


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:-9], lambda b: b[:-900_000] + b"x" * 9 + b[-899_991:], lambda b: b"hello"],
)
def test_a_damaged_model_is_refused(model, damage):
    Path("bad.e3dpc").write_bytes(damage(model.read_bytes()))
    assert "bad.e3dpc cannot be read" in refused(
        "predict", "a.ply", "--model", "bad.e3dpc", "--out", "o"
    )


def test_export_replaces_no_other_file(trained):
    Path("scan.laz").write_text("precious")
    assert "not a model" in refused("export", "--workdir", trained, "--out", "scan.laz")


def test_wide_integers_and_8_bit_colour_survive_conversion(label):
    time = 1_700_000_000_123_456_789
    Path("a.csv").write_text(f"x,y,z,r,g,b,time\n1,2,3,255,0,1,{time}\n")
    label("a.csv", "--laz")
    las = laspy.read("out/a.laz")
    assert (int(las.time_high[0]) << 32) + int(las.time_low[0]) == time
    assert (las.red[0], las.blue[0]) == (65535, 257)


def test_threads_give_the_same_labels(sparse, label, monkeypatch):
    label(write_room(Path("alone.ply"), *sparse[:2]))
    monkeypatch.setattr("stages.runtime.threads.granted_cpus", lambda: 3)
    monkeypatch.setattr("stages.geometry.grid.THREADED_POINTS", 10)
    label(shutil.copy("alone.ply", "threaded.ply"))
    assert np.array_equal(read_ply("out/alone.ply"), read_ply("out/threaded.ply"))
