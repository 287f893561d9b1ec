"""Grades one submission, from bytes to bytes. Local and cluster workers both run this."""

import re
import threading
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePosixPath

import msgspec
from msgspec.structs import replace

from tensorschool.checking.model import Verdict
from tensorschool.checking.values import Data
from tensorschool.display.verdicts import picture
from tensorschool.gradebook.results import LessonResult, Mark
from tensorschool.grading import workplace
from tensorschool.grading.assessing import VISIBLE_ONLY, output_of
from tensorschool.grading.autograded import autograded_notebook, work_by_mark
from tensorschool.grading.examining import Finding
from tensorschool.grading.keys import LessonKey
from tensorschool.grading.marking import Marking
from tensorschool.notebook import handed_in, reading
from tensorschool.notebook.handed_in import HandedIn, SubmittedNotebook
from tensorschool.notebook.lesson import Lesson, used_by
from tensorschool.notebook.matching import best_match
from tensorschool.notebook.notes import Note
from tensorschool.notebook.repair import Repaired
from tensorschool.sandbox import isolation
from tensorschool.sandbox.launcher import Launcher
from tensorschool.sandbox.protocol import Captured, Limits, Observed
from tensorschool.sandbox.supervisor import Sandbox

# Values cannot be forged, but an answer's process reports its own loops, memory and device.
_MEDDLING = re.compile(
    r"tensorschool\W+(import\W+)?(checking|grading|sandbox)|sys\.modules|gc\.get_"
)
_DOCUMENTS = {
    ".doc",
    ".docx",
    ".jpeg",
    ".jpg",
    ".md",
    ".odt",
    ".pages",
    ".pdf",
    ".png",
    ".rtf",
    ".txt",
}
_LONGEST_MODULE = 200_000  # characters that are shown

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


def grade_submission(packed_assignment: bytes, work: HandedIn) -> Graded:
    assignment, graded = _unpack(packed_assignment), Graded()
    warm_up(assignment.preload)
    notebooks, problems = handed_in.readable_notebooks(work, assignment.limits.notebook_mb)
    for lesson in assignment.lessons:
        master = reading.cells_of(lesson.notebook)
        others = {other.file for other in assignment.lessons} - {lesson.file}
        file, repaired = best_match(lesson, master, assignment.released, notebooks, others) or (
            "",
            Repaired(master),
        )
        if file:
            repaired.notes += [note for note in problems if note.file in (file, lesson.file)]
            result = _grade_lesson(
                assignment, lesson, work, file, notebooks[file], repaired, graded
            )
            if result.review:  # a file that was not read may be the cause
                result.notes.extend(n for n in problems if n not in result.notes)
        else:
            missing = Note("unreadable", f"No readable {lesson.file} was handed in.")
            verdicts = [
                Verdict(c.name, "unattempted", missing.text) for c in lesson.cells if c.is_automatic
            ]
            marks = {verdict.exercise: _mark(verdict, 0.0) for verdict in verdicts}
            result = LessonResult(
                "", marks, [], [missing, *problems], work_by_mark(lesson, repaired)
            )
        graded.lessons[lesson.name] = result
        graded.notebooks[lesson.name] = autograded_notebook(lesson, repaired, result)
    return graded


def _mark(verdict: Verdict, share: float) -> Mark:
    shown = picture(verdict)
    return Mark(verdict.status, verdict.message, verdict.cause, share, str(shown.html), shown.text)


