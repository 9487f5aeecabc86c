"""The real command, with its page in a real browser."""

import csv
import signal
import socket
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.ndimage import binary_closing, distance_transform_edt
from scipy.spatial import KDTree

from stages.outputs.colors import class_colors
from tests.browser import SCRIPT, browser_page, picture
from tests.helpers import DEMO_IDS, e3dpc, read_ply, refused, room, spawn, write_room

XYZ, COLOR, IDS = room(3, density=300)
SCAN = "scan <i>, é.ply"
CLICKS = Path("out/clicks.csv")


@contextmanager
def served(*flags):
    write_room(Path(SCAN), XYZ + np.array([770_000, 6_277_000, 300]), COLOR, IDS)
    with spawn("studio", SCAN, "--out", "out", *flags) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            yield process, address
        finally:
            process.kill()


def spot(page, name):
    """Return a pixel amid those that show a true class, and leave the labels showing."""
    page.get_by_role("button", name="File's classes").click()
    before, entry = (
        picture(page),
        page.locator("#legend").get_by_text(str(DEMO_IDS[name]), exact=True),
    )
    entry.click()
    inside = distance_transform_edt(binary_closing((picture(page) != before).any(axis=2)))
    entry.click()
    page.get_by_role("button", name="Prediction").click()
    y, x = np.unravel_index(inside.argmax(), inside.shape)
    return {"x": int(x), "y": int(y)}


def teach(page, name, position):
    page.fill("#class-name", name)
    page.keyboard.press("Enter")
    page.click("#cloud", position=position)
    return picture(page)


def are_alike(first, second):
    return (abs(first - second) > 8).any(axis=2).sum() < 300


def clicks():
    return list(csv.DictReader(CLICKS.read_text().splitlines()))


def test_a_room_from_nothing_is_clicked_undone_reloaded_saved_and_predicted():
    with served() as (process, address), browser_page(address.partition("?")[0]) as page:
        page.goto(address)
        assert page.title().startswith(SCAN)
        picture(page)
        floor, wall, sofa = (spot(page, name) for name in ("floor", "wall", "sofa"))
        blank = picture(page)
        one, two = teach(page, "floor", floor), teach(page, "wall", wall)
        assert (one != blank).any(axis=2).mean() > 0.02
        hue = two[floor["y"] + 12, floor["x"]] / class_colors(["floor"], 0)[0]
        assert np.ptp(hue) < 0.05
        three = teach(page, "=" + SCRIPT, sofa)
        assert not are_alike(three, two)
        assert SCRIPT in page.inner_text("#classes")
        assert [click["class"] for click in clicks()] == ["floor", "wall", "'=" + SCRIPT]

        page.keyboard.press("Control+z")
        assert are_alike(picture(page), two)
        assert len(clicks()) == 2
        page.reload()
        assert are_alike(picture(page), two)
        page.click("#redo")
        assert are_alike(picture(page), three)

        page.keyboard.press("s")
        expect(page.locator("#suggestion")).to_be_visible()
        page.keyboard.press("2")
        picture(page)
        page.keyboard.press("Escape")
        picture(page)
        assert [click["class"] for click in clicks()[3:]] == ["wall"]

        page.keyboard.press("1")
        page.keyboard.press("b")
        box = page.locator("#cloud").bounding_box()
        page.mouse.move(box["x"] + floor["x"] - 20, box["y"] + floor["y"])
        page.mouse.down()
        page.mouse.move(box["x"] + floor["x"] + 20, box["y"] + floor["y"])
        page.mouse.up()
        picture(page)
        brushed = len(clicks())
        assert brushed > 7
        page.click("#cloud", position=floor, button="right")
        picture(page)
        assert len(clicks()) < brushed
        page.keyboard.press("Control+z")
        picture(page)

        page.click("#save")
        with page.expect_download() as download:
            page.get_by_role("link", name="model.e3dpc").click()
        download.value.save_as("saved.e3dpc")
        picture(page)
        shown = page.evaluate("""view.cells[0].blocks.flatMap((block) => Array.from(
            { length: block.count }, (_, at) => view.describe({ block, at })))
            .map(({ xyz, predicted }) => [...xyz, view.classes.indexOf(predicted)])""")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
        expect(page.locator("#banner")).to_contain_text("has stopped")

    e3dpc("predict", SCAN, "--model", "saved.e3dpc", "--out", "again")
    labels, shown = read_ply(Path("again", SCAN))["label"], np.array(shown)
    rows = KDTree(XYZ - XYZ.mean(axis=0)).query(shown[:, :3] - shown[:, :3].mean(axis=0))[1]
    assert len(shown) == len(XYZ)
    assert np.array_equal(labels[rows], 64 + shown[:, 3])
    assert np.array_equal(labels, read_ply(Path("out/labelled", SCAN))["label"])
    assert Path("out/objects.gpkg").exists()
    e3dpc("teach", "--points", CLICKS, "--out", "taught.e3dpc")
    assert Path("taught.e3dpc").read_bytes() == Path("saved.e3dpc").read_bytes()


def test_a_click_outlives_a_kill_and_the_studio_keeps_its_port_and_file_to_itself(studio):
    with served() as (_, address):
        parts = urlsplit(address)
        assert parts.hostname == "127.0.0.1"
        body = b'{"rows": [7], "name": "rug"}'
        with pytest.raises(HTTPError, match="403"):
            urlopen(f"http://{parts.netloc}/click", body)
        urlopen(f"http://{parts.netloc}/click?{parts.query}", body).close()
        with socket.socket() as other:  # Had it listened on every address, this would be taken.
            other.bind(("127.0.0.2", parts.port))
        assert "Another studio" in refused("studio", SCAN, "--out", "out")
        assert "Choose another" in refused("studio", SCAN, "--out", "other", "--port", parts.port)
    assert [(mark["row"], mark["label"]) for mark in studio(SCAN).get("clicks/0").json] == [(7, 0)]
