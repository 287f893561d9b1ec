"""Chromium, and JupyterLab as a person uses it. Set SCREENSHOTS to a folder to see each step."""

import os
import shutil
import socket
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PATIENCE = 120_000


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for_port(port, process):
    deadline = time.monotonic() + PATIENCE / 1000
    while True:
        assert process.poll() is None and time.monotonic() < deadline
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        try:
            yield browser
        except Exception:
            for number, page in enumerate(p for context in browser.contexts for p in context.pages):
                screenshot(page, f"failure-{number}")
            raise


def new_page(browser, **options):
    context = browser.new_context(viewport={"width": 1200, "height": 900}, **options)
    context.set_default_timeout(PATIENCE)
    context.route(lambda url: "//127.0.0.1" not in url and "file:" not in url, lambda r: r.abort())
    page = context.new_page()
    news = page.locator(".Toastify__toast", has_text="Jupyter news")
    page.add_locator_handler(
        news, lambda: news.get_by_role("button", name="No", exact=True).click()
    )
    return page


def screenshot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")


def menu(page, title, item):
    page.get_by_role("menuitem", name=title, exact=True).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def wait_for_kernel(page):
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")


def answer(page, name, source):
    """Types over an exercise's answer, runs it and its check, and returns the check's cell."""
    notebook = page.locator(".jp-Notebook:visible")
    cell = notebook.locator(".jp-CodeCell", has_text=f"def {name}(")
    check = notebook.locator(".jp-CodeCell", has_text=f'check("{name}")')
    while not check.count() or not check.is_visible():
        notebook.hover()
        page.mouse.wheel(0, 300)
        page.wait_for_timeout(100)
    cell.locator(".cm-content").click()
    menu(page, "Run", "Run All Above Selected Cell")
    cell.locator(".cm-content").click()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(source)
    page.keyboard.press("Shift+Enter")
    page.keyboard.press("Control+Enter")
    return check