def _grade_lesson(
    assignment: Assignment,
    lesson: Lesson,
    work: HandedIn,
    file: str,
    notebook: SubmittedNotebook,
    repaired: Repaired,
    earlier: Graded,
) -> LessonResult:
    place, file_notes = workplace.lay_out(work, file, assignment.files, assignment.starters)
    modules = {
        f"{d.module}.py": workplace.module_text(place, d.module)
        for d in lesson.exercises.values()
        if d.module
    }
    marking = Marking(
        lesson,
        assignment.keys[lesson.name],
        repaired,
        Sandbox(_worker.launcher, assignment.limits, place),
    )
    examination = marking.run()
    findings = examination.findings
    passed = {
        n
        for one in earlier.lessons.values()
        for n, mark in one.marks.items()
        if mark.status == "passed"
    }
    _judge_on_references(assignment, marking, findings, passed)
    notes = [*repaired.notes, *(n for n in file_notes if not n.file or n.file in modules)]
    notes += [Note("limit", text) for text in examination.stops]
    result = LessonResult(
        file,
        {},
        repaired.answered,
        notes,
        work_by_mark(lesson, repaired),
        {},
        [],
        {n: t[:_LONGEST_MODULE] for n, t in modules.items()},
    )
    for cell in lesson.graded:
        if finding := findings.get(cell.name):
            if (
                cell.name in notebook.passed
                and finding.share < 1
                and finding.verdict.cause != VISIBLE_ONLY
            ):
                finding.obstacle = (
                    finding.obstacle or "The saved notebook shows this check as passed."
                )
            _add_finding(result, finding, cell.is_automatic)
    for name, declaration in lesson.exercises.items():
        if text := modules.get(f"{declaration.module}.py"):
            result.work[name].append(
                "\n".join(text.split("\n")[workplace.definition_lines(text, name)])
            )
    _add_reviews(result, lesson, repaired, work, assignment)
    return replace(result, notes=list(dict.fromkeys(result.notes)))


def _judge_on_references(
    assignment: Assignment, marking: Marking, findings: dict[str, Finding], passed: set[str]
) -> None:
    """Gives an answer its points if it failed only because an answer that it uses did."""
    exercises = {n: one for lesson in assignment.lessons for n, one in lesson.exercises.items()}
    passed = passed | {name for name, finding in findings.items() if finding.share == 1}

    for name in marking.lesson.exercises:
        if name not in passed and (faulty := used_by(name, exercises) - passed):
            declarations = [one for one in exercises.values() if one.name in faulty]
            findings[name] = marking.on_top_of(findings[name], declarations, assignment.references)


def _add_finding(result: LessonResult, finding: Finding, is_automatic: bool) -> None:
    verdict, name, outcome = finding.verdict, finding.verdict.exercise, finding.result
    attempt = outcome.attempts[0] if isinstance(outcome, Observed) and outcome.attempts else None
    if finding.obstacle:
        result.review.append(name)
        result.notes.append(Note("not reproduced", f"`{name}`: {finding.obstacle}"))
        cause = "" if finding.obstacle in verdict.message else f"{finding.obstacle} "
        told = f"{cause}Your own kernel may differ here, so your instructor will look at it."
        verdict = replace(verdict, details=(*verdict.details, told))
    elif verdict.cause == VISIBLE_ONLY:
        result.notes.append(Note("visible only", f"`{name}`: {VISIBLE_ONLY}"))
    elif verdict.status == "passed" and attempt and any(s.failure for s in attempt.observations):
        result.notes.append(Note("unclear", f"`{name}`: {verdict.details[-1]}"))
    if is_automatic:
        result.marks[name] = _mark(verdict, finding.share)
    elif isinstance(outcome, Captured):
        result.outputs[name] = output_of(outcome)


def _add_reviews(
    result: LessonResult, lesson: Lesson, repaired: Repaired, work: HandedIn, assignment: Assignment
) -> None:
    """Asks a person to look where a blank answer may stand elsewhere, or code evades the rules."""
    given = {PurePosixPath(name).name for name in [*assignment.files, *handed_in.RECEIPTS]}
    paths = [PurePosixPath(name) for name in work.files if not handed_in.is_notebook(name)]
    documents = [str(p) for p in paths if p.suffix.lower() in _DOCUMENTS and p.name not in given]
    for cell in (c for c in lesson.cells if c.role == "manual" and c.id not in repaired.answered):
        if documents or cell.id in repaired.perhaps_answered:
            where = ", ".join(documents[:3]) or "another cell"
            result.review.append(cell.id)
            result.notes.append(
                Note("unclear", f"A hand-marked answer is blank, but it may be in {where}.")
            )
    own = [cell.source for cell in repaired.cells if not cell.id or cell.id in repaired.answered]
    own += [
        work.files[str(p)].decode(errors="replace")
        for p in paths
        if p.suffix == ".py" and p.name not in given
    ]
    if lesson.exercises and any(map(_MEDDLING.search, own)):
        text = "The code reaches into the checker. Read it for broken rules, such as loops."
        result.notes.append(Note("unclear", text))
