"""A real browser, in which a script's error, a dialog or a request to anywhere else fails."""

import base64
import io
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
SCRIPT = "</script><script>alert(1)</script><b>[/x]"


@contextmanager
def browser_page(own="file:"):
    if not CHROMIUM:
        pytest.skip("needs Chromium on the PATH")
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(viewport={"width": 1000, "height": 700}, offline=own == "file:")
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith((own, "blob:")) or problems.append(r.url))
        yield page
        browser.close()
    assert problems == []


def picture(page):
    """Return the (H, W, 3) pixels of the 3D view, once it has come to rest."""
    page.wait_for_selector("body:not([aria-busy=true]) #cloud[aria-busy=false]")
    encoded = page.evaluate("cloud.toDataURL()").partition(",")[2]
    return np.array(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"), int)
