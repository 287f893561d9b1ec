"""A term on JupyterHub, set up as docs/hub.md says, with three Unix users."""

import json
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
from shared_machine import PASSWORD, shared_machine
from tiny_course import CHAPTER, REPOSITORY, scores

pytestmark = pytest.mark.browser
PROGRAMS = REPOSITORY / ".venv" / "bin"


@pytest.fixture
def hub():
    with shared_machine("teacher", "ada", "bo") as machine:
        course, exchange = machine.home("teacher") / "torch101", machine.place / "exchange"
        done = machine.run(
            "root", f"{REPOSITORY}/docs/hub/set-up.sh teacher {course} {exchange} UTC"
        )
        assert done.returncode == 0, done.stderr
        port = free_port()
        options = [f"--JupyterHub.bind_url=http://127.0.0.1:{port}"]
        options += [f"--JupyterHub.hub_port={free_port()}"]
        options += [f"--ConfigurableHTTPProxy.api_url=http://127.0.0.1:{free_port()}"]
        config = REPOSITORY / "docs" / "hub" / "jupyterhub_config.py"
        settings = {"TENSORSCHOOL_INSTRUCTOR": "teacher", "TENSORSCHOOL_COURSE": str(course)}
        settings |= {"NODE_PATH": "/usr/share/nodejs"}  # Debian's proxy, under any Node.js
        start = machine.command("root", PROGRAMS / "jupyterhub", "-f", config, *options)
        with subprocess.Popen(start, env=os.environ | settings) as process:
            try:
                wait_for_port(port, process)
                yield machine, course, f"http://127.0.0.1:{port}"
            finally:
                process.kill()


def sign_in(browser, address, user):
    page = new_page(browser)
    while page.goto(f"{address}/hub/login").status != 200:
        page.wait_for_timeout(200)
    page.fill("#username_input", user)
    page.fill("#password_input", PASSWORD)
    page.click("#login_submit")
    expect(page.locator(".jp-Launcher")).to_be_visible()
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    return page


def press(frame, page, cell, row=""):
    """One of Formgrader's icons, and the dialog that follows it."""
    frame.locator("tbody tr", has_text=row).locator(f"td.{cell} a").click()
    dialog = frame.locator(".modal.in")
    expect(dialog).to_contain_text("Success")
    screenshot(page, f"hub-{cell}")
    dialog.get_by_role("button", name="Close").last.click()
    expect(frame.locator(".modal-backdrop")).to_have_count(0)


def in_a_terminal(page, command, folder):
    """Lab draws a terminal's text on a canvas, so a file tells when the command has ended."""
    page.locator(".lm-TabBar-tab", has_text="Launcher").click()
    with page.expect_websocket(lambda socket: "terminals" in socket.url) as opened:
        page.locator(".jp-LauncherCard", has_text="Terminal").click()
    opened.value.wait_for_event("framereceived", lambda frame: "stdout" in frame)
    page.locator(".jp-Terminal").click()
    page.keyboard.type(f"{command}; echo $? > draft; mv draft status\n")
    expect(page.locator(".jp-DirListing-item", has_text="status")).to_be_visible()
    screenshot(page, "hub-terminal")
    assert (folder / "status").read_text() == "0\n"


def kernel_transports(machine, user):
    files = machine.home(user).glob(".local/share/jupyter/runtime/kernel-*.json")
    return {json.loads(path.read_text())["transport"] for path in files}


def solve_and_submit(page, source, verdict):
    menu(page, "Nbgrader", "Assignment List")
    if not page.get_by_role("link", name="first", exact=True).is_visible():
        page.locator("#fetched_assignments_list").get_by_text(CHAPTER).first.click()
    page.get_by_role("link", name="first", exact=True).click()
    wait_for_kernel(page)
    expect(answer(page, "double", source)).to_contain_text(verdict)
    written = page.locator(".jp-MarkdownCell", has_text="YOUR ANSWER HERE")
    for _ in range(30):
        page.mouse.wheel(0, 300)
    if written.count():
        written.dblclick()
        page.keyboard.press("Control+A")
        page.keyboard.insert_text("Because <script>document.title = 'ran'</script> stays text.")
    with page.expect_response(lambda r: r.request.method == "PUT" and "first.ipynb" in r.url):
        page.keyboard.press("Control+S")
    menu(page, "Nbgrader", "Assignment List")
    page.locator("#fetched_assignments_list").get_by_role("button", name="Validate").first.click()
    expect(page.locator(".jp-Dialog")).to_contain_text("flip: not attempted")
    screenshot(page, "hub-validate")
    page.locator(".jp-Dialog").get_by_role("button", name="OK").click()
    with page.expect_response(lambda response: "assignments/submit" in response.url):
        page.get_by_role("button", name="Submit").click()
    expect(page.locator("#submitted_assignments_list")).to_contain_text(CHAPTER)


