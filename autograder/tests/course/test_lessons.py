"""The real course: proved, up to date, and running from top to bottom."""

import ast
import re

import nbformat
import pytest
from nbclient import NotebookClient

import tensorschool
from tensorschool import viz
from tensorschool.authoring import build
from tensorschool.authoring.audit import audit_lesson
from tensorschool.authoring.edition import student_edition
from tensorschool.classroom.setup import init
from tensorschool.gradebook.course import Course
from tensorschool.grading.release import prove
from tensorschool.notebook.code import analyse
from tiny_course import REPOSITORY

SOLUTIONS, EDITION = REPOSITORY / "solutions", REPOSITORY / "notebooks"
COURSE = build.read_course(SOLUTIONS)
LESSONS = {f"{c.name}/{lesson.name}": (c, lesson) for c in COURSE for lesson in c.lessons}
each_lesson = pytest.mark.parametrize(("chapter", "lesson"), LESSONS.values(), ids=LESSONS)


@each_lesson
def test_audit(chapter, lesson):
    found = {name: one.faults + one.advice for name, one in audit_lesson(chapter, lesson).items()}
    assert found == {name: [] for name in lesson.exercises}


@each_lesson
def test_the_edition_is_up_to_date(chapter, lesson):
    stale = [path for path, _ in build.lesson_changes(COURSE, chapter, lesson, EDITION)]
    assert not stale, "run `make notebooks`"


@pytest.mark.parametrize("chapter", COURSE, ids=lambda chapter: chapter.name)
def test_the_references_earn_all_points_and_the_starters_none(chapter, tmp_path):
    """`init` relies on this test, and does not prove a shipped chapter again."""
    init(tmp_path, chapter.folder)
    assert not list(tmp_path.glob(".tensorschool/*.cache"))
    editions = {lesson.name: student_edition(chapter, lesson) for lesson in chapter.lessons}
    assert len(prove(Course.open(tmp_path), chapter, editions)) == len(chapter.lessons)


@each_lesson
def test_only_public_names_are_imported(chapter, lesson):
    public = {"tensorschool": tensorschool.__all__, "tensorschool.viz": viz.__all__}
    for node in (node for cell in lesson.code_cells for node in analyse(cell.source).nodes):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tensorschool"):
            assert {alias.name for alias in node.names} <= set(public[node.module])


def test_contents_links_and_names():
    assert not [*build.other_changes(COURSE, EDITION), *build.orphans(SOLUTIONS, EDITION)]
    names = [name for _, lesson in LESSONS.values() for name in lesson.exercises]
    assert len(names) == len(set(names)) >= 140
    for path in [*EDITION.glob("*.md"), *EDITION.glob("*/*.ipynb")]:
        for target in re.findall(r"\]\(([\w./-]+\.(?:ipynb|md))\)", path.read_text("utf-8")):
            assert (path.parent / target).exists()


@each_lesson
def test_the_untouched_edition_runs_to_its_end(chapter, lesson):
    path = EDITION / chapter.name / lesson.file
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": path.parent}}).execute()
    shown = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in shown if output.get("name") == "stderr"] == []
    texts = (output.get("data", {}).get("text/plain", "") for output in shown)
    verdicts = [text.partition("\n")[0] for text in texts if text.startswith(("○", "✓", "✗"))]
    assert verdicts == [f"○ {name}: not attempted" for name in lesson.exercises]
