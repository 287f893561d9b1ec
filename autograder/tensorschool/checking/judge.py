"""Turns an attempt into a verdict, with the best diagnosis that the evidence supports."""

import ast
from collections.abc import Sequence

from tensorschool.checking import exceptions
from tensorschool.checking.accuracy import scored
from tensorschool.checking.compare import RESULT, Difference, close, difference, tolerance_for
from tensorschool.checking.model import (
    Attempt,
    Breach,
    Check,
    Evidence,
    Failure,
    Observation,
    Round,
    Task,
    Trial,
    Verdict,
    trials,
)
from tensorschool.checking.patterns import pattern
from tensorschool.checking.values import Array, Fields, size

Miss = tuple[Trial, Observation, Difference]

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


def judge(check: Check, attempt: Attempt, on: Round | None = None) -> Verdict:
    """Known mistakes were observed on the visible cases, so they diagnose only those."""
    task, this_round = check.task, on or check.visible
    if attempt.stopped:
        return _raised(task, attempt.stopped)
    if attempt.blank:
        return Verdict(task.name, "unattempted", attempt.blank)
    attempt, notes = scored(task, this_round.cases, this_round.labels, attempt)
    misses, gaps = _misses(task, this_round, attempt)
    if not misses and len(attempt.observations) != len(this_round.reference.observations):
        return _raised(task, Failure(exceptions.STOPPED, "Your code did not finish every case."))
    if not misses and not attempt.breaches:
        praise = "Right on the CPU." if gaps else _praise(task, this_round, attempt)
        return Verdict(task.name, "passed", praise, details=(*notes, *gaps))
    if attempt.untouched:
        message = "This is still the code that you were given. Change it, and run its cell again."
        seen = _diagnose(task, this_round, attempt, misses, "", notes)
        details = (seen.message, *seen.details)
        return Verdict(task.name, "unattempted", message, "", details, seen.line, seen.evidence)
    known = _known_mistake(check, attempt, misses) if on is None else ""
    return _diagnose(task, this_round, attempt, misses, known, notes)


def _misses(task: Task, on: Round, attempt: Attempt) -> tuple[list[Miss], list[str]]:
    """The failing trials, the most telling first. The device's count once the CPU's are right."""
    misses: list[Miss] = []
    gaps = []
    rows = zip(trials(on.cases), on.reference.observations, attempt.observations, strict=False)
    for trial, expected, actual in rows:
        if trial.on_device and misses and not misses[0][0].on_device:
            break
        if trial.on_device and not trial.case.only_on and exceptions.is_device_gap(actual.failure):
            gaps = [f"Your code cannot run on {attempt.device}, so the CPU's verdict stands."]
        elif found := difference(task, expected, actual):
            misses.append((trial, actual, found))
    misses.sort(key=lambda miss: (_rank(miss), size(Fields(miss[0].case.arguments))))
    return misses, gaps


def _rank(miss: Miss) -> tuple[bool, bool]:
    """A 1 by 1 input shows little, so an edge leads only if no ordinary case fails."""
    trial, _, found = miss
    return bool(trial.case.edge), found.kind in _BESIDE_THE_VALUES


def _praise(task: Task, on: Round, attempt: Attempt) -> str:
    if task.prediction:
        return "That is what torch does."
    places = {attempt.device if trial.on_device else "the CPU": 0 for trial in trials(on.cases)}
    count = "the one case" if len(on.cases) == 1 else f"all {len(on.cases)} cases"
    return f"Right on {count}, on {' and on '.join(places)}."


def behave_alike(task: Task, one: Attempt, other: Attempt) -> bool:
    """Whether two attempts break the same rules and agree on every trial."""
    count = max(len(one.observations), len(other.observations))
    return _rules_broken(one) == _rules_broken(other) and _agree(task, one, other, range(count))


def _rules_broken(attempt: Attempt) -> set[str]:
    return {breach.rule for breach in attempt.breaches}


def _agree(task: Task, one: Attempt, other: Attempt, places: Sequence[int]) -> bool:
    ones, others = one.observations, other.observations
    return all(
        place < min(len(ones), len(others)) and not difference(task, ones[place], others[place])
        for place in places
    )


