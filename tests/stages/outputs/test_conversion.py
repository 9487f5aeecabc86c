import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pytest
from plyfile import PlyData

from stages.clouds.formats import open_cloud
from stages.clouds.source import CloudFile
from stages.outputs.colors import class_colors
from stages.outputs.paths import require_replaceable, seal, source_mark
from stages.outputs.writable import require_creatable, require_writable
from stages.runtime.errors import InputError
from tests.stages.outputs.made_up import CARD, COUNT, GROUND, label_ids, labelled, table

RAMP = np.arange(256)


def test_ply_has_the_names_and_the_order_that_cloudcompare_looks_for():
    wide = np.full(COUNT, 40_000, "u2")
    fields = {"index": wide, "measured": wide, "Easting": wide, "Y": wide, "z": wide}
    fields |= {"red": wide, "green": wide, "blue": wide, "scalar_label": wide}
    source = CloudFile.of_fields(Path("a.csv"), fields)
    ply = PlyData.read(labelled(source, "a.ply", color=True))
    points = ply["vertex"].data
    assert points.dtype.names[:6] == ("x", "y", "z", "red", "green", "blue")
    assert points.dtype["red"] == np.uint8
    assert np.array_equal(
        points["red"], class_colors(CARD.names, CARD.seen_count)[np.arange(COUNT) % 3 - 1, 0]
    )
    assert points["scalar_label"].tolist() == points["label"].tolist() == label_ids().tolist()
    assert set(points["red_input"]) == set(points["scalar_label_input"]) == {40_000}
    assert 'e3dpc field x "Easting"' in ply.comments


@pytest.mark.parametrize(
    ("own", "color", "shown"),
    [
        ("time", False, "scalar_label"),
        ("time", True, None),
        ("Intensity", False, "scalar_label"),
        ("Intensity", True, "scalar_label"),
    ],
)
def test_the_first_scalar_field_is_the_label_unless_it_would_hide_class_colours(own, color, shown):
    ply = PlyData.read(labelled(table(**{own: np.ones(COUNT)}), "a.ply", color=color))
    names = ply["vertex"].data.dtype.names
    assert next((n for n in names if n.startswith(("scalar", "Intensity"))), None) == shown
    assert {own, "label"} <= set(names)


def test_names_with_a_colon_can_be_written():
    source = table(**{"nor:normalX": np.ones(COUNT), "nor_normalX": np.zeros(COUNT)})
    ply, las = PlyData.read(labelled(source, "a.ply")), laspy.read(labelled(source, "a.las"))
    for points in (ply["vertex"], las):
        assert (set(points["nor_normalX_2"]), set(points["nor_normalX"])) == ({1}, {0})
    assert 'e3dpc field nor_normalX_2 "nor:normalX"' in ply.comments

    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "a:b"))
    face = "element face 1\nproperty list uchar short c:d\n"
    Path("b.ply").write_text(
        f"ply\nformat ascii 1.0\nelement vertex 1\n{properties}{face}end_header\n1 2 3 4\n1 5\n"
    )
    ply = PlyData.read(labelled("b.ply", "c.ply"))
    assert (ply["vertex"]["a_b"].tolist(), ply["face"]["c_d"][0].tolist()) == ([4], [5])


@pytest.mark.parametrize(
    ("given", "name"), [("a-b", "a_b"), ("a[0]", "a_0_"), ("2nd", "field_2nd"), ("Öl", "field_l")]
)
def test_names_become_such_as_pdal_accepts(given, name):
    ply = PlyData.read(labelled(table(**{given: np.ones(COUNT)}), "a.ply"))
    assert set(ply["vertex"][name]) == {1}
    assert f"e3dpc field {name} {json.dumps(given)}" in ply.comments


@pytest.mark.parametrize("color", [False, True])
@pytest.mark.parametrize("suffixes", [(".ply", ".ply"), (".ply", ".laz"), (".laz", ".laz")])
def test_objects_make_way_with_their_labels_and_a_users_own_stay(suffixes, color):
    def twice(source, objects=None):
        once = labelled(source, f"a{suffixes[0]}", objects, color=color)
        return open_cloud(labelled(once, f"b{suffixes[1]}")).fields()

    numbers = np.arange(COUNT, dtype="i4")
    fields = twice(table(), numbers)
    assert not {"object", "scalar_object"} & fields.keys()
    assert ("scalar_label" in fields) == (suffixes[1] == ".ply")
    assert np.array_equal(fields["object_input"], numbers)
    assert np.array_equal(fields["label_input"], label_ids())
    assert np.array_equal(twice(table(object=numbers))["object"], numbers)


def text_values(path, name):
    """Return a text column from its numbers and the notes, wherever in the file those are."""
    if path.suffix == ".ply":
        ply = PlyData.read(path)
        codes, lines = ply["vertex"][name], ply.comments
        lines += "".join(e.data.tobytes().decode() for e in ply.elements[1:]).splitlines()
    else:
        las = laspy.read(path)
        records = [r for r in las.vlrs + las.evlrs if r.user_id == "e3dpc"]
        codes, lines = las[name], [n for r in records for n in r.record_data.decode().split("\n")]
    notes = [line.split(" ", 4) for line in lines if line.startswith(f"e3dpc value {name} ")]
    texts = {int(code): json.loads(text) for *_, code, text in notes}
    return [texts[code] for code in codes]


