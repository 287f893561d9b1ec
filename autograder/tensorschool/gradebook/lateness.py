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
    """The file that marks a removed deadline. With it, an LMS's `late` label counts for nothing."""
    return course.private / f"{chapter}.lifted"


def days_late(course: Course, gradebook: api.Gradebook, chapter: str) -> dict[str, int]:
    """The days that each late student is late, rounded up. An unknown delay counts as one."""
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


def marks_with_penalties(course: Course, gradebook: api.Gradebook, chapter: str) -> Gradesheet:
    """The chapter's marks, with each penalty worked out from the present score and deadline."""
    days, percent = days_late(course, gradebook, chapter), course.settings.late_percent_per_day
    sheet = read_marks.read(gradebook, chapter)
    for student, lessons in sheet.marks.items():
        share = min(1.0, days.get(student, 0) * percent / 100)
        for lesson in lessons.values():
            lesson.penalty = round(share * lesson.earned, 6)
    return sheet


def store_penalties(course: Course, gradebook: api.Gradebook, chapter: str) -> Gradesheet:
    """Writes the penalties into the gradebook, where nbgrader's own pages and export read them."""
    sheet = marks_with_penalties(course, gradebook, chapter)
    lessons = (lesson for student in sheet.marks.values() for lesson in student.values())
    rows = [{"row": one.id, "late_submission_penalty": one.penalty or None} for one in lessons]
    write_rows(gradebook.db, NOTEBOOKS, [], rows)
    gradebook.db.commit()
    return sheet
