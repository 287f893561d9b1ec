"""Enforces "no loops" and "not torch's own" by watching an answer run, not by reading it."""

import builtins
import dis
import functools
import itertools
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from torch.overrides import TorchFunctionMode

from tensorschool.checking.devices.simulator import function_name
from tensorschool.checking.model import Breach, Case, Line, Rules
from tensorschool.checking.observing.learner_code import is_learners, is_library, line_at
from tensorschool.checking.values import Array

# These iterate in C, where no line of Python runs.
_ITERATORS = (map, zip, filter, sum, sorted, functools.reduce, itertools)

Site = tuple[CodeType, int, object]  # code, line, and what happened on that line


def _plain_name(name: str) -> str:
    """One name for `Tensor.softmax`, `special.softmax` and `ops.aten._softmax.default`."""
    name = name.split(".")[0].strip("_")
    return name.removeprefix("special_").removeprefix("linalg_").removeprefix("safe_")


class Watch(TorchFunctionMode):
    """Collects the breaches of one answer over several cases."""

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self._no_loops = rules.no_loops
        self._functions = {_plain_name(name) for name in rules.forbid if "." not in name}
        self._modules = tuple(name for name in rules.forbid if "." in name)
        self._forbidden: dict[str, Breach] = {}
        self._visits: Counter[Site] = Counter()
        self._lines: dict[tuple[CodeType, int], Line] = {}
        self._counts: dict[tuple[object, Site], set[int]] = defaultdict(set)

    @contextmanager
    def over(self, case: Case) -> Iterator[None]:
        self._visits = Counter()
        debugger = sys.gettrace()
        try:
            with self:
                sys.settrace(self._on_call)
                yield
        finally:
            if sys.gettrace() != self._on_call and sys.exception() is None:
                self._forbidden["sys.settrace"] = Breach("sys.settrace")
            sys.settrace(debugger)
            # A loop over axes is not a loop over a size, so only equal ranks are compared.
            ranks = tuple(len(v.shape) for v in case.arguments.values() if isinstance(v, Array))
            for site, count in self._visits.items():
                self._counts[ranks, site].add(count)

    def breaches(self) -> tuple[Breach, ...]:
        """A loop is a place that is visited more often on some cases than on others.

        A branch can change a count too, but only between two nearby values.
        """
        found = list(self._forbidden.values())
        for (_, (code, number, _)), counts in self._counts.items():
            if self._no_loops and (len(counts) > 2 or max(counts) - min(counts) > 3):
                return (*found, Breach("loop", self._lines.get((code, number)), "no_loops"))
        return tuple(found)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if is_learners(frame):
            return self._on_line if self._no_loops else None
        for module in self._modules:
            if f"{frame.f_globals.get('__name__')}.".startswith(f"{module}."):
                self._forbid(module, _learners_frame(frame))
        return None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            self._visits[frame.f_code, frame.f_lineno, "line"] += 1
            if (frame.f_code, frame.f_lineno) not in self._lines:
                self._lines[frame.f_code, frame.f_lineno] = line_at(frame, frame.f_lineno)
        return self._on_line

    def _forbid(self, name: str, frame: FrameType | None) -> None:
        if frame is not None:
            self._forbidden.setdefault(name, Breach(name, line_at(frame, frame.f_lineno), "forbid"))

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        caller = sys._getframe(1)
        frame = _learners_frame(caller)
        name = _plain_name(function_name(func))
        if name in self._functions:
            self._forbid(name, frame)
        result = func(*args, **(kwargs or {}))
        if frame is not None and self._no_loops:
            place = frame.f_code, frame.f_lineno
            iterated = caller.f_code.co_name == "__iter__"
            if frame in (caller, caller.f_back):
                self._visits[(*place, (frame.f_lasti, name))] += 1
            unpacked = type(result) in (list, tuple) or name == "numpy" and result.ndim
            if unpacked and (iterated or _iterates_in_c(frame)):
                self._visits[(*place, (frame.f_lasti, "items"))] += len(result)
        return result


def _learners_frame(frame: FrameType | None) -> FrameType | None:
    """The learner's frame that led here, unless a driver did."""
    while frame is not None and is_library(frame.f_code.co_filename):
        if frame.f_globals.get("__name__") == "tensorschool.checking.observing.observe":
            return None
        frame = frame.f_back
    return frame if frame is not None and is_learners(frame) else None


def _iterates_in_c(frame: FrameType) -> bool:
    for name in _globals_read_by(frame.f_code):
        value = frame.f_globals.get(name, getattr(builtins, name, None))
        if any(value is tool for tool in _ITERATORS):
            return True
        if getattr(value, "__module__", "") == "itertools":
            return True
    return False


@functools.lru_cache(maxsize=64)
def _globals_read_by(code: CodeType) -> set[str]:
    return {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
