"""Turns deadlines and extensions into the late penalties that the gradebook stores."""

from datetime import timedelta
from math import ceil

import msgspec
from nbgrader import api
from sqlalchemy import bindparam, select, update

from tensorschool.grading import gradesheet
from tensorschool.grading.course import Course
from tensorschool.grading.scores import NOTEBOOKS, SUBMISSIONS


class Import(msgspec.Struct, frozen=True):
    """What an LMS said of a submission, where nbgrader has no place for it."""

    late: bool = False  # without saying by how much
    attempt: int = 0  # grows with each attempt
    participant: str = ""  # Moodle's number for the student in this assignment
    feedback_prefix: str = ""  # begins the name of a file that the LMS should give back


def imports(course: Course, chapter: str) -> dict[str, Import]:
    path = course.private / f"{chapter}.imports.json"
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Import]) if path.exists() else {}


def save_imports(course: Course, chapter: str, imported: dict[str, Import]) -> None:
    draft = course.private / "imports.draft"
    draft.write_bytes(msgspec.json.encode(imported))
    draft.replace(course.private / f"{chapter}.imports.json")


def days_late(course: Course, gradebook: api.Gradebook, chapter: str) -> dict[str, int]:
    """Every day that has begun counts. Late by an unknown time counts as one."""
    assignment, imported = gradebook.find_assignment(chapter), imports(course, chapter)
    days = {}
    for row in gradebook.db.execute(select(SUBMISSIONS).filter_by(assignment_id=assignment.id)):
        if row.timestamp and assignment.duedate:
            over = row.timestamp - assignment.duedate - (row.extension or timedelta())
            days[row.student_id] = max(0, ceil(over / timedelta(days=1)))
        elif not row.extension:
            days[row.student_id] = int(imported.get(row.student_id, Import()).late)
    return {student: count for student, count in days.items() if count}


def settle(course: Course, gradebook: api.Gradebook, chapter: str) -> None:
    """A penalty is a share of the score, so it is worked out again whenever scores are used."""
    days, percent = days_late(course, gradebook, chapter), course.settings.late_percent_per_day
    changes = []
    for student, lessons in gradesheet.read(gradebook, chapter).items():
        share = min(1.0, days.get(student, 0) * percent / 100)
        for lesson in lessons.values():
            if (penalty := round(share * lesson.earned, 6)) != lesson.penalty:
                changes.append({"row": lesson.id, "late_submission_penalty": penalty or None})
    if changes:
        gradebook.db.execute(update(NOTEBOOKS).where(NOTEBOOKS.c.id == bindparam("row")), changes)
    gradebook.db.commit()
