import pickle
from pathlib import Path

import numpy as np
import pytest

from stages.clouds.formats import open_cloud, read_cloud
from stages.clouds.read_options import ReadOptions
from stages.runtime.errors import InputError
from tests.helpers import room, write_room

XYZ, COLOR, IDS = room(0)
XYZ, COLOR = XYZ.astype(float).round(3), COLOR.astype(int)
RNG = np.random.default_rng(0)
NUMBERS = np.arange(len(XYZ))
INTENSITY = RNG.integers(0, 256, len(XYZ))
NORMALS = np.eye(3)[NUMBERS % 3] * 0.8 + np.eye(3)[(NUMBERS + 1) % 3] * 0.6


def write(name, *columns):
    rows = np.column_stack(columns)
    if name.endswith(".bin"):
        rows.astype("<f4").tofile(name)
    elif name.endswith(".npy"):
        np.save(name, rows)
    else:
        np.savetxt(name, rows, "%.10g")
    return Path(name)


def named(columns):
    return ReadOptions(columns=tuple(columns.split(",")))


@pytest.mark.parametrize("name", ["a.txt", "a.npy"])
@pytest.mark.parametrize(
    ("more", "channels"),
    [
        ([], {}),
        ([INTENSITY], {"intensity": INTENSITY}),
        ([COLOR], {"color": COLOR}),
        ([COLOR / 255], {"color": COLOR / 255}),
        ([INTENSITY, COLOR], {"intensity": INTENSITY, "color": COLOR}),
        ([COLOR, IDS], {"color": COLOR}),
        ([COLOR, 0 * IDS + 255], {"color": COLOR}),
        ([NORMALS, COLOR], {"color": COLOR}),
        ([NORMALS], {}),
        ([INTENSITY, 1 + NUMBERS % 2, 1 + NUMBERS % 3], {}),
        ([INTENSITY, 1 + NUMBERS % 2, 1 + NUMBERS % 3, IDS], {}),
    ],
)
def test_the_usual_layouts_need_no_names_and_nothing_else_is_taken_for_colour(name, more, channels):
    cloud = read_cloud(write(name, XYZ, *more))
    assert np.allclose(cloud.xyz, XYZ)
    assert cloud.channels.keys() == channels.keys()
    for channel, values in channels.items():
        assert np.allclose(cloud.channels[channel].squeeze(), values)


@pytest.mark.parametrize("name", ["a.txt", "a.npy"])
@pytest.mark.parametrize("numbers", [NUMBERS, 3 * NUMBERS + 1000, RNG.permutation(NUMBERS)])
def test_a_point_number_never_becomes_x(name, numbers):
    path = write(name, numbers, XYZ[:, [1, 0, 2]])
    with pytest.raises(InputError, match=r"point number.*--columns id,x,y,z") as error:
        read_cloud(path)
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)
    assert np.allclose(read_cloud(path, named("id,y,x,z")).xyz, XYZ)


def test_colour_that_could_be_in_two_places_is_refused():
    with pytest.raises(InputError, match=r"colour could start.*--columns"):
        read_cloud(write("a.npy", XYZ, COLOR, COLOR))


@pytest.mark.parametrize("options", [ReadOptions(), named("x,y,z,i,_,_,class")])
def test_a_column_is_named_by_its_position(options):
    path = write("a.pts", XYZ, INTENSITY, NUMBERS % 2, NUMBERS % 3, IDS)
    assert np.array_equal(read_cloud(path, options, "field_7").ids, IDS)


def test_kitti_and_nuscenes_scans_need_no_names():
    # Beams that take turns make every other row alike, which is no sign of eight columns.
    turns = XYZ + np.outer(NUMBERS % 2, [0, 0, 1])
    for path in (write("a.bin", turns, INTENSITY), write("a.pcd.bin", turns, INTENSITY, IDS)):
        cloud = read_cloud(path)
        assert np.allclose(cloud.xyz, turns)
        assert np.array_equal(cloud.channels["intensity"][:, 0], INTENSITY)
    half_missing = np.column_stack([XYZ + 9, INTENSITY]) * (NUMBERS % 2)[:, None]
    assert len(read_cloud(write("a.bin", half_missing))) == len(XYZ)


@pytest.mark.parametrize(
    "more", [[], [INTENSITY, NUMBERS % 32], [COLOR], [NORMALS], [COLOR, IDS], [COLOR, IDS, NUMBERS]]
)
def test_a_bin_of_another_width_is_refused_until_its_columns_are_named(more):
    rows = np.column_stack([XYZ, *more])[:1200]
    path, width = write("a.bin", rows), rows.shape[1]
    with pytest.raises(InputError, match=rf"{width} columns.*--columns"):
        read_cloud(path)
    cloud = read_cloud(path, named("x,y,z" + ",_" * (width - 3)))
    assert np.allclose(cloud.xyz, XYZ[:1200])


def test_three_columns_are_noticed_in_a_scan_that_circles_its_sensor():
    turn = np.linspace(0, 2 * np.pi, 12_000)
    with pytest.raises(InputError, match="3 columns"):
        read_cloud(write("a.bin", np.cos(turn), np.sin(turn), np.sin(300 * turn)))


@pytest.mark.parametrize("name", ["a.txt", "a.npy", "a.bin"])
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("x,y,z,i", "has 5 columns, but 4 are named"),
        ("x,y,z,r,g,b", "has 5 columns, but 6 are named"),
        ("x,y,z,i,i", "'i' twice"),
        ("x,y,a,b,c", "must include x, y and z"),
    ],
)
def test_names_that_do_not_fit_are_refused(name, columns, message):
    path = write(name, np.column_stack([XYZ, INTENSITY, IDS])[:1200])
    with pytest.raises(InputError, match=message):
        read_cloud(path, named(columns))


def test_a_format_with_its_own_names_ignores_given_ones():
    path = write_room(Path("a.ply"), XYZ, COLOR)
    assert np.array_equal(open_cloud(path, ("y", "x", "z")).fields()["x"], XYZ[:, 0])
