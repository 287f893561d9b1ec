"""Prepares an observation for use as the expected one. See docs/comparing.md.

A small element may be truly small, like a tiny probability, or small because large terms cancel.
Sound formulas agree on the digits of the first kind, but not of the second. Two measurements of
the author's own code tell them apart:

- Movement. The inputs are changed a lot, in one direction and then in the opposite one. A truly
  small element shrinks in one of the two. A cancelled one grows in both, to the size of its terms.
- Rounding error: the difference between a run in float32 and one in float64.
"""

import ast
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from tensorschool.authoring.trying import (
    OutOfTime,
    on_one_device,
    try_on,
    with_arguments,
    with_numbers,
)
from tensorschool.checking.judging.tolerance import (
    FLOAT32_TOLERANCE,
    compared,
    default_margin,
    dtype_of,
    float_leaves,
    is_floating,
    numbers_of,
    packed,
    tolerance_for,
    typical,
    within,
)
from tensorschool.checking.model import Attempt, Case, Observation, Rules, Task, trials
from tensorschool.checking.observing.capture import MOST_NUMBERS, MOST_PARTS
from tensorschool.checking.values import Array, Fields, Numbers, Opaque, Value, leaves
from tensorschool.errors import Refusal

_COARSEST = 0.01  # of an element's size; a default margin above this is replaced by a measured one
_DIRECTIONS, _LARGE_CHANGE, _SMALL_CHANGE = 4, 0.9, 0.003
# Another sound formula may round far worse than the reference does, and a few samples of the
# reference's error may all be small by chance. The short formats have too few digits for that.
_TIMES_ROUNDING, _TIMES_ROUNDING_IN_SHORT_FORMATS = 10_000, 4
_TIMES_ROUNDING_ABOVE_DEFAULT = 30

_NARROW = {"float64": "float32", "complex128": "complex64"}
_WIDE = dict.fromkeys(["float16", "bfloat16", "float32"], "float64") | {"complex64": "complex128"}
_PLAIN_CALL = "def _(answer, /, **arguments): return answer(*arguments.values())"

Leaves = dict[str, Array | float]


def refuse_uncomparable(task: Task, reference: Attempt) -> None:
    for observation in reference.observations:
        for _, leaf in leaves(compared(observation)):
            if isinstance(leaf, Opaque):
                cure = (
                    f"Use smaller cases, up to {MOST_NUMBERS:,} numbers and {MOST_PARTS:,} items "
                    "in all, or write a driver that returns a part of it."
                    if leaf.too_large
                    else "Write a driver that uses it and returns tensors or numbers. "
                    "For a model, the driver can return `module_behaviour(...)`."
                )
                problem = f"the reference gives {leaf.text}, which cannot be compared"
                raise Refusal(f"{task.name}: {problem}. {cure}")


def with_margins(answer: Any, task: Task, cases: tuple[Case, ...], attempt: Attempt) -> Attempt:
    """The answer's attempt, with a margin for each element wherever the default is too coarse."""
    measured: dict[object, tuple[Leaves, dict[str, bytes]]] = {}
    observations = []
    for trial, observation in zip(trials(cases), attempt.observations, strict=False):
        small = _with_small_elements(observation, task.rules)
        if not small:
            observations.append(observation)
            continue
        inputs = _without_layout(trial.case)
        if inputs not in measured:
            measured[inputs] = small, _measure(answer, task, trial.case, trial.number, small)
        first, margins = measured[inputs]
        # Other devices and layouts share margins, unless they have drawn other random numbers.
        shared = {
            path: margin
            for path, margin in margins.items()
            if _agree(first[path], small.get(path), task.rules, margin)
        }
        observations.append(replace(observation, margins=shared))
    return replace(attempt, observations=tuple(observations))


def _without_layout(case: Case) -> tuple[object, ...]:
    return tuple(
        (leaf.dtype, leaf.shape, leaf.data) if isinstance(leaf, Array) else repr(leaf)
        for _, leaf in leaves(Fields(case.arguments))
    )


