"""Finds wrong answers that a check passes, by making small changes to the reference.

A mutant survives if the check passes it, and yet it behaves differently from the reference on
further inputs. That second comparison is a strict one of its own, so that a tolerance that is too
wide leaves survivors too.
"""

import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np

from tensorschool.authoring.exercises import Exercise
from tensorschool.authoring.mutations import Mutation, mutations
from tensorschool.authoring.trying import OutOfTime, on_one_device, try_on
from tensorschool.authoring.wider_cases import wider_cases
from tensorschool.checking.judging import distributions
from tensorschool.checking.judging.compare import difference
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.judging.tolerance import (
    compared,
    dtype_of,
    is_floating,
    numbers_of,
    typical,
)
from tensorschool.checking.model import Case, Check, Observation, Round, trials
from tensorschool.checking.values import Array, Draws, Value, describe, leaves

SECONDS = 3.0  # of processor time for one exercise, after which no further mutant is started
_FRESH_SEED, _MORE_SEEDS = 1, range(2, 8)
_ENDLESS = 0.2  # seconds, and 10 times what the reference takes
_ROUNDING = {"float16": 2e-3, "bfloat16": 2e-2}
_FLOAT32_ROUNDING = 1e-5


class Mutants(NamedTuple):
    tried: int
    survivors: list[str]  # a sentence for each


def surviving_mutants(exercise: Exercise, check: Check) -> Mutants:
    """Tries the mutants of the reference in a fixed random order, for about `SECONDS` at most.

    It tries none for a prediction, or where any answer that reaches an accuracy is right.
    """
    if check.task.prediction or check.task.rules.accuracy:
        return Mutants(0, [])
    waiting = list(enumerate(mutations(exercise.reference)))
    random.Random(0).shuffle(waiting)
    bench = _Bench(exercise, check)
    deadline, tried, survivors = time.thread_time() + SECONDS, 0, {}
    for place, mutation in waiting:
        if tried and time.thread_time() > deadline:
            break
        tried += 1
        if bench.passes(mutation) and (where := bench.exposed_by(mutation)):
            survivors[place] = (
                f"{mutation.description} still passes the check, although it changes the result "
                f"on {where}. Add such a case. If the statement rules out such inputs, add the "
                "changed code with `also_right`."
            )
    return Mutants(tried, [survivors[place] for place in sorted(survivors)])


@dataclass(frozen=True)
class _Witness:
    """An input beyond the check's own, and what the reference does on it."""

    where: str
    case: Case
    expected: Observation


