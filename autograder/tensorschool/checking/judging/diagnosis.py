"""Puts a failure into words, and picks the input that shows it best."""

import ast
from typing import NamedTuple

from tensorschool.checking.judging import breaches, exceptions
from tensorschool.checking.judging.compare import RESULT, Difference
from tensorschool.checking.judging.patterns import pattern
from tensorschool.checking.model import (
    Attempt,
    Evidence,
    Failure,
    Observation,
    Round,
    Task,
    Trial,
    Verdict,
)
from tensorschool.checking.values import CPU, DEVICE, Fields, size

_CAUSES = {
    "changed": "Changes an argument.",
    "copy": "Shares memory where a copy was asked for.",
    "device": "Puts the result on the wrong device.",
    "dtype": "Returns the wrong dtype.",
    "prediction": "A wrong prediction.",
    "shape": "Returns the wrong shape.",
    "type": "Returns the wrong kind of value.",
    "values": "Returns wrong values.",
    "view": "Copies where a view was asked for.",
}
# Differences that leave the numbers themselves right.
_BESIDE_THE_VALUES = ("view", "copy", "identity", "strides", "graph", "device", "replaced")
_FEWEST_TELLING = 4  # numbers; a 1 by 1 input shows little


class Miss(NamedTuple):
    trial: Trial
    observation: Observation
    found: Difference

    @property
    def size(self) -> int:
        return size(Fields(self.trial.case.arguments))

    @property
    def rank(self) -> tuple[bool, bool]:
        """An ordinary case says more about the main fault than an edge does."""
        return bool(self.trial.case.edge), self.found.kind in _BESIDE_THE_VALUES

    @property
    def symptom(self) -> tuple[str, str]:
        return self.found.kind, exceptions.essence(self.observation.failure)


def raised(task: Task, failure: Failure) -> Verdict:
    message = exceptions.report(failure)
    cause = message if failure.kind == exceptions.STOPPED else f"Raises {failure.kind}."
    details = tuple(filter(None, [exceptions.meaning(failure)]))
    return Verdict(task.name, "failed", message, cause, details, failure.line)


def diagnose(
    task: Task, on: Round, attempt: Attempt, misses: list[Miss], mistake: str, notes: list[str]
) -> Verdict:
    """`misses` are sorted by rank. `mistake` is the explanation of a known mistake, if any."""
    broken = breaches.explained(task, attempt.breaches)
    if not misses:
        message, *details = filter(None, [mistake, *broken, "The results themselves are right."])
        first = attempt.breaches[0]
        cause = mistake or breaches.cause(first)
        return Verdict(task.name, "failed", message, cause, (*details,), first.line)
    (trial, observation, found), insight = _smallest(misses)
    failure = observation.failure
    if failure:
        insight, cause = exceptions.meaning(failure), raised(task, failure).cause
    else:
        insight, cause = (
            insight or _advice(found),
            _CAUSES.get(found.kind, f"Gets the {found.kind} wrong."),
        )
    sentences = [mistake or insight, found.fact, _where(on, attempt, misses)]
    # A broken rule needs another approach, so a detail of this one matters less.
    if broken and not mistake and (trial.on_device or misses[0].trial.case.edge):
        sentences, cause = [*broken, *sentences], breaches.cause(attempt.breaches[0])
    else:
        sentences += broken
    message, *details = filter(None, [*sentences, *notes, _how_checked(task)])
    evidence = None if task.prediction else _evidence(trial, observation, found)
    line = failure.line if failure else None
    return Verdict(task.name, "failed", message, mistake or cause, (*details,), line, evidence)


def _smallest(misses: list[Miss]) -> tuple[Miss, str]:
    """The smallest input that shows the main fault, and the pattern in it, if there is one."""
    lead = misses[0]
    peers = [(miss.trial.case, miss.found) for miss in misses if miss.rank == lead.rank]
    insight = pattern(peers)
    for miss in sorted(misses, key=lambda miss: miss.size):
        if _FEWEST_TELLING <= miss.size < lead.size and miss.symptom == lead.symptom:
            shown_there = pattern([(miss.trial.case, miss.found), *peers]) if insight else ""
            if shown_there or not insight:
                return miss, shown_there
    return lead, insight


def _how_checked(task: Task) -> str:
    (driver,) = ast.parse(task.driver or "pass").body
    how = ast.get_docstring(driver) if isinstance(driver, ast.FunctionDef) else None
    return f"How this is checked: {' '.join(how.split())}" if how else ""


def _advice(found: Difference) -> str:
    if found.kind == "type" and found.actual is None and found.subject == RESULT:
        return "Your function gives `None`, as one does when its `return` is missing."
    return ""


def _where(on: Round, attempt: Attempt, misses: list[Miss]) -> str:
    """Names the device, or the edges, to which the failure is confined."""
    if misses[0].trial.on_device:
        passed_on_cpu = any(case.only_on != "device" for case in on.cases)
        return f"This happens on {attempt.device}{'; on the CPU all is well' * passed_on_cpu}."
    edges = dict.fromkeys(trial.case.edge for trial, _, _ in misses)
    if "" in edges or all(case.edge for case in on.cases):
        return ""
    named = ", and also with ".join(list(edges)[:2]) + ", among others" * (len(edges) > 2)
    return f"It is right on ordinary inputs, and goes wrong with {named}."


def _evidence(trial: Trial, observation: Observation, found: Difference) -> Evidence:
    here = DEVICE if trial.on_device else CPU
    arguments = {name: here if v == DEVICE else v for name, v in trial.case.arguments.items()}
    if found.kind in _BESIDE_THE_VALUES:
        return Evidence(arguments, printed=observation.printed)
    want, got = found.expected, found.actual
    return Evidence(arguments, found.subject, want, got, found.wrong, observation.printed)
