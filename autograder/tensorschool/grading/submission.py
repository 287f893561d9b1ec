"""Grades one submission, from bytes to bytes. Local and cluster workers both run this."""

import re
import threading
from dataclasses import dataclass
from functools import lru_cache

import msgspec

from tensorschool.checking.judging.exceptions import STOPPED
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.model import Attempt, Check, Round, Verdict
from tensorschool.checking.values import Data
from tensorschool.grading import handed_in
from tensorschool.grading.autograded import autograded_notebook
from tensorschool.grading.handed_in import HandedIn
from tensorschool.grading.keys import LessonKey
from tensorschool.notebook import reading
from tensorschool.notebook.reading import Cell
from tensorschool.notebook.repair import Repaired
from tensorschool.notebook.results import LessonResult, Mark, Note
from tensorschool.sandbox import isolation
from tensorschool.sandbox.launcher import Launcher
from tensorschool.sandbox.protocol import Limits, Observe, Run
from tensorschool.sandbox.supervisor import Step, supervise

VISIBLE_ONLY = "Right on the visible cases, but not on fresh ones of the same kinds."

# Values cannot be forged, but an answer's process reports its own loops, memory and device.
_MEDDLING = re.compile(r"tensorschool\W+(import\W+)?(checking|grading)|sys\.modules|gc\.get_")

_worker = threading.local()


class Assignment(Data, frozen=True):
    lessons: dict[str, LessonKey]
    released: frozenset[str]  # digests of cells, in every version that students may have
    limits: Limits
    preload: tuple[str, ...]


@dataclass(frozen=True)
class Graded:
    lessons: dict[str, LessonResult]
    notebooks: dict[str, bytes]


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
    assignment = _unpack(packed_assignment)
    warm_up(assignment.preload)
    files, problems = handed_in.readable_notebooks(work, assignment.limits.notebook_mb)
    graded = Graded({}, {})
    for lesson, key in assignment.lessons.items():
        match = handed_in.best_match(lesson, key.edition, assignment.released, files)
        if match:
            file, repaired = match
            repaired.notes += [note for note in problems if note.file in (file, f"{lesson}.ipynb")]
            verdicts = _run(key, repaired, work, assignment.limits)
        else:
            missing = Note("unreadable", f"No readable {lesson}.ipynb was handed in.")
            file, repaired = "", Repaired(reading.cells_of(key.edition), [], [missing, *problems])
            verdicts = {n: Verdict(n, "unattempted", missing.text) for n in key.record.checks}
        marks = {name: Mark(v.status, v.message, v.cause) for name, v in verdicts.items()}
        graded.lessons[lesson] = LessonResult(file, marks, repaired.answered, repaired.notes)
        graded.notebooks[lesson] = autograded_notebook(key.edition, repaired, verdicts)
    return graded


def _run(key: LessonKey, repaired: Repaired, work: HandedIn, limits: Limits) -> dict[str, Verdict]:
    checks = key.record.checks
    steps: list[Step] = []
    for cell in (cell for cell in repaired.cells if cell.kind == "code"):
        steps += _steps(cell, key)
    outcome = supervise(_worker.launcher, steps, key.record.given, limits, work.modules)
    repaired.notes += [Note("limit", text) for text in outcome.stops]
    verdicts, given = {}, {cell.id for cell in repaired.cells} - {"", *repaired.answered}
    for name, check in checks.items():
        attempts = outcome.attempts[name]
        verdicts[name] = verdict = judge(check, attempts[0])
        if verdict.status == "passed" and not _passes_hidden(check, key.hidden.get(name), attempts):
            # Nothing more is told, since the evidence would reveal the fresh cases.
            verdicts[name] = Verdict(name, "failed", VISIBLE_ONLY, VISIBLE_ONLY)
            repaired.notes.append(Note("visible only", f"`{name}`: {VISIBLE_ONLY}"))
        elif attempts[0].stopped and attempts[0].stopped.kind == STOPPED:
            repaired.notes.append(Note("limit", f"`{name}`: {verdict.message}"))
        elif verdict.status == "passed" and any(s.failure for s in attempts[0].observations):
            repaired.notes.append(Note("unclear", f"`{name}`: {verdict.details[-1]}"))
    if any(_MEDDLING.search(cell.source) for cell in repaired.cells if cell.id not in given):
        text = "The code reaches into the checker. Read it for broken rules, such as loops."
        repaired.notes.append(Note("unclear", text))
    return verdicts


def _steps(cell: Cell, key: LessonKey) -> list[Step]:
    checks = key.record.checks
    name = cell.grade_id.removeprefix("check_")
    if name not in checks:
        return [Run(cell.source)]
    if name == cell.grade_id:
        return [Run(cell.source, (name,))]
    rounds = [checks[name].visible, key.hidden.get(name)]
    return [Observe(checks[name].task, tuple(one.cases for one in rounds if one))]


def _passes_hidden(check: Check, hidden: Round | None, attempts: tuple[Attempt, ...]) -> bool:
    if hidden is None:
        return True
    return len(attempts) > 1 and judge(check, attempts[1], hidden).status == "passed"