class _Bench:
    """Runs the mutants of one exercise."""

    def __init__(self, exercise: Exercise, check: Check) -> None:
        self.exercise, self.check = exercise, check
        self.seconds = check.task.seconds
        start = time.thread_time()
        self._run(exercise.reference, *map(on_one_device, check.visible.cases))
        self.seconds = _ENDLESS + 10 * (time.thread_time() - start)

    def _run(self, answer: Any, *cases: Case) -> tuple[Observation, ...]:
        """No observations, if it never ends."""
        try:
            return try_on(answer, self.check.task, cases, self.seconds)
        except OutOfTime:
            return ()

    @cached_property
    def _fresh(self) -> Round:
        return self.exercise.round(_FRESH_SEED)

    def passes(self, mutation: Mutation) -> bool:
        if self._fails_first_case(mutation) or not self._passes_on(mutation, self.check.visible):
            return False
        return self._passes_on(mutation, self._fresh)

    def _fails_first_case(self, mutation: Mutation) -> bool:
        """Most mutants do, and this is much quicker than a whole check."""
        visible = self.check.visible
        if trials(visible.cases)[0].number != 0:  # a trial's seed is the number of its case
            return False
        with mutation.applied():
            seen = self._run(self.exercise.reference, on_one_device(visible.cases[0]))
        expected = visible.reference.observations[0]
        return not seen or difference(self.check.task, expected, seen[0]) is not None

    def _passes_on(self, mutation: Mutation, on: Round) -> bool:
        with mutation.applied():
            # The real observer has no time limit, so first make sure that the mutant ends.
            if not self._run(self.exercise.reference, *on.cases):
                return False
            attempt = self.exercise.observe(self.exercise.reference, on.cases)
        return judge(self.check, attempt, on).status == "passed"

    def exposed_by(self, mutation: Mutation) -> str:
        """Names inputs on which the mutant differs from the reference. Empty if there are none."""
        right = [self.exercise.reference, *self.exercise.others_right]
        for witness in self._witnesses:
            with mutation.applied():
                gap = self._gap(self.exercise.reference, witness)
            # Where right answers disagree as much, the exercise does not say what should happen.
            if gap > 1 and all(gap > 10 * self._gap(answer, witness) for answer in right):
                return witness.where
        return ""

    def _gap(self, answer: Any, witness: _Witness) -> float:
        seen = self._run(answer, witness.case)
        return _behaviour_gap(witness.expected, seen[0]) if seen else inf

    @cached_property
    def _witnesses(self) -> list[_Witness]:
        """As many as the reference can run in half of the exercise's time."""
        witnesses: list[_Witness] = []
        deadline = time.thread_time() + SECONDS / 2
        for where, case, widened in self._further_cases():
            if witnesses and time.thread_time() > deadline:
                break
            for seen in self._run(self.exercise.reference, case):
                if not seen.failure and not (widened and _has_nan(seen)):
                    witnesses.append(_Witness(where, case, seen))
        return witnesses

    def _further_cases(self) -> Iterator[tuple[str, Case, bool]]:
        """Each with a description, and whether it was changed after the generator made it."""
        known = set()
        for seed in _MORE_SEEDS:
            cases = self.exercise.draw(seed)[0]
            for case in cases:
                if (text := repr(case)) not in known:
                    known.add(text)
                    edge = f" ({case.edge})" * bool(case.edge)
                    yield f"a case of seed {seed}{edge}", on_one_device(case), False
            for number, case in enumerate(cases if seed == _MORE_SEEDS[0] else ()):
                for phrase, wider in wider_cases(on_one_device(case), number):
                    yield f"inputs with {phrase}", wider, True


def _has_nan(observation: Observation) -> bool:
    values = (leaf for _, leaf in leaves(compared(observation)))
    return any(isinstance(v, Array | float) and np.isnan(numbers_of(v)).any() for v in values)


def _behaviour_gap(expected: Observation, actual: Observation) -> float:
    """The largest difference, in units of what rounding explains. Infinite if it has no size."""
    want, got = (dict(leaves(compared(observation))) for observation in (expected, actual))
    if actual.failure or want.keys() != got.keys():
        return inf
    return max((_value_gap(want[path], got[path]) for path in want), default=0)


def _value_gap(expected: Value, actual: Value) -> float:
    if type(expected) is not type(actual):
        return inf
    if isinstance(expected, Array | Draws) and isinstance(actual, Array | Draws):
        if (describe(expected), expected.dtype) != (describe(actual), actual.dtype):
            return inf
        if isinstance(expected, Draws) and isinstance(actual, Draws):
            return inf if distributions.mismatch(expected, actual) else 0
    if not (isinstance(expected, Array | float) and isinstance(actual, Array | float)):
        return 0 if expected == actual else inf
    want, got = numbers_of(expected), numbers_of(actual)
    if not is_floating(expected):
        return 0 if np.array_equal(want, got) else inf
    rounding = _ROUNDING.get(dtype_of(expected), _FLOAT32_ROUNDING)
    with np.errstate(all="ignore"):
        gaps = np.abs(got - want) / (rounding * (np.abs(want) + typical(want)))
    equal = (got == want) | np.isnan(got) & np.isnan(want)
    return float(np.where(equal, 0, np.nan_to_num(gaps, nan=inf, posinf=inf)).max(initial=0))
