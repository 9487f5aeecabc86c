import struct
import tracemalloc
from pathlib import Path

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS

from stages.clouds.formats import open_cloud
from stages.clouds.las_records import EXTRA_BYTES, first_data, read_records
from stages.runtime.errors import InputError
from tests.stages.outputs.made_up import (
    COUNT,
    GROUND,
    HEDGE,
    descriptor,
    extra_bytes,
    geo_keys,
    label_ids,
    labelled,
    las_file,
    wkt_record,
)

FORMATS = [("1.1", 0), ("1.1", 1), ("1.2", 2), ("1.2", 3), ("1.3", 4), ("1.3", 5)]
FORMATS += [("1.4", number) for number in range(11)]
SYSTEMS = [
    (None, []),
    ("EPSG:2154", geo_keys({1024: 1, 3072: 2154})),
    ("EPSG:2263+6360", geo_keys({1024: 1, 3072: 2263, 4096: 6360})),
    ("EPSG:25832+7837", [wkt_record(CRS("EPSG:25832+7837").to_wkt("WKT1_GDAL"))]),
]
EXTRAS = st.dictionaries(
    st.sampled_from(["label", "echo width", "nor:normalX", "nir_2", "x" * 32, "Höhe"]),
    st.tuples(st.integers(1, 30), st.sampled_from([0, 0b1, 0b111, 0b1000, 0b11111])),
    max_size=4,
)
PACKETS = struct.pack("<2x16sHQ32s", b"LASF_Spec", 65535, 256, b"") + bytes(range(256))