def _agree(one: Array | float, other: Array | float | None, rules: Rules, margins: bytes) -> bool:
    if other is None or numbers_of(one).shape != numbers_of(other).shape:
        return False
    return one == other or bool(within(one, other, rules, margins).all())


def _with_small_elements(observation: Observation, rules: Rules) -> Leaves:
    found = {}
    for path, leaf in float_leaves(observation).items():
        sizes = np.abs(numbers_of(leaf))
        # A zero has no size of its own. It counts as 1, or as 0 where all are zero.
        smallest = np.where(sizes == 0, float(sizes.any()), sizes)
        if (_COARSEST * smallest < default_margin(sizes, tolerance_for(leaf, rules))).any():
            found[path] = leaf
    return found


def _measure(answer: Any, task: Task, case: Case, seed: int, small: Leaves) -> dict[str, bytes]:
    """Runs the answer on changed copies of the case, and returns the margins of `small`."""
    case = on_one_device(case)
    moved = [_scaled(case, n, s * _LARGE_CHANGE) for n in range(_DIRECTIONS) for s in (1, -1)]
    nearby = [case, _scaled(case, 0, _SMALL_CHANGE), _scaled(case, 0, -_SMALL_CHANGE)]
    narrow = [_cast(one, _NARROW) for one in nearby]
    wide = [_cast(one, _WIDE) for one in narrow]
    far, in_float32, in_float64 = (
        _run(answer, task, moved, seed, "float32"),
        _run(answer, task, narrow, seed, "float32"),
        _run(answer, task, wide, seed, "float64"),
    )
    inputs = [leaf for _, leaf in leaves(Fields(case.arguments)) if isinstance(leaf, Array | float)]
    scale = max((typical(numbers_of(one)) for one in inputs if is_floating(one)), default=0) or 1.0
    margins = {}
    for path, leaf in small.items():
        with np.errstate(all="ignore"):
            movements = np.array([_distance(leaf, leaf, run.get(path)) for run in far])
            coarse: list[Value] = [run.get(path) for run in in_float32]
            fine: list[Value] = [run.get(path) for run in in_float64]
            errors = [_rounding(leaf, *pair) for pair in zip(coarse, fine, strict=True)]
            noise = _is_noise(coarse, fine)
            found = _margins(leaf, task.rules, movements, np.fmax.reduce(errors), scale)
            margins[path] = packed(found + noise * tolerance_for(leaf, task.rules) * scale / 10)
    return margins


def _is_noise(narrow: list[Value], wide: list[Value]) -> bool:
    """Whether a result is zero but for rounding, so that only the inputs can give it a scale."""

    def largest(results: list[Value]) -> float:
        sizes = [np.abs(numbers_of(one)) for one in results if isinstance(one, Array | float)]
        return max((float(size.max(initial=0)) for size in sizes), default=np.nan)

    return largest(wide) <= largest(narrow) / 1000 or largest(narrow) == 0


def _margins(
    leaf: Array | float, rules: Rules, movements: Numbers, rounding: Numbers, input_scale: float
) -> Numbers:
    """`movements` come in opposite pairs. They and `rounding` are nan where a run failed."""
    sizes, tolerance = np.abs(numbers_of(leaf)), tolerance_for(leaf, rules)
    movement = np.fmax.reduce(np.minimum(movements[::2], movements[1::2]))
    # Without evidence that an element is truly small, it is judged like its neighbours.
    unexplained = ~(movement > 0) | np.isnan(rounding)
    neighbours = np.fmin(np.fmax(typical(sizes[sizes != 0]), np.fmax.reduce(movements)), 1)
    of_terms = tolerance * (np.nan_to_num(movement) + unexplained * neighbours)
    strictness = min(1.0, tolerance / FLOAT32_TOLERANCE)
    rounding = strictness * np.nan_to_num(rounding)
    if dtype_of(leaf) in ("float16", "bfloat16"):
        margins = of_terms + _TIMES_ROUNDING_IN_SHORT_FORMATS * rounding
    else:
        margins = of_terms + _TIMES_ROUNDING * rounding + _lost_beside_one(leaf)
    # The default is the limit, except where the reference's own error shows that it is too strict.
    own_error = np.minimum(_TIMES_ROUNDING_ABOVE_DEFAULT * rounding, tolerance * input_scale)
    limit = np.maximum(default_margin(sizes, tolerance), own_error)
    return np.asarray(np.minimum(margins, limit))


