"""Changes a case in ways that an exercise's generator may have left out."""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

from tensorschool.authoring.trying import with_arguments, with_numbers
from tensorschool.checking.judging.tolerance import is_floating
from tensorschool.checking.model import Case
from tensorschool.checking.values import Array, Fields, Numbers, Value, arrays


def wider_cases(case: Case, seed: int) -> Iterator[tuple[str, Case]]:
    """Changed copies of the case, each with a phrase for the change. Some may be invalid."""
    rng = np.random.default_rng(seed)
    changes: dict[str, Callable[[Numbers], Numbers]] = {
        "values of both signs": lambda x: x * rng.choice([-1, 1], x.shape),
        "larger values": lambda x: x * 10,
        "smaller values": lambda x: x / 10,
    }
    changed = [(phrase, _with_tensors(case, change)) for phrase, change in changes.items()]
    changed.append(("whole numbers, ties and zeros", with_arguments(case, _rounded)))
    for name, value in case.arguments.items():
        if type(value) is int:
            larger = replace(case, arguments=case.arguments | {name: value + 1})
            changed.append((f"`{name}={value + 1}`", larger))
    rank = max((len(array.shape) for array in arrays(Fields(case.arguments))), default=0)
    changed += [("other sizes", _longer(case, axis)) for axis in range(rank)]
    return ((phrase, one) for phrase, one in changed if one != case)


def _with_tensors(case: Case, change: Callable[[Numbers], Numbers]) -> Case:
    def changed(value: Value) -> Value:
        if isinstance(value, Array) and is_floating(value):
            return with_numbers(value, change(value.numbers))
        return value

    return with_arguments(case, changed)


def _rounded(value: Value) -> Value:
    if isinstance(value, Array) and is_floating(value):
        return with_numbers(value, value.numbers.round())
    return round(value, 0) if isinstance(value, float) else value


def _longer(case: Case, axis: int) -> Case:
    """With the first slice along `axis` repeated at the end, in each tensor that has that axis."""

    def longer(value: Value) -> Value:
        if not isinstance(value, Array) or axis >= len(value.shape) or not value.shape[axis]:
            return value
        numbers = np.concatenate([value.numbers, value.numbers.take([0], axis)], axis)
        grad = value.grad and longer(value.grad)
        return replace(value, shape=numbers.shape, data=numbers.tobytes(), strides=(), grad=grad)

    return with_arguments(case, longer)