def size_of(data_type):
    return (1, 1, 2, 2, 4, 4, 8, 8, 4, 8)[(data_type - 1) % 10] * ((data_type + 9) // 10)


@settings(max_examples=40)
@given(
    st.sampled_from(FORMATS),
    st.sampled_from(SYSTEMS),
    EXTRAS,
    st.sampled_from([".las", ".laz"]),
    st.booleans(),
    st.sampled_from([(), GROUND, HEDGE]),
)
def test_points_fields_and_crs_survive(layout, system, extras, suffix, color, classified):
    (version, number), (crs, vlrs) = layout, system
    described = [
        descriptor(name.encode(), data_type, options, 3, 5, 0.5, 100)
        for name, (data_type, options) in extras.items()
    ]
    size = sum(size_of(data_type) for data_type, _ in extras.values())
    vlrs = [*vlrs, extra_bytes(*described)] if extras else vlrs
    source = las_file(f"a{suffix}", number, version, vlrs, extra=size)
    target = labelled(source, f"b{suffix}", color=color, classified=classified)
    before, after = laspy.read(source), laspy.read(target)

    is_raised = number < 6 <= after.point_format.id
    assert is_raised == (number < 6 and classified == HEDGE)
    for name in before.point_format.dimension_names:
        if name == "scan_angle_rank" and is_raised:
            assert np.array_equal((after.scan_angle * 0.006).round(), before[name])
        else:
            moved = f"{name}_input" in after.point_format.dimension_names
            assert np.array_equal(after[name + "_input" * moved], before[name]), name
    assert np.array_equal(after.xyz, before.xyz)
    assert np.array_equal(after.label, label_ids())

    header = after.header
    assert np.array_equal([header.mins, header.maxs], [after.xyz.min(0), after.xyz.max(0)])
    returns = np.bincount(before.return_number, minlength=16)[1:].tolist()
    assert header.number_of_points_by_return.tolist() == returns
    legacy = list(struct.unpack_from("<6I", target.read_bytes(), 107))
    assert legacy == ([COUNT, *returns[:5]] if header.point_format.id < 6 else [0] * 6)
    has_wkt = bool(header.vlrs.get("WktCoordinateSystemVlr"))
    assert header.global_encoding.wkt == (has_wkt or header.point_format.id >= 6)
    if crs and header.global_encoding.wkt:
        assert header.parse_crs().name == CRS(crs).name
    assert open_cloud(target).stated_metres == open_cloud(source).stated_metres


def test_class_12_becomes_the_overlap_flag_only_when_the_format_is_raised():
    before = laspy.read(las_file())
    after = laspy.read(labelled("a.las", "b.las", classified=HEDGE))
    was_overlap = before.classification == 12
    assert np.array_equal(after.overlap, was_overlap)
    others = np.where(was_overlap, 1, before.classification)
    assert np.array_equal(after.classification, np.where(label_ids() == 64, 64, others))
    assert 12 in laspy.read(labelled("a.las", "c.las", classified=GROUND)).classification


@pytest.mark.parametrize("overwritten", [(0, 1), (12,)])
def test_the_classes_to_write_over_are_the_inputs_when_the_format_is_raised(overwritten):
    before = laspy.read(las_file())
    before.classification = classes = np.resize([1, 12], COUNT)
    before.write("a.las")
    after = laspy.read(labelled("a.las", "b.las", classified=HEDGE, overwritten=overwritten))
    is_written = (label_ids() == 64) & np.isin(classes, overwritten)
    assert np.array_equal(after.classification, np.where(is_written, 64, 1))
    assert np.array_equal(after.overlap, classes == 12)
    assert np.array_equal(after.classification_input, classes)


def test_descriptors_of_several_records_are_kept_without_stale_limits():
    tree = {"name": b"tree", "data_type": 6, "no_data": -9999, "about": b"N\xfamero"}
    height = {"name": b"height", "data_type": 3, "scale": 0.01, "offset": 7}
    first = extra_bytes(descriptor(**tree, options=0b111, limit=1))
    second = extra_bytes(descriptor(**height, options=0b11110), descriptor(b"group", 1))
    source = las_file("a.las", 6, "1.4", [first], [second], extra=7)
    stored = np.frombuffer(
        source.read_bytes(),
        "V30,<i4,<u2,u1",
        COUNT,
        struct.unpack("<I", source.read_bytes()[96:100])[0],
    )
    for path in (source, labelled(source, "b.laz")):
        fields = open_cloud(path).fields()
        assert np.array_equal(fields["tree"], stored["f1"])
        assert np.array_equal(fields["height"], stored["f2"] * 0.01 + 7)
        assert fields["group"].dtype == np.uint8

    records = read_records(Path("b.laz"))
    assert sum(record.kind == EXTRA_BYTES for record in records) == 1
    data = first_data(records, EXTRA_BYTES)
    assert data[:384] == descriptor(**tree, options=0b1) + descriptor(**height, options=0b11000)
    assert list(data[384 + 3 :: 192]) == [0] * 4  # No limits for `group` and the added fields.


@pytest.mark.parametrize(
    ("vlrs", "names"),
    [
        ([], ["ExtraBytes", "ExtraBytes_2"]),
        ([extra_bytes(descriptor(b"a", 10))] * 2, ["a"]),
        ([extra_bytes(descriptor(b"a", 9))] * 2, ["a", "a_2"]),
        ([extra_bytes(descriptor(b"a", 30))], ["ExtraBytes", "ExtraBytes_2"]),
        ([extra_bytes(descriptor(b"intensity", 10))], ["intensity_input"]),
        ([extra_bytes(descriptor(b"overlap", 10))], ["overlap_input"]),
    ],
)
def test_undescribed_repeated_and_clashing_extra_bytes_keep_their_values(vlrs, names):
    tail = np.frombuffer(las_file(vlrs=vlrs, extra=8).read_bytes()[-36 * COUNT :], "V28,V8")["f1"]
    after = laspy.read(labelled("a.las", "b.las", classified=HEDGE))
    assert list(after.point_format.extra_dimension_names)[:-4] == names
    assert np.array_equal(after.points.array.view("V30,V8,V14")["f1"], tail)


def test_labelling_again_and_again_keeps_every_field_and_one_class_table():
    path = las_file()
    for turn in range(6):
        path = labelled(path, f"{turn}.las", classified=GROUND)
    after = laspy.read(path)
    assert len(set(after.point_format.extra_dimension_names)) == 6 * 4
    assert path.read_bytes().count(b'"hedge"') == path.read_bytes().count(b"e3dpc source") == 1


def test_records_are_copied_byte_for_byte():
    lookup = laspy.VLR("LASF_Spec", 0, "", struct.pack("<B15s", 3, b"low-veg (<1 m)"))
    late = laspy.VLR("mine", 1, "?" * 31, b"payload")
    data = las_file("a.las", 6, "1.4", [lookup], [late]).read_bytes()
    Path("a.las").write_bytes(data.replace(b"?" * 31 + b"\0", b"\xe9" * 32))
    written = labelled("a.las", "b.laz").read_bytes()
    assert lookup.record_data in written
    assert written.endswith(b"\xe9" * 32 + b"payload")


def with_packets(place):
    """Write a file whose waveform packets are in one of the places that LAS has for them."""
    version, encoding = "1.3" if place == "end" else "1.4", 4 if place == "wdp" else 2
    evlrs = [laspy.VLR("mine", 1, "", b"x"), laspy.VLR("LASF_Spec", 65535, "", PACKETS[60:])]
    path = las_file("a.las", 4, version, evlrs=evlrs * (place == "evlr"), encoding=encoding)
    if place == "wdp":
        Path("a.wdp").write_bytes(PACKETS)
    else:
        data = bytearray(path.read_bytes() + PACKETS * (place == "end"))
        struct.pack_into("<Q", data, 227, len(data) - len(PACKETS))
        path.write_bytes(data)
    return path


@pytest.mark.parametrize("place", ["end", "evlr", "wdp"])
@pytest.mark.parametrize(("name", "classified"), [("b.las", ()), ("b.laz", HEDGE)])
def test_waveform_packets_are_kept(place, name, classified):
    target = labelled(with_packets(place), name, classified=classified)
    after = laspy.read(target)
    assert target.read_bytes()[after.header.start_of_waveform_data_packet_record :] == PACKETS
    assert after.header.global_encoding.value & 0b110 == 0b010
    assert np.array_equal(after.wavepacket_offset, laspy.read("a.las").wavepacket_offset)


def test_waveform_packets_are_streamed(monkeypatch):
    monkeypatch.setattr("stages.clouds.las_records.BLOCK_BYTES", 2**16)
    las_file("a.las", 9, "1.4", evlrs=[laspy.VLR("LASF_Spec", 65535, "", bytes(2**23))])
    tracemalloc.start()
    size = labelled("a.las", "b.las").stat().st_size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21 < 2**23 < size


def test_cut_waveforms_are_refused_and_absent_ones_are_not_claimed(caplog):
    data = with_packets("end").read_bytes()
    Path("cut.las").write_bytes(data[:-9])
    with pytest.raises(InputError, match="waveform packets"):
        labelled("cut.las", "b.las")
    Path("stripped.las").write_bytes(data[: -len(PACKETS)])
    header = laspy.read(labelled("stripped.las", "b.las")).header
    assert (header.start_of_waveform_data_packet_record, header.global_encoding.value) == (0, 0)
    assert "waveform packets" in caplog.text


def test_waveforms_of_several_channels_are_refused_as_laz_and_kept_as_las():
    before = laspy.read(las_file("a.las", 9, "1.4"))
    before.scanner_channel = np.arange(COUNT) % 2
    before.write("a.las")
    with pytest.raises(InputError, match="several scanner channels"):
        labelled("a.las", "b.laz")
    after = laspy.read(labelled("a.las", "b.las"))
    assert np.array_equal(after.wavepacket_size, before.wavepacket_size)
