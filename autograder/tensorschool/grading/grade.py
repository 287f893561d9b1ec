"""Grades a chapter for a class, from `submitted/` into `autograded/` and the gradebook."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from nbgrader.utils import parse_utc

from tensorschool.authoring.edition import student_edition
from tensorschool.errors import Refusal
from tensorschool.files import replace_folder
from tensorschool.grading import handed_in, isolation, keys, lateness, release, results, workers
from tensorschool.grading.course import Course, Settings
from tensorschool.grading.handed_in import RECEIPTS, HandedIn
from tensorschool.grading.protocol import Limits
from tensorschool.grading.scores import Scorer
from tensorschool.grading.submission import Assignment, Graded, grade_submission

# Slow to import, so a class loads them once if its lessons use the word.
_PRELOADED = {"optim": "torch._dynamo", "plt": "matplotlib.pyplot", "digits": "sklearn.datasets"}
_SMALLEST_CLASS = 4

Edition = dict[str, Any]


@dataclass
class Summary:
    graded: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # these students have no new grade
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"Graded {len(self.graded)}; {len(self.unchanged)} already up to date."

    def raise_for_faults(self) -> None:
        causes = defaultdict(list)
        for student, cause in sorted(self.faults.items()):
            causes[cause].append(student)
        if causes:
            told = (
                f"No grade was recorded for {', '.join(who)}: {why}" for why, who in causes.items()
            )
            raise Refusal(" ".join(told))


def chosen_students(course: Course, step: str, chapter: str, pattern: str) -> list[str]:
    excluded = course.directory.student_id_exclude.split(",")
    everyone = course.students(step, chapter)
    chosen = [
        s for s in everyone if (s == pattern or fnmatchcase(s, pattern)) and s not in excluded
    ]
    if not chosen:
        who = "" if pattern == "*" else f" for {pattern}"
        raise Refusal(f"There is no work on {chapter}{who} in {step}/.")
    return chosen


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
    sources = course.lessons(chapter)
    students = chosen_students(course, "submitted", chapter, student)
    if settings.isolation and not scheduler:
        _require_isolation(course)
    limits = msgspec.convert(msgspec.to_builtins(settings), Limits)
    with course.gradebook() as gradebook:
        ingredients = [*(path.read_bytes() for path in sources), repr(limits).encode()]
        run = _Run(course, chapter, limits, sha256(course.secret.join(ingredients)).hexdigest())
        editions = {source: student_edition(source) for source in sources}
        release.enter(gradebook, chapter, {source.stem: e for source, e in editions.items()})
        scorer = Scorer(gradebook, chapter)
        recorded = set() if force else scorer.recorded()
        run.summary.unchanged = [s for s in students if s in recorded and run.is_current(s)]
        todo = sorted(set(students) - set(run.summary.unchanged))
        if todo:
            advance(0, len(todo))
            plain = {source: release.plain(edition) for source, edition in editions.items()}
            for name, work, graded in run.graded(todo, plain, settings.workers, scheduler):
                run.save(scorer, name, work, graded)
                advance(len(run.summary.graded) + len(run.summary.faults), len(todo))
        lateness.settle(course, gradebook, chapter)
    return run.summary


def _require_isolation(course: Course) -> None:
    isolation.require()
    for path in isolation.readable():
        if course.root.resolve().is_relative_to(path):
            raise Refusal(
                f"Student code must be able to read {path}, so move the course out of it."
            )


@dataclass
class _Run:
    course: Course
    chapter: str
    limits: Limits
    key: str
    summary: Summary = field(default_factory=Summary)

    def _work(self, student: str) -> HandedIn:
        folder = self.course.folder("submitted", self.chapter, student)
        if re.search(r'[<>"\\]', student):
            raise Refusal("Formgrader would take this id for markup. Rename its folder.")
        if folder.is_symlink():
            return HandedIn({}, [results.Note("unreadable", "The submission is only a link.")])
        work = handed_in.collect(folder, self.limits.notebook_mb)
        _time_of(work)  # refuses a broken timestamp before any work is done
        return work

    def is_current(self, student: str) -> bool:
        old = results.read(self.course.folder("autograded", self.chapter, student))
        with self._faults_of(student):
            return old is not None and (old.key, old.work) == (self.key, self._work(student).digest)
        return False

    def _keys(self, editions: dict[Path, Edition]) -> dict[str, keys.LessonKey]:
        with workers.local(1) as pool:
            jobs = {
                source.stem: pool.submit(
                    keys.work_out,
                    source,
                    edition,
                    release.stored_record(self.course, source),
                    self.course.secret,
                )
                for source, edition in editions.items()
            }
            return {lesson: job.result() for lesson, job in jobs.items()}

    def graded(
        self, students: list[str], editions: dict[Path, Edition], wanted: int, scheduler: str
    ) -> Iterator[tuple[str, HandedIn, Graded]]:
        """Only a few submissions are in memory at a time, however large the class."""
        text = str(list(editions.values())) if len(students) >= _SMALLEST_CLASS else ""
        preload = tuple(module for word, module in _PRELOADED.items() if word in text)
        with workers.for_grading(scheduler, workers.count(wanted, len(students)), preload) as pool:
            assignment = Assignment(self._keys(editions), self.limits, preload)
            shared = pool.share(msgspec.msgpack.encode(assignment))
            waiting = students[::-1]
            running: dict[Future[Graded], tuple[str, HandedIn]] = {}
            while waiting or running:
                room = 2 * pool.size()
                while waiting and len(running) < room:
                    student = waiting.pop()
                    with self._faults_of(student):
                        work = self._work(student)
                        running[pool.executor.submit(grade_submission, shared, work)] = (
                            student,
                            work,
                        )
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    student, work = running.pop(future)
                    with self._faults_of(student):
                        yield student, work, future.result()

    @contextmanager
    def _faults_of(self, student: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            kind = "" if isinstance(error, Refusal) else f"{type(error).__name__}: "
            self.summary.faults[student] = f"{kind}{error}".partition("\n")[0]

    def save(self, scorer: Scorer, student: str, work: HandedIn, graded: Graded) -> None:
        """The folder is written last: after a kill before then, this student is graded again."""
        folder = self.course.folder("autograded", self.chapter, student)
        old = results.read(folder)
        new_work = old is not None and old.work != work.digest
        scorer.record(student, _time_of(work), graded.lessons, new_work)
        files = {f"{lesson}.ipynb": content for lesson, content in graded.notebooks.items()}
        files |= {name: work.files[name] for name in RECEIPTS if name in work.files}
        stored = results.Results(1, work.digest, self.key, graded.lessons)
        replace_folder(folder, files | {results.FILE: msgspec.json.encode(stored)})
        self.summary.graded.append(student)
        for lesson, result in graded.lessons.items():
            self.summary.notes += [f"{student}, {lesson}: {note.text}" for note in result.notes]


def _time_of(work: HandedIn) -> datetime | None:
    text = work.files.get("timestamp.txt", b"").decode("utf-8-sig", errors="replace").strip()
    try:
        return parse_utc(text) if text else None
    except (ValueError, OverflowError):
        raise Refusal(f"Its timestamp.txt holds no time: {text[:40]!r}.") from None
