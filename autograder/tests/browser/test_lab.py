"""A learner alone, in JupyterLab."""

import os
import subprocess

import pytest
from playwright.sync_api import expect

from browsing import (
    answer,
    chromium,
    free_port,
    menu,
    new_page,
    screenshot,
    wait_for_kernel,
    wait_for_port,
)
from tiny_course import command

pytestmark = pytest.mark.browser


def test_wrong_and_then_right(tmp_path):
    port = free_port()
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=t"]
    start = command("tensorschool", "start", tmp_path / "mine", *options)
    with subprocess.Popen(start, env=os.environ | {"HOME": str(tmp_path)}) as lab:
        try:
            wait_for_port(port, lab)
            with chromium() as browser:
                page = new_page(browser)
                page.goto(f"http://127.0.0.1:{port}/?token=t")
                expect(page.get_by_role("heading", name="Start here")).to_be_visible()
                screenshot(page, "lab-start")
                page.goto(
                    f"http://127.0.0.1:{port}/lab/tree/02-dimensions/02-moving-axes.ipynb?reset"
                )
                expect(page.get_by_role("heading", name="Moving and stretching")).to_be_visible()
                wait_for_kernel(page)
                wrong = "def to_channels_last(images):\n    n, c, h, w = images.shape\n"
                check = answer(
                    page, "to_channels_last", f"{wrong}    return images.reshape(n, h, w, c)"
                )
                expect(check).to_contain_text("the pixels are scrambled")
                check.evaluate("cell => cell.scrollIntoView({block: 'end'})")
                screenshot(page, "lab-failed")
                menu(page, "Settings", "Theme")
                page.get_by_text("JupyterLab Dark", exact=True).click()
                expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
                expect(page.locator("#jupyterlab-splash")).to_have_count(0)
                screenshot(page, "lab-failed-dark")
                right = "def to_channels_last(images):\n    return images.movedim(1, -1)"
                expect(answer(page, "to_channels_last", right)).to_contain_text("passed")
                screenshot(page, "lab-passed")
        finally:
            lab.terminate()
