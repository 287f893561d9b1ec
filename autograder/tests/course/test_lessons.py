"""The real course: proved, up to date, and running from top to bottom."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

from tensorschool.authoring import build
from tensorschool.authoring.audit import audit_lesson
from tensorschool.notebook import reading
from tiny_course import REPOSITORY

SOLUTIONS, EDITION = REPOSITORY / "solutions", REPOSITORY / "notebooks"
LESSONS = [path.relative_to(SOLUTIONS).as_posix() for path in sorted(SOLUTIONS.glob("*/*.ipynb"))]
each_lesson = pytest.mark.parametrize("lesson", LESSONS)


def exercises(path):
    return [name for cell in reading.cells_of(reading.read(path)) for name in cell.checks]


@each_lesson
def test_audit(lesson):
    assert audit_lesson(SOLUTIONS / lesson) == {name: [] for name in exercises(SOLUTIONS / lesson)}


@each_lesson
def test_the_edition_is_up_to_date(lesson):
    stale = [path for path, _ in build.lesson_changes(SOLUTIONS / lesson, EDITION)]
    assert not stale, "run `make notebooks`"


def test_contents_links_and_names():
    assert not [*build.index_changes(SOLUTIONS, EDITION), *build.orphans(SOLUTIONS, EDITION)]
    names = [name for lesson in LESSONS for name in exercises(SOLUTIONS / lesson)]
    assert len(names) == len(set(names)) >= 140
    for path in [*EDITION.glob("*.md"), *EDITION.glob("*/*.ipynb")]:
        for target in re.findall(r"\]\(([\w./-]+\.(?:ipynb|md))\)", path.read_text("utf-8")):
            assert (path.parent / target).exists()


@each_lesson
def test_the_untouched_edition_runs_to_its_end(lesson):
    path = EDITION / lesson
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": path.parent}}).execute()
    shown = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in shown if output.get("name") == "stderr"] == []
    texts = (output.get("data", {}).get("text/plain", "") for output in shown)
    verdicts = [text.partition("\n")[0] for text in texts if text.startswith(("○", "✓", "✗"))]
    assert verdicts == [f"○ {name}: not attempted" for name in exercises(path)]
