"""The command line as people use it, from a checkout and from a wheel."""

import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib.metadata import distributions
from pathlib import Path
from random import Random

import nbformat
import pytest
from packaging.specifiers import SpecifierSet

from tensorschool.classroom.demo import demo
from tensorschool.classroom.synthetic import fill_in
from tensorschool.grading.self_check import check_own
from tensorschool.sandbox import isolation
from tensorschool.sandbox.launcher import Launcher
from tiny_course import CHAPTER, FULL, REPOSITORY, RIGHT, Work, run, scores, write_solutions


def test_check(course):
    work = Work(
        course,
        "ada",
        RIGHT | {"double": "def double(x):\n    return x * x", "guess": "guess = ..."},
    )
    rows = json.loads(run(course, "tensorschool", "check", work.folder, "--json", code=1))
    statuses = {"double": "failed", "guess": "unattempted"}
    assert {r["exercise"]: r["status"] for r in rows} == dict.fromkeys(RIGHT, "passed") | statuses
    assert rows[0]["message"].startswith("A known mistake in double.")
    assert "1 of 1 passed" in run(work.folder, "tensorschool", "check", "second.ipynb")


def test_check_without_fork(course):
    work = Work(course, "ada", RIGHT | {"double": "import os\ndouble = lambda x: os._exit(1)"})
    ((_, verdicts),) = check_own(work.path, Launcher(fork=False))
    assert [verdict.status for verdict in verdicts] == ["failed", "passed", "passed", "passed"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("check nowhere", "does not exist"),
        ("check nbgrader_config.py", "is not a notebook"),
        ("check exchange", "no notebook"),
        (f"check source/{CHAPTER}", "no .checks file"),
        ("audit nowhere", "does not exist"),
        (f"audit release/{CHAPTER}", "Is this a solution?"),
        ("init new", "--from"),
        ("init new --from release", "no solution notebooks"),
        ("init new --from source --timezone Mars", "not a time zone"),
        ("grade 99-unknown", f"It has: {CHAPTER}"),
        (f"grade {CHAPTER}", "no work"),
        (f"feedback {CHAPTER}", "no work"),
        (f"import {CHAPTER} nowhere.zip", "No such file"),
        (f"import {CHAPTER} nbgrader_config.py", "not a zip"),
        (f"deadline {CHAPTER} 03/04/27", "Cannot read"),
        ("report", "Nothing has been graded"),
        ("start nbgrader_config.py --no-lab", "nbgrader_config.py"),
    ],
)
def test_bad_input_gets_one_line(course, arguments, words):
    said = run(course, "tensorschool", *arguments.split(), code=1)
    assert words in said and said.count("\n") == 1
    assert not (course / "new").exists()


def test_the_wrong_folder(tmp_path):
    assert "is not a course" in run(tmp_path, "tensorschool", "grade", CHAPTER, code=1)
    assert list(tmp_path.iterdir()) == []


def test_start_never_overwrites(tmp_path):
    run(tmp_path, "tensorschool", "start", "mine", "--no-lab")
    first, second, *_ = sorted(tmp_path.glob("mine/*/*.ipynb"))
    first.write_text("my work")
    second.unlink()
    first.with_suffix(".checks").write_text("from an older version")
    assert "Copied 2 new files" in run(tmp_path, "tensorschool", "start", "mine", "--no-lab")
    assert first.read_text() == "my work" and second.exists()


def test_init_in_an_existing_course_leaves_the_rest_to_nbgrader(tmp_path):
    write_solutions(tmp_path / "solutions")
    root = tmp_path / "old"
    (root / "source" / "ps1").mkdir(parents=True)
    config = "c = get_config()\nc.CourseDirectory.course_id = 'old'\n"
    config += f"c.Tensorschool.isolation = {not isolation.obstacle()}\n"
    (root / "nbgrader_config.py").write_text(config)
    labels = {"grade": True, "grade_id": "t", "points": 3, "locked": True, "solution": False}
    cell = nbformat.v4.new_code_cell(
        "assert True", metadata={"nbgrader": labels | {"schema_version": 3}}
    )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=[cell], metadata=kernel), root / "source/ps1/p.ipynb"
    )
    run(tmp_path, "tensorschool", "init", "old")
    run(root, "nbgrader", "generate_assignment", "ps1")
    shutil.copytree(root / "release" / "ps1", root / "submitted" / "ada" / "ps1")
    Work(root, "ada")
    run(root, "nbgrader", "autograde", "*")
    edited = root / "source" / CHAPTER / "first.ipynb"
    edited.write_text(edited.read_text().replace("Why?", "Why so?"))
    assert "has every chapter" in run(tmp_path, "tensorschool", "init", "old")
    assert (scores(root, "ps1"), scores(root)) == ({"ada": 3}, {"ada": FULL})
    assert "Why so?" in edited.read_text() and (root / "nbgrader_config.py").read_text() == config


def test_the_demo_gives_everyone_what_they_deserve(tmp_path):
    assert demo(REPOSITORY / "solutions" / "02-dimensions", tmp_path)
    given = scores(tmp_path / "synthetic-class", "02-dimensions")
    assert given["all-blank"] == 0 < given["partly-3"] < given["all-right"] >= 20
    assert len(list(tmp_path.glob("students/partly-3/02-dimensions/feedback/*/*.html"))) == 3


def test_what_is_pinned_installs_on_the_oldest_python():
    """Debian 12 has 3.11.2, and some packages ask for a later patch release."""
    lines = (REPOSITORY / "constraints.txt").read_text().splitlines()
    pinned = {line.partition("==")[0] for line in lines}
    asked = {d.name: d.metadata.get("Requires-Python") for d in distributions() if d.name in pinned}
    assert "nbgrader" in asked
    assert not {n: wish for n, wish in asked.items() if "3.11.0" not in SpecifierSet(wish or "")}


def test_the_wheel(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, REPOSITORY]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        lessons = [archive.read(name) for name in archive.namelist() if name.endswith(".ipynb")]
    assert len(lessons) == len(list(REPOSITORY.glob("solutions/*/*.ipynb")))
    assert not any(b"BEGIN SOLUTION" in text or b"HIDDEN TESTS" in text for text in lessons)

    # A new environment that borrows this one's libraries, but not its link to the checkout.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env" / "bin" / "python"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        wheel,
    ]
    subprocess.run(pip, check=True, capture_output=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.copy(Path(sys.executable).with_name("alembic"), python.parent)

    def installed(folder, *arguments):
        return run(folder, tmp_path / "env" / "bin" / "tensorschool", *arguments)

    solutions = REPOSITORY / "solutions" / "00-start"
    installed(tmp_path, "start", "mine", "--no-lab")
    deserved = fill_in(tmp_path / "mine" / "00-start", solutions, Random(0), 1, 0)
    assert "3 of 3 passed" in installed(tmp_path, "check", "mine/00-start")
    installed(tmp_path, "init", "class", "--from", solutions)
    shutil.copytree(tmp_path / "mine" / "00-start", tmp_path / "class/submitted/ada/00-start")
    installed(
        tmp_path / "class", "grade", "00-start", *["--no-isolation"] * bool(isolation.obstacle())
    )
    assert scores(tmp_path / "class", "00-start") == {"ada": deserved}
