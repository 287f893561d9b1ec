"""Writes each student's feedback pages from their autograded notebooks and the gradebook."""

import json
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from markupsafe import Markup

from tensorschool.display.pages import markdown, render
from tensorschool.errors import Refusal
from tensorschool.files import replace_folder
from tensorschool.gradebook import lateness
from tensorschool.gradebook.course import Course
from tensorschool.grading.assignment import checks_digest
from tensorschool.grading.autograded import OWN, as_typed
from tensorschool.notebook import reading, results


@dataclass
class Section:
    """One exercise or written question."""

    name: str
    cell: str  # the graded one
    statement: Markup
    work: list[str]
    verdict: Markup | None = None


def write_feedback(
    course: Course,
    chapter: str,
    student: str = "*",
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> list[str]:
    sources = course.lessons(chapter)
    titles = {path.stem: reading.title_of(path) for path in sources}
    checks = checks_digest(sources)
    students = course.chosen_students("autograded", chapter, student)
    with course.gradebook() as gradebook:
        grades = lateness.settle(course, gradebook, chapter)
        points, totals = grades.points, grades.totals
        for done, name in enumerate(students, 1):
            folder = course.folder("autograded", chapter, name)
            stored = results.read(folder)
            if (
                stored is None
                or not stored.is_for(checks)
                or name not in grades.marks
                or not set(stored.lessons) == set(points) == set(titles)
            ):
                raise Refusal(f"{name} needs grading first: run `tensorschool grade {chapter}`.")
            # nbgrader's release_feedback needs both receipts, though an LMS gives neither.
            files = {"timestamp.txt": b"", "submission_secret.txt": secrets.token_hex().encode()}
            files |= {path.name: path.read_bytes() for path in folder.glob("*.txt")}
            for lesson, result in stored.lessons.items():
                cells = json.loads((folder / f"{lesson}.ipynb").read_bytes())["cells"]
                page = render(
                    "feedback.html",
                    student=name,
                    chapter=chapter,
                    total=totals[name],
                    possible=grades.possible,
                    title=titles[lesson],
                    result=result,
                    marks=grades.marks[name][lesson],
                    points=points[lesson],
                    sections=[s for s in _sections(cells, result) if s.cell in points[lesson]],
                )
                files[f"{lesson}.html"] = page.encode()
                # Fetching looks a page up by the name that the student gave the file.
                if (stem := PurePosixPath(result.file).stem) and stem not in titles:
                    files[f"{stem}.html"] = page.encode()
            replace_folder(course.folder("feedback", chapter, name), files)
            advance(done, len(students))
    return students


@cache
def _statement(text: str) -> Markup:
    """The instructor's text from its last heading on."""
    return markdown(re.split(r"(?m)^##+ .*", text)[-1])


def _sections(cells: list[dict[str, Any]], result: results.LessonResult) -> list[Section]:
    sections = []
    statement, work = "", list[str]()
    for cell in cells:
        labels, is_code = cell["metadata"].get("nbgrader", {}), cell["cell_type"] == "code"
        name = cell["id"]
        if name.startswith(OWN) or labels.get("solution"):
            typed = not is_code and (name.startswith(OWN) or name in result.answered)
            work.append(as_typed(cell["source"]) if typed else cell["source"])
        elif not is_code and name != "grading-notes":
            statement = cell["source"]
        if "points" in labels:
            shown = [Markup(o["data"]["text/html"]) for o in cell.get("outputs", [])]
            title = name.removeprefix("check_")
            sections.append(Section(title, name, _statement(statement), work, *shown))
            work = []
    return sections
