import struct
from pathlib import Path

import numpy as np
import pye57
import pyproj
import pytest
from pypcd4 import Encoding, PointCloud

from stages.clouds.formats import read_cloud
from stages.clouds.read_options import ReadOptions
from stages.runtime.errors import InputError
from tests.helpers import room, write_las, write_room

XYZ = np.array([[770000.125, 6277000.5, 300.25], [770001.5, 6277002.25, 301.0]])
COLOR = np.array([[10, 20, 30], [200, 210, 220]])
ROWS = ["770000.125 6277000.5 300.25 10 20 30", "770001.5 6277002.25 301 200 210 220"]


def joined(separator, rows=ROWS):
    return [row.replace(" ", separator) for row in rows]


TEXTS = {
    "plain.xyz": ROWS,
    "padded.TXT": ["", *(f"  {row}  " for row in joined("   ")), "", ""],
    "tabs.txt": joined("\t"),
    "comma and space.csv": joined(", "),
    "cloudcompare.txt": ["//X,Y,Z,R,G,B", "2", *joined(",")],
    "titled.csv": ["Survey of x, y and z", "", '"X","Y","Z","Red","Green","Blue"', *joined(",")],
    "titled.xyz": ["Scan 3 of the hall", "x y z r g b", ROWS[0], "# a remark", ROWS[1]],
    "excel é.csv": [
        "\ufeffx;y;z;red;green;blue;",
        *(r.replace(".", ",") + ";" for r in joined(";")),
        ";;;;;;",
    ],
    "units.csv": ["x,y,z,r,g,b", "[m],[m],[m],-,-,-", *joined(",")],
    "decimal commas.xyz": [row.replace(".", ",") for row in ROWS],
    "reordered.csv": [
        "id,r,g,b,Z,Y,X",
        "a,10,20,30,300.25,6277000.5,770000.125",
        "b,200,210,220,301,6277002.25,770001.5",
    ],
    "two scans.pts": [
        "1",
        "770000.125 6277000.5 300.25 -99 10 20 30",
        "1",
        "770001.5 6277002.25 301 7 200 210 220",
    ],
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_as_people_save_it(name, newline):
    Path(name).write_bytes(newline.join(TEXTS[name]).encode())
    cloud = read_cloud(Path(name))
    assert np.array_equal(cloud.xyz, XYZ)
    assert np.array_equal(cloud.channels["color"], COLOR)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xyz", b"1 2 3 4\n5 6 7 8\n9 1", "line 3 has 2 of 4"),
        ("a.xyz", b"1 2 3\n5 six 7\n", "line 2 has 'six'"),
        ("a.xyz", b"1 2 3\n5 6 7 8\n", "line 2"),
        ("a.xyz", b"1 2 abc\n4 5 6\n", "line 1"),
        ("a.csv", b"x,y,z\none,two,3\n4,5,6\n", "line 2"),
        ("a.csv", b"x,y,z\n#REF!,2,3\n4,5,6\n", "line 2"),
        ("a.csv", b"E,N,H\n1,2,3\n", "nor a header with x, y and z"),
        ("a.csv", "1,2,3".encode("utf-16"), "UTF-8"),
        ("a.pts", b"5\n1 2 3\n", "claims 5"),
        ("a.bin", b"x" * 20, "truncated"),
        (
            "a.ply",
            b"ply\nformat ascii 1.0\nelement vertex 9000000000\nproperty float x\nend_header\n",
            "claims",
        ),
        ("a.pcd", b"FIELDS x y z\nPOINTS 9000000000\nDATA binary\n", "claims"),
        ("a.e57", b"not one" * 20, "E57"),
        ("a.npy", b"\x80\x04K\x01.", "NumPy"),
        ("a.las", b"", "empty"),
        ("a.obj", b"v 1 2 3", "not in a known format"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message) as error:
        read_cloud(Path(name))
    assert name in str(error.value)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_las_that_is_cut_short_or_claims_billions(name):
    whole = write_las(Path(name), room(0)[0]).read_bytes()
    for damaged in (
        whole[: len(whole) // 2],
        whole[:107] + struct.pack("<I", 4 * 10**9) + whole[111:],
    ):
        Path(name).write_bytes(damaged)
        with pytest.raises(InputError, match="truncated"):
            read_cloud(Path(name))


def test_a_crs_sets_the_units_and_degrees_are_refused():
    write_las(Path("a.las"), XYZ, 6, pyproj.CRS("EPSG:2991+6360"))
    assert np.allclose(read_cloud(Path("a.las"), ReadOptions("mm")).xyz, XYZ * [1, 1, 1200 / 3937])
    with pytest.raises(InputError, match="degrees"):
        read_cloud(write_las(Path("a.las"), np.eye(3), crs=pyproj.CRS(4326)))


@pytest.mark.parametrize("encoding", [Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_pcd_with_packed_colour(encoding):
    packed = np.tile(COLOR @ [65536, 256, 1], 50)
    points = [*np.arange(300).reshape(3, 100), packed]
    PointCloud.from_points(points, ("x", "y", "z", "rgb"), (*[np.float32] * 3, np.uint32)).save(
        "a.pcd", encoding
    )
    assert np.array_equal(read_cloud(Path("a.pcd")).channels["color"][:2], COLOR)


def test_e57_scans_are_joined_with_their_poses_applied():
    scan = {f"cartesian{axis}": np.array([1.0 * (axis == "X"), 0]) for axis in "XYZ"}
    with pye57.E57("a.e57", "w") as file:
        file.write_scan_raw(scan | {"cartesianInvalidState": np.array([0, 2], "i1")})
        quarter_turn = np.array([0.5**0.5, 0, 0, 0.5**0.5])
        file.write_scan_raw(scan, rotation=quarter_turn, translation=np.array([10.0, 0, 0]))
    expected = [[1, 0, 0], [np.nan] * 3, [10, 1, 0], [10, 0, 0]]
    assert np.allclose(read_cloud(Path("a.e57")).xyz, expected, equal_nan=True, atol=1e-6)


def test_a_leading_row_of_nan_is_a_point():
    Path("a.csv").write_text("x,y,z\nNA,NA,NA\n1,2,3\n")
    assert read_cloud(Path("a.csv")).finite().tolist() == [False, True]


def test_the_label_field_is_never_an_input():
    Path("a.xyz").write_text("1 2 3 7\n4 5 6 8\n")
    cloud = read_cloud(Path("a.xyz"), label_field="intensity")
    assert (cloud.channels, cloud.ids.tolist()) == ({}, [7, 8])


def test_a_ply_comment_may_have_accents():
    path = write_room(Path("a.ply"), XYZ, COLOR)
    path.write_bytes(path.read_bytes().replace(b"element", "comment café\nelement".encode(), 1))
    assert np.array_equal(read_cloud(path).xyz, XYZ)
