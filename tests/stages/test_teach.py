import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import e3dpc, read_ply, xyz_of


@pytest.fixture
def clicks(rooms):
    """Writes a clicks file of a few points of one id, and returns its lines."""
    shutil.copytree(rooms.parent / "train", "site/scans")

    def write(id_, name):
        lines = ["file,x,y,z,class"]
        for path in sorted(Path("site/scans").iterdir()):
            vertices = read_ply(path)
            for x, y, z in xyz_of(vertices[vertices["class"] == id_])[::150]:
                lines.append(f"scans/{path.name},{x:.3f},{y:.3f},{z:.3f},{name}")
        Path("site/clicks.csv").write_text("\n".join(lines))
        return lines

    return write


def teach(model, out, expect=0):
    return e3dpc(
        "teach", "--model", model, "--points", "site/clicks.csv", "--out", out, expect=expect
    )


def test_teaching_adds_a_class_and_can_be_repeated(model, rooms, clicks):
    def labelled(path):
        e3dpc("predict", rooms.parent / "val", "--model", path, "--out", "out")
        return np.concatenate([read_ply(file) for file in sorted(Path("out").iterdir())])

    original = model.read_bytes()
    clicks(9, "couch")
    teach(model, "once.e3dpc")
    clicks(10, "Window")
    teach("once.e3dpc", "twice.e3dpc")

    before, after = labelled(model), labelled("twice.e3dpc")
    truth = before["class"]
    assert (after["label"][truth == 9] == 64).mean() > 0.5
    assert (after["label"][truth == 10] == 10).mean() > 0.4
    assert (after["label"] == truth)[truth < 9].mean() > (before["label"] == truth)[
        truth < 9
    ].mean() - 0.03
    assert model.read_bytes() == original
    assert "stays as it is" in teach("once.e3dpc", "once.e3dpc", expect=2).err


def test_a_clicks_file_from_a_spreadsheet_teaches_the_same(model, clicks):
    header, *rows = clicks(9, "sofa")[:3]
    Path("site/clicks.csv").write_text("\n".join([header, *rows]))
    teach(model, "clean.e3dpc")
    rows = [row.replace(",", ";").replace(".", ",").replace(",ply", ".ply") for row in rows]
    lines = ["My clicks;;;;", "File;X;Y;Z;Class", rows[0], ";;;;", rows[1], ""]
    Path("site/clicks.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    teach(model, "messy.e3dpc")
    assert Path("messy.e3dpc").read_bytes() == Path("clean.e3dpc").read_bytes()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("scans/room_01.ply,90,90,90,sofa", "line 3: the click is far"),
        ("scans/room_01.ply,1,1,1,", "line 3"),
        ("scans/room_01.ply,1,one,1,sofa", "line 3"),
        ("scans/absent.ply,1,1,1,sofa", "absent.ply does not exist"),
    ],
)
def test_a_bad_click_is_named(model, clicks, row, message):
    Path("site/clicks.csv").write_text("\n".join([*clicks(9, "sofa")[:2], row]))
    assert message in teach(model, "taught.e3dpc", expect=2).err
    assert not Path("taught.e3dpc").exists()
