"""Deadlines and extensions, given in the course's time zone and stored in the gradebook."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from nbgrader import api
from sqlalchemy import update

from tensorschool.classroom.people import Roster
from tensorschool.errors import Refusal
from tensorschool.gradebook import lateness
from tensorschool.gradebook.course import Course
from tensorschool.gradebook.write_marks import STUDENTS, SUBMISSIONS, row_id


def set_deadline(course: Course, chapter: str, when: str, student: str = "") -> str:
    """With a student, this is their extension. `none` takes either away."""
    course.require(chapter)
    due = None if when.lower() == "none" else _in_utc(course, when)
    with course.gradebook() as gradebook:
        assignment = gradebook.find_assignment(chapter)
        if not student:
            if due is None:
                lateness.waiver(course, chapter).touch()
                for submission in assignment.submissions:
                    submission.extension = None  # nbgrader cannot add one to no deadline
            assignment.duedate = due
        elif assignment.duedate is None:
            raise Refusal(f"{chapter} has no deadline to extend. Set one for the class first.")
        elif due and due < assignment.duedate:
            raise Refusal(
                f"That is before the class's deadline, {shown(course, assignment.duedate)}."
            )
        else:
            _extend(course, gradebook, assignment, student, due)
        gradebook.db.commit()
        lateness.store_penalties(course, gradebook, chapter)
        due = due or assignment.duedate
    if due is None:
        return f"{chapter} has no deadline."
    percent = course.settings.late_percent_per_day
    policy = f"Each day late costs {percent:g}%." if percent else "Lateness is listed, and is free."
    return f"{chapter} is due{f' for {student}' * bool(student)} on {shown(course, due)}. {policy}"


def _extend(
    course: Course, gradebook: api.Gradebook, assignment: Any, student: str, due: datetime | None
) -> None:
    """nbgrader keeps an extension with the submission, so one may have to be opened early."""
    roster = Roster(gradebook)
    if student not in [*roster.students, *course.students("submitted", assignment.name)]:
        near = [
            s for s in roster.students if student.casefold() in f"{s} {roster.name(s)}".casefold()
        ]
        advice = (
            f"Do you mean {' or '.join(near[:3])}?"
            if near
            else "Add them with `tensorschool roster`."
        )
        raise Refusal(f"{student} is not an id in the gradebook. {advice}")
    row_id(gradebook.db, STUDENTS, id=student)
    submission = row_id(gradebook.db, SUBMISSIONS, assignment_id=assignment.id, student_id=student)
    extension = due - assignment.duedate if due else None
    gradebook.db.execute(update(SUBMISSIONS).filter_by(id=submission).values(extension=extension))


def shown(course: Course, utc: datetime) -> str:
    local = utc.replace(tzinfo=UTC).astimezone(course.timezone)
    return f"{local:%a %d %b %Y at %H:%M} {course.timezone}"


def _in_utc(course: Course, text: str) -> datetime:
    """nbgrader keeps times in UTC, without a zone. A deadline includes all of its last minute."""
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        raise Refusal(f"Cannot read {text!r} as a time. Write it like 2027-03-12 17:00.") from None
    with suppress(ValueError):
        when = datetime.combine(date.fromisoformat(text), time(23, 59))
    if when.tzinfo is None:
        when = when.replace(tzinfo=course.timezone)
        if when.utcoffset() != when.replace(fold=1).utcoffset():
            raise Refusal(f"The clocks change at {text} in {course.timezone}. Choose another time.")
    grace = timedelta(seconds=0 if when.second else 59)
    return when.astimezone(UTC).replace(tzinfo=None) + grace