@pytest.mark.parametrize("suffix", [".ply", ".laz"])
@pytest.mark.parametrize(
    "texts",
    [["oak", "Ölbaum"], ["a"] * 2000 + ["b" * 50_000], [f"{n:0400}" for n in range(6000)]],
    ids=["few", "long", "many"],
)
def test_text_is_kept_in_little_memory_and_a_small_header(suffix, texts):
    source = table(len(texts), label=np.array(texts, object))
    tracemalloc.start()
    target = labelled(source, f"a{suffix}")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25
    seal(target)
    require_replaceable(target, source_mark(source.path), set(), force=False)
    data = target.read_bytes()
    start = data.find(b"end_header") if suffix == ".ply" else int.from_bytes(data[96:100], "little")
    assert start < 2000
    assert text_values(target, "label_input") == texts
    assert text_values(labelled(target, f"again{suffix}"), "label_input") == texts


def test_the_widest_integers_are_kept():
    values = np.array([2**64 - 1, 2**64 - 2], "u8")
    las = laspy.read(labelled(table(2, id=values, id_low=np.zeros(2)), "a.las"))
    parts = zip(las.id_high.tolist(), las.id_low_2.tolist(), strict=True)
    assert [(int(high) << 32) + low for high, low in parts] == values.tolist()


@pytest.mark.parametrize(
    ("values", "odd", "limits"),
    [
        (RAMP / 255, 1.01, None),
        (RAMP, 256, None),
        (RAMP, 65535, None),
        (RAMP / 255 * 4095, np.nan, None),
        (RAMP / 255 * 90 + 10, 100, (10, 100)),
    ],
)
def test_colour_is_scaled_to_16_bits_whatever_one_point_has(values, odd, limits):
    color = np.r_[values, odd]
    source = replace(table(257, red=color, green=color, blue=color), color_limits=limits)
    assert np.array_equal(laspy.read(labelled(source, "a.laz")).green[:-1], RAMP * 257)


def test_converted_points_have_valid_returns_and_angles():
    bare = laspy.read(labelled(table(), "a.laz"))
    assert set(bare.return_number) == set(bare.number_of_returns) == {1}
    assert bare.header.number_of_points_by_return[0] == COUNT
    assert bare.header.global_encoding.wkt

    fields = {"ReturnNumber": [0, 2, 3], "NumberOfReturns": [1, 2, 3], "ScanAngleRank": [-12, 0, 3]}
    fields |= {"GpsTime": [0.5, 1, 2], "classification": ["oak", "elm", "oak"]}
    source = table(3, **{name: np.array(values) for name, values in fields.items()})
    las = laspy.read(labelled(source, "b.laz", classified=GROUND))
    assert list(las.return_number) == list(las.number_of_returns) == [1, 2, 3]
    assert las.ReturnNumber_input.tolist() == [0, 2, 3]
    assert (las.scan_angle.tolist(), las.gps_time.tolist()) == ([-2000, 0, 500], [0.5, 1, 2])
    assert las.classification.tolist() == [0, 2, 0]
    assert text_values(Path("b.laz"), "classification_input_input") == fields["classification"]


def test_a_wide_axis_costs_the_others_no_precision():
    source = table(y=np.r_[0, np.full(COUNT - 1, 5.5e6)])
    las = laspy.read(labelled(source, "a.laz"))
    assert np.allclose(las.z, source.fields()["z"], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"x": np.r_[1e30, np.zeros(COUNT - 1)]}, "far points"),
        ({"features": np.zeros((COUNT, 400))}, "400 extra fields"),
    ],
)
def test_what_las_cannot_hold_is_refused_beforehand(fields, cause):
    with pytest.raises(InputError, match=cause):
        require_writable(table(**fields), Path("a.laz"))
    assert len(PlyData.read(labelled(table(**fields), "a.ply"))["vertex"]) == COUNT


def test_the_most_fields_that_las_has_room_for_are_written():
    source = table(features=np.ones((COUNT, 334)), **dict.fromkeys("rgb", np.ones(COUNT)))
    las = laspy.read(labelled(source, "a.laz", color=True, classified=GROUND))
    assert (set(las.features_333), las.label.tolist()) == ({1}, label_ids().tolist())
    with pytest.raises(InputError, match="room for 333"):
        require_writable(source, Path("a.laz"), has_objects=True)


@pytest.mark.parametrize("name", ["folder.ply", "file/a.ply", "a" * 245 + ".ply"])
def test_a_target_that_cannot_be_created_is_refused_beforehand(name):
    Path("folder.ply").mkdir()
    Path("file").touch()
    with pytest.raises(OSError, match=r"directory|too long"):
        require_creatable(Path(name))


def test_classes_have_customary_distinct_and_lasting_colours():
    names = ["Roofs", "thing", "high_vegetation", "tree", "water", *map(str, range(40))]
    colors = class_colors(names, 3).astype(int)
    assert colors[[0, 2, 4]].argmax(axis=1).tolist() == [0, 1, 2]
    assert len(np.unique(colors, axis=0)) == len(names) + 1
    assert np.array_equal(class_colors(names[:4], 3)[:4], colors[:4])
