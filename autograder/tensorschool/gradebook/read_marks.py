"""Reads a whole chapter's marks from the gradebook at once."""

from collections import defaultdict
from dataclasses import dataclass, field

from nbgrader import api
from sqlalchemy import select

from tensorschool.gradebook.write_marks import COMMENTS, GRADES, NOTEBOOKS, SUBMISSIONS


@dataclass(slots=True)
class LessonMarks:
    id: str
    penalty: float
    flagged: bool
    scores: dict[str, float] = field(default_factory=dict)  # by cell, marks given by hand included
    awaiting: list[str] = field(default_factory=list)  # cells that a person has yet to mark
    comments: dict[str, str] = field(default_factory=dict)

    @property
    def earned(self) -> float:
        return sum(self.scores.values())


@dataclass(frozen=True)
class Gradesheet:
    marks: dict[str, dict[str, LessonMarks]]  # by student and lesson
    points: dict[str, dict[str, float]]  # what each cell is worth, by lesson

    @property
    def possible(self) -> float:
        return sum(sum(cells.values()) for cells in self.points.values())

    @property
    def totals(self) -> dict[str, float]:
        return {
            student: sum(lesson.earned - lesson.penalty for lesson in lessons.values())
            for student, lessons in self.marks.items()
        }

    @property
    def flagged(self) -> set[str]:
        """The students who have a notebook that is flagged in Formgrader."""
        return {
            s for s, lessons in self.marks.items() if any(one.flagged for one in lessons.values())
        }

    @property
    def awaiting(self) -> dict[str, list[str]]:
        """The lessons that a person has yet to mark, of each student who has any."""
        found = {s: [n for n, its in m.items() if its.awaiting] for s, m in self.marks.items()}
        return {student: lessons for student, lessons in found.items() if lessons}


def read(gradebook: api.Gradebook, chapter: str) -> Gradesheet:
    """The marks of every graded student. One who has only an extension is left out."""
    assignment, session = gradebook.find_assignment(chapter), gradebook.db
    lessons = {notebook.id: notebook.name for notebook in assignment.notebooks}
    cells = {c.id: c.name for notebook in assignment.notebooks for c in notebook._base_cells}
    sheet: dict[str, dict[str, LessonMarks]] = defaultdict(dict)
    by_id, owners, graded = {}, {}, set()
    query = select(NOTEBOOKS, SUBMISSIONS.c.student_id).select_from(NOTEBOOKS.join(SUBMISSIONS))
    for row in session.execute(query.where(SUBMISSIONS.c.assignment_id == assignment.id)):
        by_id[row.id] = LessonMarks(row.id, row.late_submission_penalty or 0.0, row.flagged)
        sheet[row.student_id][lessons[row.notebook_id]] = by_id[row.id]
        owners[row.id] = row.student_id
    for row in session.execute(select(GRADES).where(GRADES.c.cell_id.in_(cells))):
        score = row.auto_score if row.manual_score is None else row.manual_score
        marks = by_id[row.notebook_id]
        marks.scores[cells[row.cell_id]] = 0.0 if score is None else score + (row.extra_credit or 0)
        marks.awaiting += [cells[row.cell_id]] if row.needs_manual_grade else []
        if score is not None:
            graded.add(owners[row.notebook_id])
    written = COMMENTS.c.cell_id.in_(cells) & COMMENTS.c.manual_comment.is_not(None)
    for row in session.execute(select(COMMENTS).where(written)):
        by_id[row.notebook_id].comments[cells[row.cell_id]] = row.manual_comment
    points = {
        notebook.name: {c.name: c.max_score for c in notebook.grade_cells + notebook.task_cells}
        for notebook in assignment.notebooks
    }
    return Gradesheet({student: sheet[student] for student in sorted(graded)}, points)
