"""Makes `release/` from `source/`, and enters a chapter's cells in the gradebook."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
from nbgrader import api, utils

from tensorschool import notebooks
from tensorschool.authoring.edition import student_edition
from tensorschool.checking import records
from tensorschool.errors import Refusal
from tensorschool.files import shipped_edition
from tensorschool.grading import keys, workers
from tensorschool.grading.course import Course

# Stock autograding takes its kernel from the gradebook. If it ever runs one of our chapters,
# because the config was not read, it fails on this name before it runs any student's code.
_NO_KERNEL = "tensorschool-config-was-not-loaded"


def stored_record(course: Course, source: Path) -> Path | None:
    """A record that was made from this very code, which saves running the mistakes again."""
    chapter, stamp = source.parent.name, notebooks.stamp(source)
    for folder in (course.folder("release", chapter), shipped_edition() / chapter):
        path = folder / source.with_suffix(records.SUFFIX).name
        with suppress(Refusal, FileNotFoundError):
            if records.read(path).stamp == stamp:
                return path
    return None


def release(course: Course, chapter: str) -> None:
    editions = {source: student_edition(source) for source in course.lessons(chapter)}
    files = {}
    for source, edition in editions.items():
        files[source.name] = f"{nbformat.writes(edition)}\n".encode()
        if stored := stored_record(course, source):
            record = stored.read_bytes()
        else:
            with workers.processes(1) as pool:
                key = pool.submit(keys.work_out, source, plain(edition), None, None).result()
            record = records.to_bytes(key.record)
        files[source.with_suffix(records.SUFFIX).name] = record
    with course.gradebook() as gradebook:
        enter(gradebook, chapter, {source.stem: edition for source, edition in editions.items()})
        cells = {records.digest(c.id + c.source) for e in editions.values() for c in e.cells}
        with (course.private / f"{chapter}.released").open("a") as log:
            log.writelines(f"{digest}\n" for digest in cells - released_cells(course, chapter))
        target = course.folder("release", chapter)
        shutil.rmtree(target, ignore_errors=True)
        unreleased = shutil.ignore_patterns(".*", "*.ipynb", *course.directory.ignore)
        shutil.copytree(course.folder("source", chapter), target, ignore=unreleased)
        for name, content in files.items():
            (target / name).write_bytes(content)


def released_cells(course: Course, chapter: str) -> frozenset[str]:
    """Digests of every version of every cell that has been released."""
    path = course.private / f"{chapter}.released"
    return frozenset(path.read_text().split() if path.exists() else ())


def plain(notebook: nbformat.NotebookNode) -> dict[str, Any]:
    return dict(json.loads(json.dumps(notebook)))


def enter(
    gradebook: api.Gradebook, chapter: str, editions: dict[str, nbformat.NotebookNode]
) -> None:
    """Unlike nbgrader's own step, this adds and removes cells when submissions exist."""
    session = gradebook.db
    assignment = session.query(api.Assignment).filter_by(name=chapter).one_or_none()
    assignment = assignment or api.Assignment(chapter, course_id=gradebook.course_id)
    session.add(assignment)
    stored = {notebook.name: notebook for notebook in assignment.notebooks}
    kernel = json.dumps({"name": _NO_KERNEL, "display_name": _NO_KERNEL, "language": "python"})
    for lesson, edition in editions.items():
        notebook = stored.pop(lesson, None) or api.Notebook(name=lesson, assignment=assignment)
        notebook.kernelspec = kernel
        session.add(notebook)
        _enter_cells(session, notebook, edition.cells)
    for notebook in stored.values():
        _enter_cells(session, notebook, [])
        for row in [*notebook.submissions, notebook]:
            session.delete(row)
    session.commit()


def _enter_cells(session: Any, notebook: api.Notebook, cells: list[nbformat.NotebookNode]) -> None:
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