def test_a_term(hub):
    machine, course, address = hub
    with chromium() as browser:
        teacher = sign_in(browser, address, "teacher")
        menu(teacher, "Nbgrader", "Formgrader")
        formgrader = teacher.frame_locator("iframe")
        press(formgrader, teacher, "assign")
        press(formgrader, teacher, "release")
        expect(formgrader.locator("tbody td.status")).to_contain_text("released")

        ada, bo = (sign_in(browser, address, user) for user in ("ada", "bo"))
        for student in (ada, bo):
            student.get_by_role("menuitem", name="Nbgrader", exact=True).click()
            expect(student.locator(".lm-Menu-item:visible")).to_have_text(["Assignment List"])
            student.locator(".lm-Menu-item:visible").click()
            student.get_by_role("button", name="Fetch", exact=True).click()
            solve_and_submit(student, "def double(x):\n    return x * x", "A known mistake")
        press(formgrader, teacher, "collect")
        solve_and_submit(ada, "def double(x):\n    return x + x", "passed")

        assert kernel_transports(machine, "ada") == {"ipc"}
        private = [f"{course}/source", f"{course}/gradebook.db", machine.home("ada") / CHAPTER]
        private += [f"{machine.place}/exchange/torch101/inbound/."]
        private += [f"{REPOSITORY}/solutions", f"{REPOSITORY}/.git"]
        for path in private:
            assert machine.run("bo", f"test -r {path}").returncode == 1, path
            assert machine.run("root", f"test -r {path}").returncode == 0, path
        forged = machine.run("bo", f"cd ~ && {PROGRAMS}/nbgrader submit {CHAPTER} --student ada")
        assert forged.returncode == 0, forged.stderr

        press(formgrader, teacher, "collect")
        formgrader.locator("tbody td.num-submissions a").click()
        press(formgrader, teacher, "autograde", "bo")
        assert scores(course) == {"bo": 0}
        in_a_terminal(teacher, f"tensorschool grade {CHAPTER}", course)
        assert scores(course) == {"ada": 1, "bo": 0}
        teacher.locator(".lm-TabBar-tab", has_text="Formgrader").click()

        marking = teacher.context.new_page()
        marking.goto(f"{address}/user/teacher/formgrader/manage_students/ada/{CHAPTER}")
        marking.get_by_role("link", name="first", exact=True).click()
        expect(marking.locator("body")).to_contain_text("Because <script>")
        marking.wait_for_load_state("networkidle")  # its fields save nothing until they have loaded
        assert marking.title() != "ran"
        for field, text in (("#written_1", "1.5"), ("#written_1-comment", "Nearly.")):
            with marking.expect_response(lambda response: response.request.method == "PUT"):
                marking.fill(field, text)
                marking.locator(field).blur()
        screenshot(marking, "hub-marking")
        assert scores(course) == {"ada": 2.5, "bo": 0}

        formgrader.get_by_role("link", name="Manage Assignments").first.click()
        press(formgrader, teacher, "generate-feedback", CHAPTER)
        press(formgrader, teacher, "release-feedback", CHAPTER)

        ada.get_by_role("button", name="Fetch Feedback").click()
        ada.get_by_text("view feedback").click()
        screenshot(ada, "hub-assignment-list")
        ada.locator(".jp-DirListing-item", has_text="first.html").dblclick()
        feedback = ada.frame_locator(".jp-HTMLViewer iframe").locator("body")
        expect(feedback).to_contain_text("2.5 / 6")
        expect(feedback).to_contain_text("Nearly.")
        screenshot(ada, "hub-feedback")
        feedback.get_by_role("link", name="Written question").click()
        expect(feedback.locator("#written_1:target")).to_be_in_viewport()


def test_grading_as_an_ordinary_user():
    with shared_machine("teacher") as machine:
        tests = " ".join(
            f"autograder/tests/{name}.py"
            for name in ("sandbox/test_containment", "notebook/test_repair", "grading/test_grade")
        )
        done = machine.run(
            "teacher", f"cd {REPOSITORY} && {PROGRAMS}/pytest -p no:cacheprovider {tests}"
        )
        assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr
