"""Turns an attempt into a verdict."""

from msgspec.structs import replace

from tensorschool.checking.judging import exceptions, parts
from tensorschool.checking.judging.accuracy import scored
from tensorschool.checking.judging.compare import difference
from tensorschool.checking.judging.diagnosis import Miss, diagnose, raised
from tensorschool.checking.judging.mistakes import known_mistake
from tensorschool.checking.model import Attempt, Check, Failure, Round, Task, Verdict, trials


def judge(check: Check, attempt: Attempt, on: Round | None = None) -> Verdict:
    """The verdict on an attempt at the visible cases, or at the round `on`."""
    task, this_round = check.task, on or check.visible
    attempt, notes = scored(task, this_round.cases, this_round.labels, attempt)
    if attempt.told_of_gpu:
        notes.append(
            "Your code asks whether there is a GPU. This check answers yes, as a machine with one "
            "does even for inputs on the CPU, and uses the simulated device as that GPU."
        )
    verdict = _verdict(check, attempt, on, notes)
    if verdict.status == "failed" and not attempt.stopped:
        credit = parts.partial_credit(task, this_round, attempt)
    else:
        credit = parts.all_or_nothing(task, verdict.status == "passed")
    source = [f"This checks `{task.module}.py` as it was last saved."] if task.module else []
    details = (*verdict.details, *source)
    return replace(verdict, details=details, parts=credit, builds_on=attempt.builds_on)


def _verdict(check: Check, attempt: Attempt, on: Round | None, notes: list[str]) -> Verdict:
    task, this_round = check.task, on or check.visible
    if attempt.stopped:
        return raised(task, attempt.stopped)
    if attempt.blank:
        return Verdict(task.name, "unattempted", attempt.blank)
    misses, gaps = _misses(task, this_round, attempt)
    if not misses and len(attempt.observations) != len(this_round.reference.observations):
        return raised(task, Failure(exceptions.STOPPED, "Your code did not finish every case."))
    if not misses and not attempt.breaches:
        praise = "Right on the CPU." if gaps else _praise(task, this_round, attempt)
        return Verdict(task.name, "passed", praise, details=(*notes, *gaps))
    if attempt.untouched:
        then = "save the file" if task.module else "run its cell again"
        message = f"This is still the code that you were given. Change it, and {then}."
        seen = diagnose(task, this_round, attempt, misses, "", notes)
        details = (seen.message, *seen.details)
        return Verdict(task.name, "unattempted", message, "", details, seen.line, seen.evidence)
    # Known mistakes were observed on the visible cases, so they diagnose only those.
    known = known_mistake(check, attempt, misses[0].trial if misses else None) if on is None else ""
    return diagnose(task, this_round, attempt, misses, known, notes)


def _misses(task: Task, on: Round, attempt: Attempt) -> tuple[list[Miss], list[str]]:
    """The failing trials, clearest first. Device trials count only if every CPU trial passed."""
    misses: list[Miss] = []
    gaps = []
    rows = zip(trials(on.cases), on.reference.observations, attempt.observations, strict=False)
    for trial, expected, actual in rows:
        if trial.on_device and misses and not misses[0].trial.on_device:
            break
        if exceptions.is_excused(trial, actual.failure):
            gaps = [f"Your code cannot run on {attempt.device}, so the CPU's verdict stands."]
        elif found := difference(task, expected, actual):
            misses.append(Miss(trial, actual, found))
    misses.sort(key=lambda miss: (miss.rank, miss.size))
    return misses, gaps


def _praise(task: Task, on: Round, attempt: Attempt) -> str:
    if task.prediction:
        return "That is what happens."
    places = {attempt.device if trial.on_device else "the CPU": 0 for trial in trials(on.cases)}
    count = "the one case" if len(on.cases) == 1 else f"all {len(on.cases)} cases"
    return f"Right on {count}, on {' and on '.join(places)}."
