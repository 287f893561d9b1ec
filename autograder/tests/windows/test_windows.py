"""A learner on Windows: the wheel, in a venv of Windows Python, under Wine (make test-windows)."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from browsing import free_port
from tiny_course import REPOSITORY
from writing import IMPORTS, course_with, exercise, hand_in

pytestmark = pytest.mark.windows

INSTALLED = REPOSITORY / "build" / "windows"  # by install.sh
WINE = {
    # Lab looks for its pages in the venv, but was installed outside it.
    "JUPYTERLAB_DIR": f"Z:{INSTALLED}/python/Lib/site-packages/share/jupyter/lab",
    "OMP_NUM_THREADS": "1",
    "WINEDEBUG": "-all",
    # Microsoft's own C runtime, which comes with Python; no debugger, and no offers to download.
    "WINEDLLOVERRIDES": "ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b;"
    "winedbg.exe,mscoree,mshtml=d",
    "WINEPREFIX": str(INSTALLED / "wine"),
}
ENDLESS = """import time
def {name}(x):
    began = time.monotonic()
    while True:
        {step}
        with open("{name}.log", "a") as log:
            print(time.monotonic() - began, file=log)"""
ANSWERS = {
    "right": "def right(x):\n    return x + x  # größer",
    "wrong": "def wrong(x):\n    return x",
    "spins": ENDLESS.format(name="spins", step="sum(range(10**6))"),
    "sleeps": ENDLESS.format(name="sleeps", step="time.sleep(1)"),
}
PROCESSES = "import psutil; print([p.info for p in psutil.process_iter(['cmdline'])])"


def start(folder, *command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(["wine", *command], cwd=folder, env=os.environ | WINE, **pipes)


def wine(folder, *command, code=0):
    with start(folder, *command) as process:
        try:
            said = process.communicate(timeout=600)[0].decode("cp1252")
        finally:
            process.kill()
    assert process.returncode == code, said
    return said


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The Scripts folder of a venv, whose python.exe only starts the real one."""
    place = tmp_path_factory.mktemp("José Ñ")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", place]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    # Wine's services stay running, and would hold the first command's pipe open.
    subprocess.run(["wine", "wineboot"], env=os.environ | WINE, check=True)
    options = ["--without-pip", "--system-site-packages"]
    wine(place, INSTALLED / "python/python.exe", "-m", "venv", *options, "venv")
    wheel = next(place.glob("*.whl")).name
    wine(place, "venv/Scripts/python.exe", "-m", "pip", "install", "--no-index", "--no-deps", wheel)
    yield place / "venv" / "Scripts"
    subprocess.run(["wineserver", "--kill"], env=os.environ | WINE)  # all in our own WINEPREFIX


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    cells = [cell for name in ANSWERS for cell in exercise(name, "2 * x", "seconds=2")]
    root = course_with(tmp_path_factory.mktemp("my work"), [IMPORTS, *cells])
    return hand_in(root, "me", ANSWERS)


def test_start(scripts, tmp_path):
    port, direct = free_port(), build_opener(ProxyHandler({}))
    options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=t"]

    def ask(path, method="GET"):
        address = f"http://127.0.0.1:{port}/{path}?token=t"
        return direct.open(Request(address, method=method), timeout=120)

    with start(tmp_path, scripts / "tensorschool.exe", "start", "my course", *options) as lab:
        try:
            listing, deadline = None, time.monotonic() + 600
            while not listing and lab.poll() is None and time.monotonic() < deadline:
                time.sleep(1)
                with suppress(OSError):
                    listing = json.load(ask("api/contents"))
            assert listing, lab.communicate(timeout=5)[0].decode("cp1252")
            assert "00-start" in [entry["name"] for entry in listing["content"]]
            assert "/lab/tree/00-start/" in ask("").url
            ask("api/shutdown", "POST")
            assert lab.wait(120) == 0
        finally:
            lab.kill()


def test_check_in_a_kernel(scripts, work):
    cells = [
        f"{IMPORTS}, progress",
        *(f"{ANSWERS[name]}\ncheck({name!r})" for name in ("right", "wrong")),
        "def spins(x):\n    open('spinning', 'w').close()\n    while True:\n        pass",
        "check('spins')",
        "progress()",
    ]
    (work / "cells.json").write_text(json.dumps(cells))
    driver = REPOSITORY / "autograder/tests/windows/run_in_kernel.py"
    wine(work, scripts / "python.exe", driver, "cells.json", "spinning")
    _, right, wrong, _, spins, progress = json.loads((work / "cells.json").read_text())
    assert "✓ right: passed" in right and "✗ wrong: failed" in wrong
    assert "KeyboardInterrupt" in spins and "1 of 4 passed" in progress


def test_check_in_a_piped_script(scripts, work):
    script = f"{IMPORTS}\n{ANSWERS['right']}\ncheck('right')"
    (work / "script.py").write_text(script, encoding="utf-8")
    assert "+ right: passed" in wine(work, scripts / "python.exe", "script.py")


def test_check_in_a_terminal_stops_endless_answers(scripts, work):
    said = wine(work, scripts / "tensorschool.exe", "check", ".", code=1)
    assert "+ right: passed" in said and "x wrong: failed" in said and "1 of 4 passed" in said
    assert said.count("ran for more than the limit of 6 s") == 2
    for name in ("spins", "sleeps"):
        assert float((work / f"{name}.log").read_text().split()[-1]) < 15
    assert "tensorschool.sandbox" not in wine(work, scripts / "python.exe", "-c", PROCESSES)
