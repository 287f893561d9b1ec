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
from tensorschool.gradebook import lateness
from tensorschool.gradebook.course import Course, Settings
from tensorschool.gradebook.register_cells import enter
from tensorschool.gradebook.write_marks import Scorer
from tensorschool.grading import assignment, autograded, handed_in, workers
from tensorschool.grading.handed_in import RECEIPTS, HandedIn
from tensorschool.grading.submission import Graded
from tensorschool.notebook import results
from tensorschool.notebook.results import Results
from tensorschool.sandbox import isolation
from tensorschool.sandbox.protocol import Limits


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
    chapter: str,
    settings: Settings,
    student: str = "*",
    force: bool = False,
    scheduler: str = "",
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """Grades those whose work, or whose checks, have changed since they were last graded."""
    sources, summary = course.lessons(chapter), Summary()
    students = course.chosen_students("submitted", chapter, student)
    if settings.isolation and not scheduler:
        isolation.require(hidden=course.root)
    limits = msgspec.convert(msgspec.to_builtins(settings), Limits)
    with course.gradebook() as gradebook, ExitStack() as cleanup:
        version = assignment.digest(course, sources, limits)
        editions = {source: student_edition(source) for source in sources}
        enter(gradebook, chapter, editions)
        scorer = Scorer(gradebook, chapter)
        recorded = set() if force else scorer.recorded()
        for name in filter(recorded.__contains__, students):
            if (old := _results_of_latest_work(course, chapter, name)) and old.key == version:
                summary.unchanged.append(name)
        if todo := sorted(set(students) - set(summary.unchanged)):
            advance(0, len(todo))
            preload = assignment.worth_preloading(editions, len(todo))
            size = workers.count(settings.workers, len(todo))
            pool = (
                workers.Cluster(cleanup, scheduler)
                if scheduler
                else workers.Local(cleanup, size, preload)
            )
            pool.assign(assignment.packed(course, chapter, editions, version, limits, preload))
            checks = assignment.checks_digest(sources)
            for name, work, graded in _share_out(course, chapter, todo, pool, summary):
                stored = Results(1, work.digest, version, graded.lessons, checks)
                folder = course.folder("autograded", chapter, name)
                _save(folder, scorer, name, work, graded.notebooks, stored)
                summary.add(name, graded)
                advance(len(summary.graded) + len(summary.faults), len(todo))
        lateness.settle(course, gradebook, chapter)
    return summary


def ungraded(course: Course, chapter: str) -> set[str]:
    """Those whose latest work has no grade by the chapter's present checks."""
    checks = assignment.checks_digest(course.lessons(chapter))
    return {
        student
        for student in course.students("submitted", chapter)
        if not ((old := _results_of_latest_work(course, chapter, student)) and old.is_for(checks))
    }


def _work(course: Course, chapter: str, student: str) -> HandedIn:
    return handed_in.collect(
        course.folder("submitted", chapter, student), course.settings.notebook_mb
    )


def _results_of_latest_work(course: Course, chapter: str, student: str) -> Results | None:
    old = results.read(course.folder("autograded", chapter, student))
    return old if old and old.work == _work(course, chapter, student).digest else None


def _share_out(
    course: Course,
    chapter: str,
    students: list[str],
    pool: workers.Local | workers.Cluster,
    summary: Summary,
) -> Iterator[tuple[str, HandedIn, Graded]]:
    """Only a few submissions are in memory at a time. After a fault, each gets one more try."""
    waiting, retried = deque(students), set()
    running: dict[Future[Graded], tuple[str, HandedIn]] = {}
    while waiting or running:
        room = 2 * pool.size
        while waiting and len(running) < room:
            student = waiting.popleft()
            with summary.faults_of(student):
                if re.search(r'[<>"\\]', student):
                    raise Refusal("Formgrader would take this id for markup. Rename its folder.")
                work = _work(course, chapter, student)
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
    scorer: Scorer,
    student: str,
    work: HandedIn,
    notebooks: dict[str, bytes],
    stored: Results,
) -> None:
    """The folder is written last: after a kill before then, this student is graded again."""
    old = results.read(folder)
    files = {f"{lesson}.ipynb": content for lesson, content in notebooks.items()}
    files |= {name: work.files[name] for name in RECEIPTS if name in work.files}
    try:
        time = lateness.time_in(files)
    except (ValueError, OverflowError):
        time, files["timestamp.txt"] = None, b""
        for result in stored.lessons.values():
            result.notes.append(results.Note("unclear", "timestamp.txt holds no time."))
    revised = {
        lesson: autograded.revised_cells(folder / f"{lesson}.ipynb", notebook)
        for lesson, notebook in notebooks.items()
        if old and old.work != stored.work
    }
    scorer.record(student, time, stored.lessons, old.lessons if old else {}, revised)
    replace_folder(folder, files | {results.FILE: msgspec.json.encode(stored)})
