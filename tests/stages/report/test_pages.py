"""The pages in a real browser."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from stages.report.scene_view import path_from_page
from tests.helpers import TINY, TINY_SHAPES, e3dpc, room, write_room

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
SCRIPT = "</script><script>alert(1)</script><b>[/x]"


@pytest.fixture
def visit():
    if not CHROMIUM:
        pytest.skip("needs Chromium on the PATH")
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 1000, "height": 900}, offline=True)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith("http") and problems.append(r.url))

        def open_page(path):
            page.goto(Path(path).resolve().as_uri())
            page.wait_for_selector("#cloud canvas")
            return page

        yield open_page
        browser.close()
    assert problems == []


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
    assert Path(page.input_value("#cloud-path")).samefile("runs/demo/scenes/val/room_01.zarr.zip")
    assert str(Path.cwd()) not in Path("runs/demo/evaluate/val/report.html").read_text()
    colors = set()
    for mode in ("Colour", "Prediction", "Errors", "Uncertainty", "Truth"):
        page.get_by_role("button", name=mode).click()
        colors.add(page.evaluate("cloud.data[0].marker.color.join()"))
    assert len(colors) == 5
    assert SCRIPT in page.locator("#legend").text_content()


def test_clicking_in_the_viewer_builds_a_file_that_teach_accepts(model, visit):
    xyz, color, _ = room(3, density=200)
    xyz += [770_000, 6_277_000, 300]
    write_room(Path("scan, é.ply"), xyz, color)
    e3dpc("predict", "scan, é.ply", "--model", model, "--out", "out", "--view")
    page = visit("out/scan, é.ply.html")
    assert not page.get_by_role("button", name="Truth").is_visible()
    assert str(Path.cwd()) not in Path("out/scan, é.ply.html").read_text()
    buttons = page.locator(".modebar-btn").evaluate_all("all => all.map(b => b.dataset.title)")
    assert buttons
    assert not any("Share" in title or "cloud" in title.lower() for title in buttons)

    box = page.locator("#cloud").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    page.wait_for_selector("#cloud .hovertext")
    page.mouse.down()
    page.mouse.up()
    page.fill("#class-name", "=rug")
    page.click("#add-click")
    with page.expect_download() as download:
        page.click("#save-clicks")
    download.value.save_as("clicks.csv")

    (click,) = csv.DictReader(Path("clicks.csv").read_text().splitlines())
    assert click["class"] == "'=rug"
    assert np.linalg.norm(xyz - [float(click[axis]) for axis in "xyz"], axis=1).min() < 1e-3
    taught = e3dpc(
        "teach", "--model", model, "--points", "clicks.csv", "--out", "m.e3dpc", "--json"
    )
    assert taught.json["ids"]["=rug"] == 64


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
    assert not page.locator("#teaching").is_visible()
    assert str(Path.cwd()) not in Path(result["report"]).read_text()


@pytest.mark.parametrize(
    ("cloud", "page", "expected"),
    [
        ("/home/ann/job/in/a.laz", "/home/ann/job/out/a.html", "../in/a.laz"),
        ("/data/client/a.laz", "/home/ann/out/a.html", None),
        ("/home/ann/a.laz", "/home/shared/a.html", None),
    ],
)
def test_a_page_gives_away_no_whole_path_or_user_name(monkeypatch, cloud, page, expected):
    monkeypatch.setenv("HOME", "/home/ann")
    assert path_from_page(Path(cloud), Path(page)) == expected
