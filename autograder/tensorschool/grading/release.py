"""Makes a chapter's folder in `release/`, once its checks are proved to work in the sandbox."""

from contextlib import ExitStack

from msgspec.structs import replace

from tensorschool.authoring.edition import Notebook, student_edition, to_bytes
from tensorschool.authoring.release_rules import require_releasable, withheld_advice
from tensorschool.checking import records
from tensorschool.checking.records import Record
from tensorschool.errors import Refusal
from tensorschool.files import replace_folder
from tensorschool.gradebook.course import Course
from tensorschool.gradebook.register_cells import register
from tensorschool.gradebook.results import LessonResult
from tensorschool.grading import assignment, workers
from tensorschool.notebook import reading
from tensorschool.notebook.chapter import Chapter
from tensorschool.notebook.handed_in import HandedIn, list_files
from tensorschool.notebook.labels import located
from tensorschool.notebook.lesson import Lesson, LessonCell
from tensorschool.sandbox import isolation


def release(course: Course, chapter: Chapter) -> None:
    require_releasable(chapter)
    editions = {lesson.name: student_edition(chapter, lesson) for lesson in chapter.lessons}
    # The package's own tests have proved the lessons that it ships.
    shipped = [assignment.shipped_record(chapter, lesson) for lesson in chapter.lessons]
    made = list(filter(None, shipped)) if all(shipped) else prove(course, chapter, editions)
    files = chapter.starter_files
    for lesson, record in zip(chapter.lessons, made, strict=True):
        files[lesson.file] = to_bytes(editions[lesson.name])
        files[lesson.name + records.SUFFIX] = records.to_bytes(record)
    with course.gradebook() as gradebook:
        register(gradebook, chapter.name, editions)
        cells = (cell for edition in editions.values() for cell in reading.cells_of(edition))
        course.add_released_cells(chapter.name, {cell.version for cell in cells})
        replace_folder(course.folder("release", chapter.name), files)


def withheld_notice(chapter: Chapter) -> str:
    """A sentence that names the files that students do not get. Empty if there are none."""
    names, more = ", ".join(chapter.withheld[:20]), len(chapter.withheld) - 20
    names += f" and {more} more" if more > 0 else ""
    return (
        names
        and f"Withheld from {chapter.name}, since chapter.toml does not release them: {names}."
    )


def is_released(course: Course, chapter: Chapter) -> bool:
    """Whether `release/` holds the chapter as it now is, and nothing else."""
    paths = list_files(course.folder("release", chapter.name))
    for lesson in chapter.lessons:
        notebook, record = (
            paths.pop(lesson.file, None),
            paths.pop(lesson.name + records.SUFFIX, None),
        )
        if not (notebook and record and records.read(record).stamp == chapter.stamp(lesson)):
            return False
        if notebook.read_bytes() != to_bytes(student_edition(chapter, lesson)):
            return False
    return {name: path.read_bytes() for name, path in paths.items()} == chapter.starter_files


def prove(course: Course, chapter: Chapter, editions: dict[str, Notebook]) -> list[Record]:
    """Refuses unless the references earn every point and the starters none. Returns the records."""
    limits = assignment.limits_for(chapter, course.settings)
    limits = replace(
        limits, isolation=limits.isolation and not isolation.obstacle()
    )  # our own code
    grader = assignment.grader_digest(course, chapter, limits)
    with ExitStack() as cleanup:
        pool = workers.Local(cleanup, 1, preload := assignment.worth_preloading(chapter, 1), limits)
        keys = assignment.lesson_keys(course, chapter, grader)
        pool.assign(assignment.packed(course, chapter, editions, keys, limits, preload))
        solved, blank = (pool.grade(own_work(chapter, editions, done)) for done in (True, False))
        for lesson in chapter.lessons:
            results = (future.result().lessons[lesson.name] for future in (solved, blank))
            _require_full_and_zero(chapter, lesson, *results)
    return [key.record for key in keys.values()]


def own_work(chapter: Chapter, editions: dict[str, Notebook], solved: bool) -> HandedIn:
    """A submission that holds the reference answers, or the untouched starters."""
    files = chapter.files | {
        n: (m.solved if solved else m.starter).encode() for n, m in chapter.modules.items()
    }
    for lesson in chapter.lessons:
        answers = {
            c.id: c.solved for c in lesson.cells if solved and c.role in ("answer", "manual")
        }
        edition = editions[lesson.name]
        cells = [
            cell | {"source": answers.get(cell["id"], cell["source"])} for cell in edition["cells"]
        ]
        files[lesson.file] = to_bytes(edition | {"cells": cells})
    return HandedIn(files, [])


def _require_full_and_zero(
    chapter: Chapter, lesson: Lesson, solved: LessonResult, blank: LessonResult
) -> None:
    for index, cell in enumerate(lesson.cells):
        with located(str(chapter.folder / lesson.file), index):
            if cell.points is not None and (problem := _problem(cell, solved)):
                raise Refusal(
                    f"the reference answer fails when it is graded. {problem}"
                    + withheld_advice(chapter, problem)
                )
            if cell.is_automatic and cell.points and blank.marks[cell.name].share:
                raise Refusal(
                    f"the untouched starter earns points for `{cell.name}`. Put more of the "
                    "answer inside the solution region, or add a case that the starter fails."
                )


def _problem(cell: LessonCell, result: LessonResult) -> str:
    if (mark := result.marks.get(cell.name)) and mark.share < 1:
        return result.review.get(cell.name, mark.message)
    return result.outputs[cell.name].error if cell.name in result.outputs else ""
