"""Repeats an exercise's first case in other memory layouts, and in float64."""

from collections.abc import Callable, Iterator
from math import prod

from msgspec.structs import replace

from tensorschool.checking.model import Case
from tensorschool.checking.values import Array, Value, mapped


def _transposed(array: Array) -> Array:
    if sum(size > 1 for size in array.shape) < 2:
        return array
    return replace(array, strides=tuple(prod(array.shape[:i]) for i in range(len(array.shape))))


def _sliced(array: Array) -> Array:
    """Every second element of a larger tensor, with gaps that no single stride can bridge."""
    if prod(array.shape) < 2:
        return array
    padded = [2 * size + 1 for size in array.shape]
    strides = tuple(2 * prod(padded[axis + 1 :]) for axis in range(len(padded)))
    return replace(array, strides=strides, offset=1)


def _float64(array: Array) -> Array:
    if array.dtype != "float32":
        return array
    # The shortest decimals that give these floats, so that they stay legible.
    data = array.numbers.astype(str).astype("float64").tobytes()
    return replace(array, dtype="float64", data=data, grad=array.grad and _float64(array.grad))


_VARIATIONS = (
    ("layout", "non-contiguous input", _transposed),
    ("layout", "non-contiguous input", _sliced),
    ("float64", "float64 input", _float64),
)


def _varied(value: Value, change: Callable[[Array], Array]) -> Value:
    return mapped(value, lambda part: change(part) if isinstance(part, Array) else part)


def variations(case: Case, kinds: tuple[str, ...]) -> Iterator[Case]:
    for kind, edge, change in _VARIATIONS:
        if kind in kinds:
            arguments = {name: _varied(value, change) for name, value in case.arguments.items()}
            if arguments != case.arguments:
                yield replace(case, arguments=arguments, edge=edge)
