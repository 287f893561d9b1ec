"""Grades one submission, from bytes to bytes. Local and cluster workers both run this."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache

import msgspec

from tensorschool.checking.values import Data
from tensorschool.gradebook.results import LessonResult
from tensorschool.grading import lesson_result, workplace
from tensorschool.grading.assessing import Finding
from tensorschool.grading.autograded import autograded_notebook
from tensorschool.grading.keys import LessonKey
from tensorschool.grading.marking import Marking
from tensorschool.notebook import handed_in, reading
from tensorschool.notebook.handed_in import HandedIn, SubmittedNotebook
from tensorschool.notebook.lesson import Lesson
from tensorschool.notebook.matching import best_match
from tensorschool.notebook.notes import Note
from tensorschool.notebook.repair import Repaired
from tensorschool.sandbox import isolation
from tensorschool.sandbox.launcher import Launcher
from tensorschool.sandbox.protocol import Gpu, Limits
from tensorschool.sandbox.supervisor import Sandbox

_worker = threading.local()


class Assignment(Data, frozen=True):
    lessons: tuple[Lesson, ...]  # here, each one's `notebook` is its student edition
    keys: dict[str, LessonKey]
    files: dict[str, bytes]
    starters: dict[str, str]  # of the answer modules
    references: dict[str, str]  # the code of the answers that others use
    released: frozenset[str]  # digests of cells, in every version that students may have
    limits: Limits
    preload: tuple[str, ...]
    gpu: Gpu | None = None  # each worker fills in its own


@dataclass(frozen=True)
class Graded:
    lessons: dict[str, LessonResult] = field(default_factory=dict)
    notebooks: dict[str, bytes] = field(default_factory=dict)


def warm_up(preload: tuple[str, ...]) -> None:
    """Starts this worker's warm process, if it has none."""
    if not hasattr(_worker, "launcher") or not _worker.launcher.alive:
        _worker.launcher = Launcher(preload)


@lru_cache(maxsize=1)
def _unpack(packed: bytes) -> Assignment:
    assignment = msgspec.msgpack.decode(packed, type=Assignment)
    if assignment.limits.isolation:
        isolation.require()
    return assignment


def grade_submission(packed_assignment: bytes, work: HandedIn, gpu: Gpu | None = None) -> Graded:
    assignment, graded = msgspec.structs.replace(_unpack(packed_assignment), gpu=gpu), Graded()
    warm_up(assignment.preload)
    notebooks, problems = handed_in.readable_notebooks(work, assignment.limits.notebook_mb)
    passed: set[str] = set()  # in the lessons so far
    for lesson in assignment.lessons:
        master = reading.cells_of(lesson.notebook)
        others = {other.file for other in assignment.lessons} - {lesson.file}
        if match := best_match(lesson, master, assignment.released, notebooks, others):
            file, repaired = match
            result = _grade_lesson(
                assignment, lesson, work, notebooks[file], file, repaired, passed
            )
            # A file that was not read may hold what is missing.
            lacking = result.review or any(m.status == "unattempted" for m in result.marks.values())
            relevant = [n for n in problems if lacking or n.file in (file, lesson.file)]
            result.notes[:] = dict.fromkeys([*result.notes, *relevant])
        else:
            repaired = Repaired(master)
            result = lesson_result.not_handed_in(lesson, repaired, problems)
        passed |= {name for name, mark in result.marks.items() if mark.status == "passed"}
        graded.lessons[lesson.name] = result
        graded.notebooks[lesson.name] = autograded_notebook(lesson, repaired, result)
    return graded


def _grade_lesson(
    assignment: Assignment,
    lesson: Lesson,
    work: HandedIn,
    notebook: SubmittedNotebook,
    file: str,
    repaired: Repaired,
    passed: set[str],
) -> LessonResult:
    used = {one.module for one in lesson.exercises.values() if one.module}
    place, file_notes = workplace.lay_out(work, file, assignment.files, assignment.starters)
    modules = {f"{name}.py": workplace.module_text(place, name) for name in sorted(used)}
    sandbox = Sandbox(_worker.launcher, assignment.limits, place, assignment.gpu)
    marking = Marking(lesson, assignment.keys[lesson.name], repaired, sandbox)
    examination = marking.run()
    findings = examination.findings
    _judge_on_references(assignment, marking, findings, passed)
    for finding in (findings[name] for name in notebook.passed & findings.keys()):
        if finding.share < 1 and not (finding.obstacle or finding.note):
            finding.obstacle = "The saved notebook shows this check as passed."
    result = lesson_result.result_of(lesson, file, repaired, findings, modules)
    result.notes.extend(note for note in file_notes if not note.file or note.file in modules)
    result.notes.extend(Note("limit", text) for text in examination.stops)
    given = [*assignment.files, *handed_in.RECEIPTS]
    lesson_result.flag_doubts(result, lesson, repaired, work.files, given)
    return result


def _judge_on_references(
    assignment: Assignment, marking: Marking, findings: dict[str, Finding], passed: set[str]
) -> None:
    """Gives an answer its points if it failed only because an answer that it uses did."""
    exercises = {n: one for lesson in assignment.lessons for n, one in lesson.exercises.items()}
    passed = passed | {name for name, finding in findings.items() if finding.share == 1}
    for name, check in marking.key.record.checks.items():
        if name not in passed and (faulty := {*check.task.uses} - passed):
            declarations = [one for one in exercises.values() if one.name in faulty]
            findings[name] = marking.on_top_of(findings[name], declarations, assignment.references)
