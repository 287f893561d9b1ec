"""Runs an author's code on changed inputs, where it may fail or never end."""

import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
from msgspec.structs import replace

from tensorschool.checking.model import Case, Observation, Rules, Task
from tensorschool.checking.observing import modules
from tensorschool.checking.observing.learner_code import is_library
from tensorschool.checking.observing.observe import observe
from tensorschool.checking.values import Array, Numbers, Value, mapped

_STEPS_BETWEEN_CLOCK_READINGS = 16


class OutOfTime(KeyboardInterrupt):
    """Stops endless code. Like an interrupt, it passes through `except Exception` and `observe`."""


def try_on(
    answer: Any, task: Task, cases: tuple[Case, ...], seconds: float
) -> tuple[Observation, ...]:
    """Observes without the rules on how code is written. Raises `OutOfTime` after `seconds`."""
    deadline, steps = time.thread_time() + seconds, 0

    def on_step(frame: FrameType, event: str, argument: object) -> Any:
        nonlocal steps
        steps += 1
        if steps % _STEPS_BETWEEN_CLOCK_READINGS == 0 and time.thread_time() > deadline:
            raise OutOfTime
        return on_step

    def on_call(frame: FrameType, event: str, argument: object) -> Any:
        return None if is_library(frame.f_code.co_filename) else on_step

    rules = task.rules
    observed = Rules(in_place=rules.in_place, graph=rules.graph, random=rules.random)
    debugger = sys.gettrace()
    with modules.fresh_imports(Path.cwd()) if task.module else nullcontext():
        sys.settrace(on_call)
        try:
            return observe(answer, replace(task, rules=observed, starter=""), cases).observations
        finally:
            sys.settrace(debugger)


def on_one_device(case: Case) -> Case:
    return replace(case, only_on=case.only_on or "cpu")


def with_arguments(case: Case, change: Callable[[Value], Value]) -> Case:
    """The case, with `change` applied to each tensor and each Python value in it."""
    return replace(case, arguments={name: mapped(v, change) for name, v in case.arguments.items()})


def with_numbers(array: Array, numbers: Numbers, dtype: str = "") -> Array:
    """The array with other numbers, and optionally one of NumPy's dtypes in place of its own."""
    with np.errstate(all="ignore"):
        data = np.asarray(numbers).astype(dtype or array.numbers.dtype).tobytes()
    return replace(array, dtype=dtype or array.dtype, data=data)
