"""Turns deadlines and extensions into the late penalties that the gradebook stores."""

from datetime import datetime, timedelta
from math import ceil
from pathlib import Path

from nbgrader import api
from nbgrader.utils import parse_utc
from sqlalchemy import select

from tensorschool.gradebook import lms_receipts, read_marks
from tensorschool.gradebook.course import Course
from tensorschool.gradebook.read_marks import Gradesheet
from tensorschool.gradebook.write_marks import NOTEBOOKS, SUBMISSIONS, write_rows


def time_in(files: dict[str, bytes]) -> datetime | None:
    """When the work was handed in, in UTC, if its receipt says."""
    text = files.get("timestamp.txt", b"").decode("utf-8-sig").strip()
    return parse_utc(text) if text else None


def waiver(course: Course, chapter: str) -> Path:
    """Exists once a deadline has been lifted. Then an LMS's word alone makes nobody late."""
    return course.private / f"{chapter}.lifted"


def days_late(course: Course, gradebook: api.Gradebook, chapter: str) -> dict[str, int]:
    """Every day that has begun counts. Late by an unknown time counts as one."""
    assignment, imported = gradebook.find_assignment(chapter), lms_receipts.read(course, chapter)
    if assignment.duedate is None and waiver(course, chapter).exists():
        return {}
    days = {}
    for row in gradebook.db.execute(select(SUBMISSIONS).filter_by(assignment_id=assignment.id)):
        if row.timestamp and assignment.duedate:
            over = row.timestamp - assignment.duedate - (row.extension or timedelta())
            days[row.student_id] = max(0, ceil(over / timedelta(days=1)))
        elif not row.extension and row.student_id in imported:
            days[row.student_id] = int(imported[row.student_id].late)
    return {student: count for student, count in days.items() if count}


def settle(course: Course, gradebook: api.Gradebook, chapter: str) -> Gradesheet:
    """A penalty is a share of the score, so it is worked out again whenever scores are used."""
    days, percent = days_late(course, gradebook, chapter), course.settings.late_percent_per_day
    sheet, changes = read_marks.read(gradebook, chapter), []
    for student, lessons in sheet.marks.items():
        share = min(1.0, days.get(student, 0) * percent / 100)
        for lesson in lessons.values():
            if (penalty := round(share * lesson.earned, 6)) != lesson.penalty:
                lesson.penalty = penalty
                changes.append({"row": lesson.id, "late_submission_penalty": penalty or None})
    write_rows(gradebook.db, NOTEBOOKS, [], changes)
    gradebook.db.commit()
    return sheet
