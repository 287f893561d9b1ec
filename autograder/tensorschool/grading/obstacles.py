"""Tells a failure of the student's code from one that their own kernel may not have had."""

import re

from msgspec.structs import replace

from tensorschool.checking.judging.exceptions import STOPPED
from tensorschool.checking.model import Failure, Verdict
from tensorschool.notebook.planner import Planner, Step
from tensorschool.sandbox.protocol import Captured
from tensorschool.sandbox.supervisor import Outcome, Result

# Errors that tell of the machine, and not of the code.
_KINDS = {
    *(STOPPED, "EOFError", "FileNotFoundError", "ImportError", "MemoryError"),
    *("ModuleNotFoundError", "OSError", "OutOfMemoryError", "PermissionError", "UsageError"),
}
# The same in the words of the operating system, `torch.save` and `%run`.
_WORDS = re.compile(
    r"\[Errno -?\d+\]|cannot be opened|open file failed|Parent directory|File `.*` not found"
)


def obstacle_to(target: str, planner: Planner, outcome: Outcome) -> str:
    """What kept a failed target from running as it would in a kernel. Empty if nothing did."""
    visible, *hidden = _own_failures(outcome.results[target])
    for step, failure in _earlier_failures(target, planner, outcome):
        if _is_obstacle(failure) and failure not in visible:
            return _described(step, failure)
    for failure in filter(_is_obstacle, visible):
        stopped = failure.kind == STOPPED
        return failure.message if stopped else f"Your code raised {_briefly(failure)}."
    if any(_is_obstacle(failure) for failures in hidden for failure in failures):
        return "On a fresh case, your code used something that is missing here."
    needs_every_cell = planner.influences(target) != planner.influences(target, "lean")
    if outcome.ran_out_of_time and needs_every_cell:
        return "The cells took too long, so some of them were left out."
    return ""


def with_earlier_error(verdict: Verdict, planner: Planner, outcome: Outcome) -> Verdict:
    """Where a name is missing because an earlier cell failed, a verdict that says so."""
    own = _own_failures(outcome.results[verdict.exercise])[0]
    earlier = [p for p in _earlier_failures(verdict.exercise, planner, outcome) if p[1] not in own]
    causes = [(step, failure) for step, failure in earlier if _is_obstacle(failure)]
    if any(failure.kind == "NameError" for failure in own):
        causes += earlier
    elif verdict.status != "unattempted":
        return verdict
    if not causes:
        return verdict
    message = f"An earlier cell failed. {_described(*causes[0])}"
    return replace(
        verdict, message=message, cause="An earlier cell failed.", details=(), evidence=None
    )


def stopped_cells(planner: Planner, outcome: Outcome) -> list[str]:
    """A sentence for each limit that cells other than the targets met."""
    stops = [
        _described(planner.steps[index], failure)
        for index, failures in outcome.failures.items()
        for failure in failures
        if failure.kind == STOPPED
    ]
    if outcome.ran_out_of_time:
        stops.append("The cells took too long, so only those that answers need ran.")
    return stops


def _is_obstacle(failure: Failure) -> bool:
    return failure.kind in _KINDS or _WORDS.search(failure.message) is not None


def _own_failures(result: Result) -> list[list[Failure]]:
    """The errors of the target itself, by round."""
    if isinstance(result, Captured):
        return [[result.failure] if result.failure else []]
    return [
        list(filter(None, [attempt.stopped, *(seen.failure for seen in attempt.observations)]))
        for attempt in result.attempts
    ]


def _earlier_failures(
    target: str, planner: Planner, outcome: Outcome
) -> list[tuple[Step, Failure]]:
    """The errors of the cells that can affect the target."""
    failed = (
        sorted(outcome.failures.keys() & planner.influences(target)) if outcome.failures else []
    )
    return [(planner.steps[i], failure) for i in failed for failure in outcome.failures[i]]


def _described(step: Step, failure: Failure) -> str:
    first_line = step.source.strip().partition("\n")[0][:60]
    where = f"The cell that begins `{first_line}`"
    if failure.kind == STOPPED:
        return f"{where} {failure.message}."
    if failure.line and failure.line.text and "get_ipython()" not in failure.line.text:
        where = f"`{failure.line.text[:200]}`"
    return f"{where} raised {_briefly(failure)}."


def _briefly(failure: Failure) -> str:
    return f"{failure.kind}: {failure.message[:300]}".partition("\n")[0].rstrip(". ")
