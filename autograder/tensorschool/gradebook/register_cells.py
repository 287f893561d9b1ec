"""Registers a chapter's lessons and cells in the gradebook."""

import json
from typing import Any

import nbformat
from nbgrader import api, utils

from tensorschool.authoring.edition import Notebook
from tensorschool.errors import Refusal
from tensorschool.notebook.chapter import Chapter

# Stock autograding takes its kernel from the gradebook. If it ever runs one of our chapters,
# because the config was not read, it fails on this name before it runs any student's code.
_NO_KERNEL = "tensorschool-config-was-not-loaded"


def register(gradebook: api.Gradebook, chapter: str, editions: dict[str, Notebook]) -> None:
    """Unlike nbgrader's own step, this adds and removes cells when submissions exist."""
    session = gradebook.db
    assignment = session.query(api.Assignment).filter_by(name=chapter).one_or_none()
    assignment = assignment or api.Assignment(chapter, course_id=gradebook.course_id)
    session.add(assignment)
    stored = {notebook.name: notebook for notebook in assignment.notebooks}
    kernel = json.dumps({"name": _NO_KERNEL, "display_name": _NO_KERNEL, "language": "python"})
    for lesson, edition in editions.items():
        notebook = stored.pop(lesson, None)
        notebook = notebook or api.Notebook(name=lesson, assignment=assignment)
        notebook.kernelspec = kernel
        session.add(notebook)
        _register_cells(session, notebook, edition["cells"])
    for notebook in stored.values():
        _register_cells(session, notebook, [])
        for row in [*notebook.submissions, notebook]:
            session.delete(row)
    session.commit()


def require_registered(gradebook: api.Gradebook, chapter: Chapter) -> None:
    """Refuses an ordinary assignment that has changed since nbgrader itself registered it."""
    stored = {
        notebook.name: {c.name: c.max_score for c in notebook.grade_cells + notebook.task_cells}
        for notebook in gradebook.find_assignment(chapter.name).notebooks
    }
    if stored != {one.name: {c.id: c.points for c in one.graded} for one in chapter.lessons}:
        raise Refusal(
            f"The graded cells of {chapter.name} are not those in the gradebook. Run "
            f"`nbgrader generate_assignment {chapter.name} --force` first."
        )


def _register_cells(
    session: Any, notebook: api.Notebook, cells: list[nbformat.NotebookNode]
) -> None:
    stored = {(type(row), row.name): row for row in notebook._base_cells + notebook.source_cells}
    for cell in (cell for cell in cells if cell.metadata.get("nbgrader", {}).get("grade_id")):
        labels = cell.metadata.nbgrader
        points = {"max_score": float(labels.get("points", 0)), "cell_type": cell.cell_type}
        source = {"cell_type": cell.cell_type, "locked": utils.is_locked(cell)}
        source |= {"source": cell.source, "checksum": labels.get("checksum")}
        for kind, applies, values in (
            (api.SourceCell, True, source),
            (api.GradeCell, utils.is_grade(cell), points),
            (api.TaskCell, utils.is_task(cell), points),
            (api.SolutionCell, utils.is_solution(cell), {}),
        ):
            if applies:
                row = stored.pop((kind, labels.grade_id), None)
                row = row or kind(name=labels.grade_id, notebook=notebook)
                for name, value in values.items():
                    setattr(row, name, value)
                session.add(row)
    for row in stored.values():
        grades, comments = getattr(row, "grades", None) or [], getattr(row, "comments", None) or []
        if any(g.manual_score is not None or g.extra_credit for g in grades) or any(
            comment.manual_comment for comment in comments
        ):
            raise Refusal(
                f"`{row.name}` is gone from {notebook.name}, but has marks or comments given by "
                "hand. Put it back, or clear those in Formgrader first."
            )
        for doomed in [*grades, *comments, row]:
            session.delete(doomed)
