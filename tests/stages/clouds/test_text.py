import csv
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stages.clouds import text_lines
from stages.clouds.formats import open_cloud, read_cloud
from stages.clouds.read_options import ReadOptions
from stages.runtime.errors import InputError

XYZ = np.array([[10.5, 20.25, 3.5], [11.5, 21.25, 4.5]])
FT, US_FT = 0.3048, 1200 / 3937


def text_file(text):
    Path("a.txt").write_text(text, encoding="utf-8")
    return Path("a.txt")


def rows(form):
    return "".join(form.format(*xyz, n=n) + "\n" for n, xyz in enumerate(XYZ, 1))


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    points=st.lists(
        st.tuples(
            *[st.integers(-(10**9), 10**9).map(lambda n: n / 8)] * 3,
            st.integers(0, 65535),
            st.sampled_from(["oak", "old elm", '12" pipe', "a,b;c", "#4", "//share", "é"]),
        ),
        min_size=1,
        max_size=8,
    ),
    order=st.permutations(range(5)),
    separator=st.sampled_from(",;\t| "),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Survey of 2024\n", '# The "north site\n\n', "Its x, y and z\n"]),
    gap=st.sampled_from(["", "\n", "\n\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_points_order_and_fields_survive_how_a_table_is_saved(
    points, order, separator, decimal, quoting, title, gap, newline
):
    names, text = ["x", "y", "z", "intensity", "note"], io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=f"\n{gap}")
    for row in (names, *points):
        cells = [str(cell).replace(".", decimal) for cell in row]
        writer.writerow(cells[place] for place in order)
    Path("a.csv").write_text(title + text.getvalue(), encoding="utf-8", newline=newline)
    fields = open_cloud(Path("a.csv")).fields()
    assert list(fields) == [names[place] for place in order]
    assert list(zip(*(fields[name].tolist() for name in names), strict=True)) == points


@pytest.mark.parametrize(
    "text",
    [
        '"x" "y" "z"\n' + rows('"{n}7" {} {} {}'),
        "x y z\n" + rows("{n} {} {} {}"),
        '"","x","y","z"\n' + rows('"{n}",{},{},{}'),
        "id,x,y,z\n" + rows("#{n},{},{},{}"),
        "x y z\n" + rows('{} {} {}\n# a remark with "more words than there are columns'),
    ],
)
def test_row_names_and_comments_do_not_shift_or_drop_points(text):
    assert np.array_equal(read_cloud(text_file(text)).xyz, XYZ)


@pytest.mark.parametrize(
    ("text", "message", "columns"),
    [
        ("ID E N H\n" + rows("{n} {} {} {}"), "--columns id,x,y,z", "id,x,y,z"),
        ("N E H\n" + rows("{1} {0} {2}"), "--columns y,x,z", "y,x,z"),
        (rows("{n},{1},{0},{2},GND"), "point number", "id,y,x,z,code"),
        (rows("CP{n}, {}, {}, {}"), "no row with numbers in columns 1, 2 and 3", "id,x,y,z"),
        ("x y z\n" + rows("{n}0 {} {} {}"), "3 names, but its rows have 4", "id,x,y,z"),
    ],
)
def test_an_ambiguous_table_is_refused_until_its_columns_are_named(text, message, columns):
    with pytest.raises(InputError, match=message) as error:
        read_cloud(text_file(text))
    assert "--columns" in str(error.value)
    options = ReadOptions(columns=tuple(columns.split(",")))
    assert np.array_equal(read_cloud(text_file(text), options).xyz, XYZ)


@pytest.mark.parametrize("header", ["", "x,y,z\n"])
def test_a_comma_cannot_be_both_separator_and_decimal_mark(header):
    with pytest.raises(InputError, match="both the separator and the decimal mark"):
        read_cloud(text_file(f"{header}10,500,20,025,3,125\n11,500,21,250,4,500\n"))


@pytest.mark.parametrize("block", [text_lines.BLOCK, 30])
@pytest.mark.parametrize(
    ("written", "read"),
    [
        (['"oak', "a", '"elm', "b"], None),
        (["a", "b", "c", '"oak'], None),
        (['"oak', "a", '12"', "b"], None),
        (['"', '"', "a", "b"], None),
        (["a", '"old\noak"', "", "b"], ["a", "old oak", "nan", "b"]),
    ],
)
def test_no_quote_swallows_a_point(monkeypatch, block, written, read):
    monkeypatch.setattr(text_lines, "BLOCK", block)
    lines = [f"{n}.5,2,3,{note}\n" for n, note in enumerate(written)]
    fields = open_cloud(text_file("x,y,z,note\n" + "".join(lines))).fields()
    assert fields["x"].tolist() == [0.5, 1.5, 2.5, 3.5]
    assert list(map(str, fields["note"])) == (read or written)


@pytest.mark.parametrize("row", ["1 2 3 4 5", "1 2", "1 two 3 4"])
def test_blocks_keep_their_values_and_line_numbers(monkeypatch, row):
    monkeypatch.setattr(text_lines, "BLOCK", 25)
    values = [7, 8, 9, 300, 70000, -1, 0.5, 2]
    text = "".join(f"0.5 1.5 2.5 {value}\n\n" for value in values)
    assert open_cloud(text_file(text)).fields()["intensity"].tolist() == values
    with pytest.raises(InputError, match="line 17 has"):
        open_cloud(text_file(text + row))


@pytest.mark.parametrize(
    ("above", "separator", "metres"),
    [
        ("X [ft] Y [ft] Z [ft]", " ", [FT] * 3),
        ("X (m),Y (m),Z (ft)", ",", [1, 1, FT]),
        ("Easting (US ft) Northing (US ft) Elevation (US ft)", " ", [US_FT] * 3),
        ("x_mm;y_mm;z_cm", ";", [0.001, 0.001, 0.01]),
        ("x,y,z_ft", ",", [1, 1, FT]),
        ("x,y,z\nfeet,feet,m", ",", [FT, FT, 1]),
        ("x y z\n[mm] [mm] [mm]", " ", [0.001] * 3),
        ("x,y,z\n-,-,-", ",", [1, 1, 1]),
        ("# Units: US survey feet", " ", [US_FT] * 3),
        ("# horizontal units = m, vertical units = ft\nx,y,z", ",", [1, 1, FT]),
        ("# accuracy units: mm\n# 3 units in all", " ", [1, 1, 1]),
    ],
)
def test_stated_units_are_read(above, separator, metres):
    path = text_file(f"{above}\n" + rows(separator.join(["{}"] * 3)))
    assert np.allclose(read_cloud(path).xyz, XYZ * metres, rtol=1e-9)
    assert np.allclose(read_cloud(path, ReadOptions("cm,cm")).xyz, XYZ / 100)


def test_a_unit_of_z_alone_leaves_x_and_y_to_the_user():
    path = text_file("x,y,Z [ft]\n" + rows("{},{},{}"))
    assert np.allclose(read_cloud(path, ReadOptions("cm")).xyz, XYZ * [0.01, 0.01, FT])
    assert list(open_cloud(path).fields()) == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("above", "message"),
    [
        ("x_m,y_ft,z", "states units of both"),
        ("x_m,y_m,z_m\nft,ft,ft", "states units of both"),
        ("X [deg],Y [deg],Z [m]", "nor a header with x, y and z"),
    ],
)
def test_units_that_disagree_or_are_no_lengths_are_refused(above, message):
    with pytest.raises(InputError, match=message):
        read_cloud(text_file(f"{above}\n" + rows("{},{},{}")))