def _known_mistake(check: Check, attempt: Attempt, misses: list[Miss]) -> str:
    """One that behaves alike throughout. Failing that, one that explains the first fault.

    An answer may have a second fault too, which shows only on the device or at an edge.
    """
    task, planned = check.task, trials(check.visible.cases)
    for mistake in check.mistakes:
        if behave_alike(task, mistake.attempt, attempt):
            return mistake.explanation
    if not misses or misses[0][0].on_device:
        return ""
    on_cpu = [place for place, trial in enumerate(planned) if not trial.on_device]
    edges = ("", misses[0][0].case.edge)
    for places in (on_cpu, [place for place in on_cpu if planned[place].case.edge in edges]):
        alike = [
            mistake.explanation
            for mistake in check.mistakes
            if _rules_broken(mistake.attempt) <= _rules_broken(attempt)
            and _agree(task, mistake.attempt, attempt, places)
        ]
        if len(alike) == 1:
            return alike[0]
    return ""


def _raised(task: Task, failure: Failure) -> Verdict:
    message = exceptions.report(failure)
    cause = message if failure.kind == exceptions.STOPPED else f"Raises {failure.kind}."
    details = tuple(filter(None, [exceptions.meaning(failure)]))
    return Verdict(task.name, "failed", message, cause, details, failure.line)


def _breach(breach: Breach) -> str:
    if breach.rule == "loop":
        return "Your code loops in Python, more times on larger inputs. This one asks for no loops."
    return f"Your code uses `{breach.rule}`, which this exercise asks you to do without."


def _diagnose(
    task: Task, on: Round, attempt: Attempt, misses: list[Miss], known: str, notes: list[str]
) -> Verdict:
    breaches = [_breach(breach) for breach in attempt.breaches]
    if not misses:
        message, *details = filter(None, [known, *breaches, "The results themselves are right."])
        return Verdict(task.name, "failed", message, message, (*details,), attempt.breaches[0].line)
    trial, observation, found = misses[0]
    failure = observation.failure
    if failure:
        seen, cause = exceptions.meaning(failure), _raised(task, failure).cause
    else:
        alike = [(miss[0].case, miss[2]) for miss in misses if _rank(miss) == _rank(misses[0])]
        seen = pattern(alike) or _advice(found)
        cause = _CAUSES.get(found.kind, f"Gets the {found.kind} wrong.")
    where = _where(on, attempt, misses)
    said = [known or seen, found.fact, where]
    # A broken rule needs another approach, so a detail of this one matters less.
    rule_first = breaches and not known and (trial.on_device or trial.case.edge)
    said, cause = ([*breaches, *said], breaches[0]) if rule_first else ([*said, *breaches], cause)
    message, *details = filter(None, [*said, *notes])
    if task.driver and (how := ast.get_docstring(ast.parse(task.driver).body[0])):  # type: ignore[arg-type]
        details.append(f"How this is checked: {' '.join(how.split())}")
    evidence = None if task.prediction else _evidence(task, trial, observation, found)
    line = failure.line if failure else None
    return Verdict(task.name, "failed", message, known or cause, (*details,), line, evidence)


def _advice(found: Difference) -> str:
    if found.kind == "type" and found.actual is None and found.subject == RESULT:
        return "Your function gives `None`, as one does when its `return` is missing."
    return ""


def _where(on: Round, attempt: Attempt, misses: list[Miss]) -> str:
    """Names the device, or the edges, to which the failure is confined."""
    if misses[0][0].on_device:
        passed_on_cpu = any(case.only_on != "device" for case in on.cases)
        return f"This happens on {attempt.device}{'; on the CPU all is well' * passed_on_cpu}."
    edges = dict.fromkeys(trial.case.edge for trial, _, _ in misses)
    if "" in edges or all(case.edge for case in on.cases):
        return ""
    named = " and with ".join(list(edges)[:2]) + ", among others" * (len(edges) > 2)
    return f"It is right on ordinary inputs, and goes wrong with {named}."


def _evidence(task: Task, trial: Trial, observation: Observation, found: Difference) -> Evidence:
    if found.kind in _BESIDE_THE_VALUES:
        return Evidence(trial.case.arguments, printed=observation.printed)
    want, got, wrong = found.expected, found.actual, None
    if isinstance(want, Array) and isinstance(got, Array) and want.shape == got.shape:
        right = close(want.numbers, got.numbers, tolerance_for(want.dtype, task.rules))
        wrong = Array("bool", want.shape, (~right).tobytes())
    return Evidence(trial.case.arguments, found.subject, want, got, wrong, observation.printed)
