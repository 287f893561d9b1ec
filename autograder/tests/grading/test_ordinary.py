"""`tensorschool grade` on an ordinary nbgrader assignment: nbgrader's own sample, ps1."""

import json
import shutil
from pathlib import Path

import nbgrader
import pytest
from nbgrader.api import Gradebook

from tensorschool.errors import Refusal
from tiny_course import run
from writing import graded, hand_in

GUIDE = Path(nbgrader.__file__).parent / "docs" / "source" / "user_guide"


def marks(root):
    with Gradebook(f"sqlite:///{root}/gradebook.db", root.name) as gradebook:
        return {
            (submission.student_id, notebook.name, grade.name): (
                grade.score,
                grade.needs_manual_grade,
            )
            for submission in gradebook.assignment_submissions("ps1")
            for notebook in submission.notebooks
            for grade in notebook.grades
        }


@pytest.fixture
def root(course):
    shutil.copytree(GUIDE / "source" / "ps1", course / "source" / "ps1")
    run(course, "nbgrader", "generate_assignment", "ps1")
    return course


def test_the_scores_are_stock_nbgraders(root, tmp_path):
    shutil.copytree(GUIDE / "submitted", root / "submitted", ignore=shutil.ignore_patterns("ps1_*"))
    hand_in(root, "blank", chapter="ps1")
    only_visible = {
        "squares": "def squares(n):\n    return [i * i for i in range(1, min(n, 2) + 1)]"
    }
    hand_in(root, "wrong", only_visible, chapter="ps1")
    twin = shutil.copytree(root, tmp_path / "course")
    run(twin, "nbgrader", "autograde", "ps1")
    run(root, "tensorschool", "grade", "ps1")
    assert not list(twin.glob("autograded/*/ps1/results.json"))
    ours, stock = marks(root), marks(twin)
    assert {key: score for key, (score, _) in ours.items()} == {
        key: score for key, (score, _) in stock.items()
    }
    assert len({score for score, _ in ours.values()}) > 2
    assert {key for key in stock if stock[key][1]} <= {key for key in ours if ours[key][1]}
    for command in (
        "tensorschool feedback ps1",
        "tensorschool report",
        "nbgrader generate_feedback ps1 --force",
    ):
        run(root, *command.split())
    run(root, "nbgrader", "autograde", "ps1", "--student", "hacker", "--force")
    assert (
        marks(root)["hacker", "problem1", "correct_squares"]
        == stock["hacker", "problem1", "correct_squares"]
    )


def test_damage_is_repaired(root):
    solution = json.loads((GUIDE / "source" / "ps1" / "problem1.ipynb").read_bytes())["cells"]
    right = {
        n: "".join(c["source"])
        for c in solution
        for n in ("squares", "sum_of_squares")
        if f"def {n}(" in "".join(c["source"])
    }
    for student in ("clean", "damaged"):
        path = hand_in(root, student, right, chapter="ps1") / "problem1.ipynb"
    notebook = json.loads(path.read_bytes())
    notebook["cells"] = [cell | {"metadata": {}, "id": ""} for cell in reversed(notebook["cells"])]
    path.with_name("Copy of problem1.ipynb").write_text(json.dumps(notebook))
    path.unlink()
    for result in graded(root, "ps1", "problem1").values():
        assert [mark.share for mark in result.marks.values()] == [1, 1, 1, 1]
        assert not [note for note in result.flags if "Several cells" in note.text]


def test_what_only_nbgrader_can_run_is_refused(root):
    hand_in(root, "ada", chapter="ps1")
    source = root / "source" / "ps1" / "problem1.ipynb"
    text = source.read_text()
    for old, new, words in (
        ('"points": 1', '"points": 5', "generate_assignment ps1 --force"),
        ('"language": "python"', '"language": "R"', "written in R"),
        ("assert squares(1) == [1]", "### AUTOTEST squares(1)", "AUTOTEST"),
    ):
        source.write_text(text.replace(old, new))
        with pytest.raises(Refusal, match=words):
            graded(root, "ps1")
