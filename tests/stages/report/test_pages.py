"""The pages in a real browser."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.browser import SCRIPT, browser_page, picture
from tests.helpers import TINY, TINY_SHAPES, e3dpc, room, write_room


@pytest.fixture(scope="module")
def _page():
    with browser_page() as page:
        yield page


@pytest.fixture
def visit(_page):
    def open_page(path):
        _page.goto(Path(path).resolve().as_uri())
        picture(_page)
        return _page

    return open_page


def test_the_report_draws_everything_and_class_names_stay_text(small_rooms, visit):
    file = shutil.copytree(small_rooms.parent, Path("data")) / "demo.yaml"
    text = file.read_text().replace("name: table,", f"name: '{SCRIPT}', word: table,")
    file.write_text(text.replace("name: clutter,", "name: '=1+1', word: clutter,"))
    assert SCRIPT in e3dpc("run", "--dataset", file, *TINY).out
    with Path("runs/demo/evaluate/val/per_class.csv").open() as table:
        assert {SCRIPT, "'=1+1"} < {row["class"] for row in csv.DictReader(table)}

    page = visit("runs/demo/evaluate/val/report.html")
    for chart in (
        "per-class",
        "confusion",
        "confidence",
        "reliability",
        "uncertainty",
        "eta",
        "curve-encoder",
    ):
        assert page.locator(f"#{chart} .main-svg").count(), chart
    assert SCRIPT in page.locator("#per-class .xtick").all_text_contents()
    assert str(Path.cwd()) not in Path("runs/demo/evaluate/val/report.html").read_text()
    colors = set()
    for mode in ("Colour", "Prediction", "Errors", "Uncertainty", "Truth"):
        page.get_by_role("button", name=mode).click()
        colors.add(picture(page).tobytes())
    assert len(colors) == 5
    assert SCRIPT in page.locator("#legend").text_content()


def test_the_viewer_names_and_hides_classes_and_keeps_the_place_to_itself(workdir, visit):
    xyz, color, _ = room(3, density=30)
    write_room(Path("scan, é.ply"), np.add(xyz, [770_000, 6_277_000, 300]), color)
    flags = ["--out", "out", "--view", "--units", "m", "--up", "z"]
    e3dpc("predict", "scan, é.ply", "--model", workdir, *flags)
    page, text = visit("out/scan, é.ply.html"), Path("out/scan, é.ply.html").read_text()
    assert not page.get_by_role("button", name="Truth").is_visible()
    assert str(Path.cwd()) not in text
    assert "62770" not in text

    def drawn():
        return np.argwhere((picture(page) != picture(page)[0, 0]).any(axis=2))

    before = drawn()
    y, x = before[len(before) // 2].tolist()
    page.click("#cloud", position={"x": x, "y": y})
    page.locator("#legend").get_by_text(page.inner_text("#picked")).click()
    assert len(drawn()) < len(before)


def test_the_few_shot_report_has_its_curve_and_pictures(small_shapes, visit):
    file = shutil.copytree(small_shapes.parent, Path("data")) / "demo-shapes.yaml"
    file.write_text(file.read_text().replace("seat", f"'{SCRIPT}'"))
    e3dpc("preprocess", "--dataset", file, *TINY_SHAPES)
    e3dpc("few-shot", "pretrain")
    result = e3dpc("few-shot", "evaluate", "--points", "5,20", "--repeats", 1, "--json").json

    page = visit(result["report"])
    page.wait_for_selector("#budgets .point")
    assert page.locator("#budgets .point").count() == 4
    assert page.locator(".shape svg").count() == 6 * 3
    assert SCRIPT in page.locator(".shape").first.inner_text()
    assert len(np.unique(picture(page))) > 20
    assert str(Path.cwd()) not in Path(result["report"]).read_text()
