"""Runs a notebook until each target has passed, or no other run could change its result.

The first run is the notebook as it stands, without the lesson's cells that no answer needs. What
fails there is tried again with those cells, and then in each further arrangement of the notebook.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from tensorschool.checking.judging.exceptions import STOPPED
from tensorschool.checking.model import Failure, Verdict
from tensorschool.notebook.planner import Effort, Planner, Step, targets_of
from tensorschool.sandbox.protocol import Captured
from tensorschool.sandbox.supervisor import Outcome, Result, Sandbox

_EFFORTS: tuple[Effort, ...] = ("quick", "thorough")
# Errors that tell of the machine and not of the code, so that a student's kernel may not have them.
_KINDS_FROM_OUTSIDE = {
    *(STOPPED, "EOFError", "FileNotFoundError", "ImportError", "MemoryError"),
    *("ModuleNotFoundError", "OSError", "OutOfMemoryError", "PermissionError", "UsageError"),
}
_WORDS_FROM_OUTSIDE = re.compile(
    r"\[Errno -?\d+\]|cannot be opened|open file failed|Parent directory|File `.*` not found"
)


@dataclass
class Finding:
    verdict: Verdict
    share: float  # of its points
    result: Result
    obstacle: str = ""  # what failed here that may have worked in the student's kernel


@dataclass
class Examination:
    findings: dict[str, Finding] = field(default_factory=dict)
    stops: list[str] = field(default_factory=list)  # the limits that other cells met


def examine(
    sandbox: Sandbox, arrangements: Iterable[list[Step]], assess: Callable[[str, Result], Finding]
) -> Examination:
    examination, tried = Examination(), set[tuple[str, tuple[str, ...]]]()
    findings = examination.findings
    for steps in arrangements:
        planner = None
        for effort in _EFFORTS:
            if not (
                left := [n for n in targets_of(steps) if n not in findings or findings[n].share < 1]
            ):
                break
            planner = planner or Planner(steps)
            left = [
                n
                for n in left
                if n not in findings or (n, planner.signature(n, effort)) not in tried
            ]
            if not left:
                continue
            outcome = sandbox.run(planner, left, effort)
            examination.stops += [] if findings else _stops(planner, outcome)
            for name in left:
                finding = assess(name, outcome.results[name])
                if finding.share < 1:
                    tried.add((name, planner.signature(name, effort)))
                    _explain(finding, planner, outcome)
                findings[name] = _better(findings.get(name, finding), finding)
    return examination


def _better(earlier: Finding, later: Finding) -> Finding:
    """The one with more points. Of equals the later, unless only the earlier found an attempt."""
    best = max(later, earlier, key=lambda one: (one.share, one.verdict.status != "unattempted"))
    best.obstacle = "" if best.share == 1 else later.obstacle or earlier.obstacle
    return best


def _from_outside(failure: Failure) -> bool:
    return failure.kind in _KINDS_FROM_OUTSIDE or bool(_WORDS_FROM_OUTSIDE.search(failure.message))


def _described(step: Step, failure: Failure) -> str:
    first_line = step.source.strip().partition("\n")[0][:60]
    if failure.kind == STOPPED:
        return f"The cell that begins `{first_line}` {failure.message}."
    where = (
        f"`{failure.line.text[:80]}`"
        if failure.line and failure.line.text
        else f"The cell that begins `{first_line}`"
    )
    return f"{where} raised {_briefly(failure)}."


def _briefly(failure: Failure) -> str:
    return f"{failure.kind}: {failure.message[:200]}".partition("\n")[0].rstrip(". ")


def _stops(planner: Planner, outcome: Outcome) -> list[str]:
    stops = [
        "The cells took too long, so only those that answers need ran."
    ] * outcome.ran_out_of_time
    for index, failures in outcome.failures.items():
        stops += [_described(planner.steps[index], f) for f in failures if f.kind == STOPPED]
    return list(dict.fromkeys(stops))


def _own_failures(result: Result) -> list[list[Failure]]:
    """The errors of the target itself, by round."""
    if isinstance(result, Captured):
        return [[result.failure] if result.failure else []]
    rounds = (
        [one.stopped, *(seen.failure for seen in one.observations)] for one in result.attempts
    )
    return [[failure for failure in failures if failure] for failures in rounds]


def _explain(finding: Finding, planner: Planner, outcome: Outcome) -> None:
    """Finds the obstacle, if any, and adds the error of an earlier cell that explains a failure."""
    name = finding.verdict.exercise
    visible, *hidden = _own_failures(finding.result)
    influences = planner.influences(name)
    earlier = [
        (_described(planner.steps[index], failure), failure)
        for index in sorted(outcome.failures.keys() & influences)
        for failure in outcome.failures[index]
        if failure not in visible
    ]
    obstacles = [
        f.message if f.kind == STOPPED else f"Your code raised {_briefly(f)}."
        for f in visible
        if _from_outside(f)
    ]
    obstacles += [text for text, failure in earlier if _from_outside(failure)]
    if any(_from_outside(failure) for failures in hidden for failure in failures):
        obstacles.append("On a fresh case, your code used something that is missing here.")
    if outcome.ran_out_of_time and influences != planner.influences(name, "quick"):
        obstacles.append("The cells took too long, so some of them were left out.")
    finding.obstacle = finding.obstacle or next(iter(obstacles), "")
    lacks_a_name = any(failure.kind == "NameError" for failure in visible)
    causes = [text for text, failure in earlier if _from_outside(failure)] or [
        text for text, _ in earlier if lacks_a_name
    ]
    if causes and (lacks_a_name or finding.verdict.status == "unattempted"):
        message = f"A cell that this depends on failed. {causes[0]}"
        cause = "An earlier cell failed."
        finding.verdict = replace(
            finding.verdict, message=message, cause=cause, details=(), evidence=None
        )