def _lost_beside_one(leaf: Array | float) -> Numbers:
    """The error of a formula like `1 - sigmoid(x)`, as long as it leaves the first digit right."""
    sizes = np.abs(numbers_of(leaf))
    largest = min(1.0, sizes[np.isfinite(sizes)].max(initial=0))
    epsilon = np.finfo("float64" if dtype_of(leaf) in _NARROW else "float32").eps
    return np.asarray(np.fmin(4 * epsilon * largest, sizes / 4))


def _distance(like: Array | float, one: Value, other: Value) -> Numbers:
    """How far apart two results are in each element, or nan where one of them is unusable."""
    shape = numbers_of(like).shape
    if isinstance(one, Array | float) and isinstance(other, Array | float):
        first, second = numbers_of(one), numbers_of(other)
        if first.shape == second.shape == shape:
            distance = np.abs(first - second)
            return np.where(np.isfinite(distance), distance, np.nan)
    return np.full(shape, np.nan)


def _rounding(like: Array | float, narrow: Value, wide: Value) -> Numbers:
    """The difference between the two precisions. It is unknown if the code fixes its own dtype."""
    fixed = isinstance(wide, Array) and wide.dtype not in _NARROW
    return _distance(like, narrow, None if fixed else wide)


def _run(answer: Any, task: Task, cases: list[Case], seed: int, dtype: str) -> list[Leaves]:
    """The floats that the answer gives on each case, with this seed and this default dtype."""
    driver = _prepared(task.driver or _PLAIN_CALL, seed, dtype)
    probe = replace(task, driver=driver, rules=replace(task.rules, random=False))
    try:
        observations = try_on(answer, probe, tuple(cases), task.seconds)
    except OutOfTime:
        observations = ()
    return [*map(float_leaves, observations), *[{}] * (len(cases) - len(observations))]


@lru_cache(maxsize=64)
def _prepared(source: str, seed: int, dtype: str) -> str:
    """The driver, beginning with lines that set the seed and the default dtype."""
    (driver,) = ast.parse(source).body
    assert isinstance(driver, ast.FunctionDef)
    driver.body[:0] = ast.parse(
        "import random as _random, numpy as _numpy, torch as _torch\n"
        f"_random.seed({seed}), _numpy.random.seed({seed})\n"
        f"_torch.default_generator.manual_seed({seed})\n"
        f"_torch.set_default_dtype(_torch.{dtype})"
    ).body
    return ast.unparse(driver)


def _scaled(case: Case, seed: int, most: float) -> Case:
    """Each float in the case times its own random factor, between `1 - most` and `1 + most`."""
    rng = np.random.default_rng(seed)

    def scaled(value: Value) -> Value:
        if isinstance(value, float):
            return value * (1 + most * rng.uniform(-1, 1))
        if isinstance(value, Array) and is_floating(value):
            return with_numbers(value, value.numbers * (1 + most * rng.uniform(-1, 1, value.shape)))
        return value

    return with_arguments(case, scaled)


def _cast(case: Case, dtypes: dict[str, str]) -> Case:
    def cast(value: Any) -> Any:
        if not (isinstance(value, Array) and value.dtype in dtypes):
            return value
        return with_numbers(
            replace(value, grad=cast(value.grad)), value.numbers, dtypes[value.dtype]
        )

    return with_arguments(case, cast)
