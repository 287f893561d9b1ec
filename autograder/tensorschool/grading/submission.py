"""Grades one submission, from bytes to bytes. Local and cluster workers both run this."""

import threading
from dataclasses import dataclass
from functools import lru_cache

import msgspec

from tensorschool import notebooks
from tensorschool.checking.exceptions import STOPPED
from tensorschool.checking.judge import judge
from tensorschool.checking.model import Attempt, Check, Round, Verdict
from tensorschool.checking.values import Data
from tensorschool.grading import handed_in, isolation
from tensorschool.grading.autograded import autograded_notebook
from tensorschool.grading.handed_in import HandedIn
from tensorschool.grading.keys import LessonKey
from tensorschool.grading.launcher import Launcher
from tensorschool.grading.protocol import Limits, Observe, Run
from tensorschool.grading.repair import Repaired
from tensorschool.grading.results import LessonResult, Mark, Note
from tensorschool.grading.supervisor import Step, supervise
from tensorschool.notebooks import Cell

VISIBLE_ONLY = "Right on the visible cases, but not on fresh ones of the same kinds."

_worker = threading.local()


class Assignment(Data, frozen=True):
    lessons: dict[str, LessonKey]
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
        master = notebooks.cells_of(key.edition)
        match = handed_in.best_match(lesson, master, notebooks.answer_ids(key.edition), files)
        own_problems = [note for note in problems if lesson in note.text]
        if match:
            file, repaired = match
            repaired.notes += own_problems
            verdicts = _run(key, repaired, work, assignment.limits)
        else:
            missing = Note("unreadable", f"No readable {lesson}.ipynb was handed in.")
            file, repaired = "", Repaired(master, [], [missing, *(own_problems or problems)])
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
    verdicts = {}
    for name, check in checks.items():
        attempts = outcome.attempts[name]
        verdicts[name] = verdict = _verdict(check, key.hidden.get(name), attempts)
        if verdict.message == VISIBLE_ONLY:
            repaired.notes.append(Note("visible only", f"`{name}`: {VISIBLE_ONLY}"))
        elif attempts[0].stopped and attempts[0].stopped.kind == STOPPED:
            repaired.notes.append(Note("limit", f"`{name}`: {verdict.message}"))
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


def _verdict(check: Check, hidden: Round | None, attempts: tuple[Attempt, ...]) -> Verdict:
    """Nothing of a failure on the fresh cases is told, since its evidence would reveal them."""
    verdict = judge(check, attempts[0])
    if verdict.status != "passed" or hidden is None:
        return verdict
    if len(attempts) > 1 and judge(check, attempts[1], hidden).status == "passed":
        return verdict
    return Verdict(check.task.name, "failed", VISIBLE_ONLY, VISIBLE_ONLY)
