"""Grades a chapter for a class, from `submitted/` into `autograded/` and the gradebook."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from tensorschool.authoring.edition import student_edition
from tensorschool.errors import Refusal
from tensorschool.files import replace_folder
from tensorschool.gradebook import lateness, results
from tensorschool.gradebook.config import Settings
from tensorschool.gradebook.course import Course
from tensorschool.gradebook.register_cells import register, require_registered
from tensorschool.gradebook.results import Results
from tensorschool.gradebook.staleness import current_results
from tensorschool.gradebook.write_marks import MarkWriter
from tensorschool.grading import assignment, workers
from tensorschool.grading.submission import Graded
from tensorschool.notebook.chapter import Chapter
from tensorschool.notebook.handed_in import RECEIPTS, HandedIn
from tensorschool.notebook.notes import Note
from tensorschool.sandbox import isolation


@dataclass
class Summary:
    graded: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # these students have no new grade
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"Graded {len(self.graded)}; {len(self.unchanged)} already up to date."

    def add(self, student: str, graded: Graded) -> None:
        self.graded.append(student)
        for lesson, result in graded.lessons.items():
            self.notes += [f"{student}, {lesson}: {note.text}" for note in result.notes]

    @contextmanager
    def faults_of(self, student: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            kind = "" if isinstance(error, Refusal) else f"{type(error).__name__}: "
            self.faults[student] = f"{kind}{error}".partition("\n")[0]

    def raise_for_faults(self) -> None:
        causes = defaultdict(list)
        for student, cause in sorted(self.faults.items()):
            causes[cause].append(student)
        told = [f"No grade was recorded for {', '.join(who)}: {why}" for why, who in causes.items()]
        if told:
            raise Refusal(" ".join(told))


def grade(
    course: Course,
    name: str,
    settings: Settings,
    student: str = "*",
    force: bool = False,
    scheduler: str = "",
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Grades the students whose work, or whose chapter, has changed since they were last graded."""
    chapter, summary = course.chapter(name), Summary()
    students = course.chosen_students("submitted", name, student)
    require_gradable(chapter)
    if settings.isolation and not scheduler:
        isolation.require(hidden=course.root)
    elif not settings.isolation:
        summary.notes.append("Isolation is switched off: student code runs with all your rights.")
    limits = assignment.limits_for(chapter, settings)
    editions = {lesson.name: student_edition(chapter, lesson) for lesson in chapter.lessons}
    with course.gradebook() as gradebook, ExitStack() as cleanup:
        grader = assignment.grader_digest(course, chapter, limits)
        if chapter.ordinary:
            require_registered(gradebook, chapter)
        else:
            register(gradebook, name, editions)
        writer = MarkWriter(gradebook, name)
        for one in sorted(set() if force else writer.recorded().intersection(students)):
            if (old := current_results(course, chapter, one)) and old.grader == grader:
                summary.unchanged.append(one)
        if todo := sorted(set(students) - set(summary.unchanged)):
            advance(0, len(todo))
            preload = assignment.worth_preloading(chapter, len(todo))
            size = workers.count(settings.workers, len(todo))
            pool = (
                workers.Cluster(cleanup, scheduler, preload, limits)
                if scheduler
                else workers.Local(cleanup, size, preload, limits)
            )
            summary.notes += pool.notes
            keys = assignment.lesson_keys(course, chapter, grader)
            pool.assign(assignment.packed(course, chapter, editions, keys, limits, preload))
            for one, work, graded in _share_out(course, name, todo, pool, summary):
                stored = Results(2, work.digest, chapter.digest, grader, graded.lessons)
                folder = course.folder("autograded", name, one)
                _save(folder, writer, one, work, graded.notebooks, stored)
                summary.add(one, graded)
                advance(len(summary.graded) + len(summary.faults), len(todo))
        lateness.store_penalties(course, gradebook, name)
    return summary


def require_gradable(chapter: Chapter) -> None:
    """Refuses what only nbgrader's own engine can run."""
    for lesson in chapter.lessons:
        kernel = lesson.notebook.get("metadata", {}).get("kernelspec", {})
        language = kernel.get("language", "python")
        tests = (cell.source for cell in lesson.cells if cell.role == "test")
        autotest = any(re.search(r"(?m)^\s*#+ *(HASHED )?AUTOTEST", test) for test in tests)
        if autotest or language.lower() != "python":
            why = "uses nbgrader's AUTOTEST" if autotest else f"is written in {language}"
            raise Refusal(
                f"{chapter.folder / lesson.file} {why}, which only `nbgrader autograde` can run."
            )


def _share_out(
    course: Course,
    chapter: str,
    students: list[str],
    pool: workers.Local | workers.Cluster,
    summary: Summary,
) -> Iterator[tuple[str, HandedIn, Graded]]:
    """Yields submissions as they are graded, with few in memory. A fault is retried once."""
    waiting, retried = deque(students), set()
    running: dict[Future[Graded], tuple[str, HandedIn]] = {}
    while waiting or running:
        room = 2 * pool.size
        while waiting and len(running) < room:
            student = waiting.popleft()
            with summary.faults_of(student):
                if re.search(r'[<>"\\]', student):
                    raise Refusal("Formgrader would take this id for markup. Rename its folder.")
                work = course.work(chapter, student)
                running[pool.grade(work)] = student, work
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            student, work = running.pop(future)
            if future.exception() and student not in retried:
                retried.add(student)
                waiting.append(student)
            else:
                with summary.faults_of(student):
                    yield student, work, future.result()


def _save(
    folder: Path,
    writer: MarkWriter,
    student: str,
    work: HandedIn,
    notebooks: dict[str, bytes],
    stored: Results,
) -> None:
    """Stores the marks, and then the folder. After a kill in between, the work is graded again."""
    old = results.read(folder)
    files = {f"{lesson}.ipynb": content for lesson, content in notebooks.items()}
    files |= {name: work.files[name] for name in RECEIPTS if name in work.files}
    try:
        time = lateness.time_in(files)
    except (ValueError, OverflowError):
        time, files["timestamp.txt"] = None, b""
        for result in stored.lessons.values():
            result.notes.append(Note("unclear", "timestamp.txt holds no time."))
    resubmitted = old is not None and old.work != stored.work
    writer.record(student, time, stored.lessons, old.lessons if old else {}, resubmitted)
    replace_folder(folder, files | {results.FILE: msgspec.json.encode(stored)})
