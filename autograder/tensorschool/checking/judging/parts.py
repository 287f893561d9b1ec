"""Partial credit: decides which named parts of an exercise an attempt has earned.

To judge one part, it builds an observation that is the reference's in everything but that part,
and compares the two as usual.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from tensorschool.checking.judging import exceptions
from tensorschool.checking.judging.compare import difference
from tensorschool.checking.model import (
    CODE_RULES,
    Attempt,
    Observation,
    PartResult,
    Round,
    Task,
    trials,
)
from tensorschool.checking.values import Array, Compound, Fields, Items, Value

RESULT, GRADIENTS, DEVICE = "result", "gradients", "device"
GRADIENT_KEY = "gradient of "  # how a driver's keys for gradients begin


def value_parts(task: Task) -> list[str]:
    """The parts that are about what the answer computes."""
    return [name for name in task.parts if name != DEVICE and name not in CODE_RULES]


def possible_parts(task: Task, on: Round) -> list[str]:
    """The names that have something to judge in this exercise."""
    names = []
    for observation in on.reference.observations:
        result = observation.result
        keys = list(result.fields) if isinstance(result, Fields) else []
        names += keys
        if observation.gradients or any(key.startswith(GRADIENT_KEY) for key in keys):
            names.append(GRADIENTS)
        unnamed = observation.changed or observation.gradients and GRADIENTS not in task.parts
        if not keys or unnamed or RESULT in (_part_of(task, key) for key in keys):
            names.append(RESULT)
    if any(trial.on_device for trial in trials(on.cases)):
        names.append(DEVICE)
    return list(dict.fromkeys([*names, *task.rules.on_code]))


def all_or_nothing(task: Task, earned: bool) -> tuple[PartResult, ...]:
    return tuple(PartResult(name, points, earned) for name, points in task.parts.items())


def partial_credit(task: Task, on: Round, attempt: Attempt) -> tuple[PartResult, ...]:
    """The parts of an attempt that ran and is not entirely right."""
    if not task.parts or len(attempt.observations) != len(on.reference.observations):
        return all_or_nothing(task, False)
    faulty = {*_faulty_parts(task, on, attempt), *(breach.keyword for breach in attempt.breaches)}
    if not faulty or not faulty <= task.parts.keys() or faulty >= set(value_parts(task)):
        return all_or_nothing(task, False)
    return tuple(
        PartResult(name, points, name not in faulty) for name, points in task.parts.items()
    )


def _faulty_parts(task: Task, on: Round, attempt: Attempt) -> Iterator[str]:
    """A fault is the device's if the same part of the same case was right on the CPU."""
    right_on_cpu: set[tuple[int, str]] = set()
    rows = zip(trials(on.cases), on.reference.observations, attempt.observations, strict=True)
    for trial, expected, actual in rows:
        if exceptions.is_excused(trial, actual.failure):
            continue
        for part in {RESULT, *value_parts(task)}:
            found = difference(task, expected, _with_part(task, part, expected, actual))
            if not found:
                if not trial.on_device:
                    right_on_cpu.add((trial.number, part))
            elif DEVICE in task.parts and (trial.number, part) in right_on_cpu:
                yield DEVICE
            else:
                yield part


def _part_of(task: Task, key: str) -> str:
    """The part under which a key of the returned dict falls."""
    if key in value_parts(task):
        return key
    return GRADIENTS if GRADIENTS in task.parts and key.startswith(GRADIENT_KEY) else RESULT


def _with_part(task: Task, part: str, expected: Observation, actual: Observation) -> Observation:
    """The expected observation, with one part of it taken from the actual one."""
    if actual.failure:
        return actual
    want, got = expected.result, actual.result
    gradients_apart = GRADIENTS in task.parts and bool(expected.gradients)
    if gradients_apart:
        got = _tracked_like(want, got)
    if isinstance(want, Fields) and (isinstance(got, Fields) or part != RESULT):
        theirs = got.fields if isinstance(got, Fields) else {}
        kept = {key: value for key, value in want.fields.items() if _part_of(task, key) != part}
        got = Fields(kept | {k: v for k, v in theirs.items() if _part_of(task, k) == part})
    elif part != RESULT:
        got = want
    if gradients_apart and part == GRADIENTS:
        got = _tracked_like(actual.result, got)
    gradients_from = actual if part == (GRADIENTS if gradients_apart else RESULT) else expected
    rest = actual if part == RESULT else expected
    return replace(rest, result=got, gradients=gradients_from.gradients)


def _tracked_like(model: Value, value: Value) -> Value:
    """The value, with each tensor's `requires_grad` taken from its counterpart in the model."""
    if isinstance(model, Array) and isinstance(value, Array):
        return replace(value, requires_grad=model.requires_grad)
    if isinstance(model, Compound) and isinstance(value, Compound):
        return replace(value, content=_tracked_like(model.content, value.content))
    if isinstance(model, Items) and isinstance(value, Items):
        paired = tuple(map(_tracked_like, model.items, value.items))
        return replace(value, items=paired + value.items[len(paired) :])
    if isinstance(model, Fields) and isinstance(value, Fields):
        fields = {key: _tracked_like(model.fields.get(key), v) for key, v in value.fields.items()}
        return replace(value, fields=fields)
    return value
