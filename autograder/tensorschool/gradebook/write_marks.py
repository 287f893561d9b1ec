"""Writes scores into nbgrader's gradebook, one transaction for each submission."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from nbgrader import api
from sqlalchemy import bindparam, insert, select, update

from tensorschool.gradebook.results import LessonResult
from tensorschool.notebook.labels import CHECK_PREFIX

# Plain tables: loading nbgrader's mapped rows runs a dozen subqueries for each.
STUDENTS, SUBMISSIONS = api.Student.__table__, api.SubmittedAssignment.__table__
NOTEBOOKS, GRADES = api.SubmittedNotebook.__table__, api.Grade.__table__
COMMENTS = api.Comment.__table__


def row_id(session: Any, table: Any, **identity: str) -> str:
    """The id of the row with these values, which is added if there is none."""
    found = session.scalar(select(table.c.id).filter_by(**identity))
    if found is None:
        found = identity.get("id") or api.new_uuid()
        session.execute(insert(table), {"id": found, **identity})
    return str(found)


def write_rows(
    session: Any, table: Any, new: list[dict[str, Any]], changed: list[dict[str, Any]]
) -> None:
    """Each of `changed` has its id under "row"."""
    if changed:
        session.execute(update(table).where(table.c.id == bindparam("row")), changed)
    if new:
        session.execute(insert(table), new)


@dataclass(frozen=True)
class _Lesson:
    """A lesson's rows in the gradebook. Cells go by their rows' ids."""

    id: str
    graded: dict[str, tuple[str, float]]  # name and points
    answers: dict[str, str]  # name
    tasks: list[str]  # what an instructor added in Lab to be marked by hand


class MarkWriter:
    def __init__(self, gradebook: api.Gradebook, chapter: str) -> None:
        self._session = gradebook.db
        assignment = gradebook.find_assignment(chapter)
        self._assignment = assignment.id
        self._lessons = {
            notebook.name: _Lesson(
                notebook.id,
                {c.id: (c.name, c.max_score) for c in notebook.grade_cells + notebook.task_cells},
                {c.id: c.name for c in notebook.solution_cells},
                [c.id for c in notebook.task_cells],
            )
            for notebook in assignment.notebooks
        }
        self._cells = [cell.id for lesson in assignment.notebooks for cell in lesson._base_cells]

    def recorded(self) -> set[str]:
        scored = select(SUBMISSIONS.c.student_id).distinct()
        scored = scored.select_from(SUBMISSIONS.join(NOTEBOOKS).join(GRADES))
        scored = scored.where(SUBMISSIONS.c.assignment_id == self._assignment)
        return set(self._session.scalars(scored.where(GRADES.c.auto_score.is_not(None))))

    def record(
        self,
        student: str,
        time: datetime | None,
        lessons: dict[str, LessonResult],
        earlier: dict[str, LessonResult],
        resubmitted: bool,
    ) -> None:
        """Stores one submission's marks. `earlier` are the results that they replace."""
        row_id(self._session, STUDENTS, id=student)
        submission = row_id(
            self._session, SUBMISSIONS, assignment_id=self._assignment, student_id=student
        )
        self._session.execute(update(SUBMISSIONS).filter_by(id=submission).values(timestamp=time))
        for name, result in lessons.items():
            lesson = self._lessons[name]
            notebook = row_id(
                self._session, NOTEBOOKS, assignment_id=submission, notebook_id=lesson.id
            )
            # Only on a change, since the instructor sets and clears this flag too.
            if result.flags != (earlier[name].flags if name in earlier else []):
                flag = update(NOTEBOOKS).filter_by(id=notebook).values(flagged=bool(result.flags))
                self._session.execute(flag)
            self._write_grades(notebook, lesson, result, earlier.get(name) if resubmitted else None)
            comments = {
                cell: {
                    "auto_comment": None
                    if answer in (*result.answered, *result.review)
                    else "No response."
                }
                for cell, answer in lesson.answers.items()
            } | dict.fromkeys(lesson.tasks, {"auto_comment": None})
            self._write(COMMENTS, notebook, self._rows(COMMENTS, notebook), comments)
        self._session.commit()

    def _write_grades(
        self, notebook: str, lesson: _Lesson, result: LessonResult, replaced: LessonResult | None
    ) -> None:
        """A mark given by hand stays. It is up for review if a resubmission changed its answer."""
        old, grades = self._rows(GRADES, notebook), {}
        for cell, (grade_id, points) in lesson.graded.items():
            name = grade_id if grade_id in result.work else grade_id.removeprefix(CHECK_PREFIX)
            score = _automatic_score(name, points, grade_id in lesson.answers.values(), result)
            review = score is None or name in result.review
            if cell in old and old[cell].manual_score is not None:
                names = result.work if cell in lesson.tasks else [name]
                revised = replaced is not None and any(
                    result.differs_from(replaced, n) for n in names
                )
                review = revised or old[cell].needs_manual_grade
            grades[cell] = {"auto_score": score, "needs_manual_grade": review}
        self._write(GRADES, notebook, old, grades)

    def _rows(self, table: Any, notebook: str) -> dict[str, Any]:
        # Naming the cells lets SQLite use nbgrader's index, which starts with the cell.
        query = (
            select(table).filter_by(notebook_id=notebook).where(table.c.cell_id.in_(self._cells))
        )
        return {row.cell_id: row for row in self._session.execute(query)}

    def _write(
        self, table: Any, notebook: str, old: dict[str, Any], values: dict[str, dict[str, Any]]
    ) -> None:
        changed = [{"row": old[cell].id, **v} for cell, v in values.items() if cell in old]
        new = [
            {"cell_id": c, "notebook_id": notebook, **v} for c, v in values.items() if c not in old
        ]
        write_rows(self._session, table, new, changed)


def _automatic_score(
    name: str, points: float, is_answer: bool, result: LessonResult
) -> float | None:
    """The automatic score, or None when a person must mark the cell."""
    if mark := result.marks.get(name):
        return round(points * mark.share, 6)
    has_work = name in (*result.answered, *result.review) if is_answer else bool(result.file)
    return None if has_work else 0.0
