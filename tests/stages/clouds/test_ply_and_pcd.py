from pathlib import Path

import numpy as np
import pytest

from stages.clouds.formats import open_cloud, read_cloud
from stages.clouds.ply import load_ply
from stages.runtime.errors import InputError

XYZ = np.array([[1.5, 2, 3], [4, 5, 6]])
AXES = "".join(f"property float {axis}\n" for axis in "xyz")


def ply(header, body="1.5 2 3\n4 5 6\n"):
    Path("a.ply").write_text(f"ply\nformat ascii 1.0\n{header}end_header\n{body}")
    return Path("a.ply")


def pcd(header, data, body):
    Path("a.pcd").write_bytes(f"{header}\nWIDTH 2\nPOINTS 2\nDATA {data}\n".encode() + body)
    return Path("a.pcd")


def test_the_one_element_with_coordinates_is_the_vertices():
    path = ply(f"element scan 1\nproperty int n\nelement testing 2\n{AXES}", "7\n1.5 2 3\n4 5 6\n")
    assert np.array_equal(read_cloud(path).xyz, XYZ)
    assert [element.name for element in load_ply(path).elements] == ["scan", "vertex"]
    with pytest.raises(InputError, match="'a' and 'b' each have x, y and z"):
        read_cloud(ply(f"element a 1\n{AXES}element b 1\n{AXES}"))


def test_ply_integers_may_be_written_as_floats_if_they_are_whole():
    header = f"element vertex 2\n{AXES}property uchar intensity\n"
    header += "element face 1\nproperty list uchar int vertex_indices\nproperty short flag\n"
    mesh = load_ply(ply(header, "1 2 3 140.000\n4 5 6 1.5e+01\n3 0 1 1 -2.0\n"))
    assert mesh["vertex"]["intensity"].tolist() == [140, 15]
    assert mesh["face"]["vertex_indices"][0].tolist() == [0, 1, 1]
    assert header in mesh.header
    for value in ("140.5", "300"):
        with pytest.raises(InputError, match=f"'intensity' as uint8, but it holds {value}"):
            read_cloud(ply(header, f"1 2 3 {value}\n4 5 6 7\n3 0 1 1 0\n"))


def test_units_in_a_comment_or_a_name_are_read():
    header = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F"
    for write in (
        lambda: ply(f"comment units mm\nelement vertex 2\n{AXES}"),
        lambda: ply(f"obj_info Coordinates in millimetres\nelement vertex 2\n{AXES}"),
        lambda: ply("element vertex 2\n" + AXES.replace("\n", "_mm\n")),
        lambda: pcd(f"# unit: mm\n{header}", "ascii", b"1.5 2 3\n4 5 6\n"),
    ):
        assert np.allclose(read_cloud(write()).xyz, XYZ / 1000)


def test_pcd_rows_may_have_any_blanks_and_whole_floats():
    header = "FIELDS x y z ring\nSIZE 4 4 4 2\nTYPE F F F U"
    path = pcd(header, "ascii", b"1.5 2 3 7.0 \r\n 4\t5  6 8 \r\n")
    assert np.array_equal(read_cloud(path).xyz, XYZ)
    assert open_cloud(path).fields()["ring"].tolist() == [7, 8]
    with pytest.raises(InputError, match="not the 4 numbers that its header lists"):
        read_cloud(pcd(header, "ascii", b"1.5 2 3 7\n4 5\n"))


def test_a_pcd_field_of_count_zero_takes_no_room():
    header = "FIELDS x _ y z _\nSIZE 4 1 4 4 1\nTYPE F U F F U\nCOUNT 1 0 1 1 0"
    assert np.array_equal(read_cloud(pcd(header, "binary", XYZ.astype("<f4").tobytes())).xyz, XYZ)
