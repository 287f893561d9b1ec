"""Recognises a known mistake by its behaviour."""

from collections.abc import Sequence

from msgspec.structs import replace

from tensorschool.checking.judging.compare import difference
from tensorschool.checking.model import Attempt, Check, Observation, Task, Trial, trials
from tensorschool.checking.values import Fields, Opaque, Other, Value, mapped


def behave_alike(task: Task, one: Attempt, other: Attempt) -> bool:
    """Whether two attempts break the same rules and agree on every trial."""
    count = max(len(one.observations), len(other.observations))
    return _rules_broken(one) == _rules_broken(other) and _agree(task, one, other, range(count))


def _rules_broken(attempt: Attempt) -> set[str]:
    return {breach.rule for breach in attempt.breaches}


def _agree(task: Task, one: Attempt, other: Attempt, places: Sequence[int]) -> bool:
    ones, others = one.observations, other.observations
    return all(
        place < min(len(ones), len(others))
        and not difference(task, _by_description(ones[place]), others[place])
        for place in places
    )


def _by_description(observation: Observation) -> Observation:
    """Lets a mistake that returns a generator, say, match any answer that returns one."""

    def described(value: Value) -> Value:
        return Other(value.text) if isinstance(value, Opaque) else value

    return replace(observation, result=mapped(observation.result, described))


def known_mistake(check: Check, attempt: Attempt, failed: Trial | None) -> str:
    """One that behaves alike throughout. Failing that, one that explains the first fault.

    An answer may have a second fault too, which shows only on the device or at an edge.
    """
    task, planned = check.task, trials(check.visible.cases)
    if task.prediction:
        return _known_misconceptions(check, attempt)
    for mistake in check.mistakes:
        if behave_alike(task, mistake.attempt, attempt):
            return mistake.explanation
    if failed is None or failed.on_device:
        return ""
    on_cpu = [place for place, trial in enumerate(planned) if not trial.on_device]
    edges = ("", failed.case.edge)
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


def _known_misconceptions(check: Check, attempt: Attempt) -> str:
    """A prediction's mistake names only the parts that it gets wrong, so several can apply."""

    def parts(one: Attempt) -> set[tuple[str, str]]:
        result = one.observations[0].result if one.observations else None
        return (
            {(k, repr(v)) for k, v in result.fields.items()}
            if isinstance(result, Fields)
            else set()
        )

    right, given = parts(check.visible.reference), parts(attempt)
    found: dict[frozenset[tuple[str, str]], str] = {}
    for mistake in check.mistakes:
        if (wrong := frozenset(parts(mistake.attempt) - right)) and wrong <= given:
            found.setdefault(wrong, mistake.explanation)
    widest = [wrong for wrong in found if not any(wrong < other for other in found)]
    if len(widest) == 1:
        return found[widest[0]]
    return " ".join(f"For {_keys(wrong)}: {found[wrong]}" for wrong in widest)


def _keys(parts: frozenset[tuple[str, str]]) -> str:
    return " and ".join(f"`{key}`" for key, _ in sorted(parts))
