from pathlib import Path

import pytest

from stages.config.layers import read_table
from stages.runtime.errors import InputError

CLASSES = "classes: [{name: a, ids: [1]}]\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def table(text):
    Path("a.yaml").write_text(text, encoding="utf-8")
    return read_table("a.yaml")


def test_a_leading_zero_does_not_make_a_number_octal():
    read = table("classes: [{name: 007, ids: [010, 08, 0, 0x20]}]\nsplits: {train: [00, 01]}")
    assert (read.classes[0].name, read.classes[0].ids) == ("007", (10, 8, 0, 32))
    assert read.splits == {"train": ("00", "01")}


def test_aliases_and_merges_work():
    read = table(
        "classes: [&a {name: a, ids: 1}, &b {<<: *a, name: b, ids: 2}, {<<: *b, name: c, ids: 3}]"
    )
    assert [entry.ids for entry in read.classes] == [(1,), (2,), (3,)]


def test_columns_are_a_list_or_names_between_commas():
    for columns in ("[x, y, z]", "x, y,z"):
        assert table(f"{CLASSES}columns: {columns}").columns == ("x", "y", "z")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLASSES + CLASSES.title(), "line 2 repeats the key 'Classes'"),
        ("classes: [{name: a, ids: 1, IDs: 2}]", "repeats the key 'IDs'"),
        ("classes: [{name: caf\u00e9, ids: 1}, {name: cafe\u0301, ids: 2}]", "Two classes"),
        ("classes: &a [*a]", "alias of itself"),
        ("&a {splits: {train: *a}}", "alias of itself"),
        (BOMB, "once its aliases are written out"),
    ],
    ids=["case", "nested case", "accents", "list loop", "mapping loop", "bomb"],
)
def test_yaml_that_would_lose_values_or_never_end_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        table(text)
