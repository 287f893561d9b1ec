"""Enforces `no_loops`, `forbid`, `allow` and `max_lines` by watching an answer run."""

import builtins
import dis
import functools
import itertools
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from types import CodeType, FrameType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from tensorschool.checking.devices.simulator import function_name
from tensorschool.checking.model import Breach, Case, Task
from tensorschool.checking.observing import definitions, loops, operations
from tensorschool.checking.observing.calls import Call, Owner, Owners, call_of, callers
from tensorschool.checking.observing.learner_code import is_learners, line_at, own_code
from tensorschool.checking.values import Value

# These iterate in C, where no line of Python runs.
_ITERATORS = (map, zip, filter, sum, sorted, functools.reduce, itertools)
_FROM_DATA = frozenset(["tensor", "as_tensor", "from_numpy"])


class Watch(TorchFunctionMode):
    """Collects the breaches of one answer over several trials."""

    def __init__(self, task: Task, answer: object) -> None:
        super().__init__()
        self._task, rules = task, task.rules
        self._owners = Owners(task, answer)
        self._forbidden = operations.expanded(name for name in rules.forbid if "." not in name)
        self._modules = tuple(name for name in rules.forbid if "." in name)
        self._allowed = operations.expanded(rules.allow or ()) | operations.ALWAYS_ALLOWED
        self._breaches: dict[tuple[str, str], Breach] = {}
        self._code_run = set(own_code(answer))
        self._trials: list[loops.Measured] = []
        self._runs: dict[Hashable, int] = {}
        self._loops: dict[Hashable, Breach] = {}  # what each place would be reported as
        self._in_operation = False

    @contextmanager
    def over_one_trial(self) -> Iterator[None]:
        debugger = sys.gettrace()
        from_data = self._task.rules.allow is None or self._allowed & _FROM_DATA
        try:
            with self, nullcontext() if from_data else _Constructors(self._on_constructor):
                sys.settrace(self._on_call)
                yield
        finally:
            if sys.gettrace() != self._on_call and sys.exception() is None:
                self._breaches["sys.settrace", ""] = Breach("sys.settrace")
            sys.settrace(debugger)

    def end_trial(self, case: Case, result: Value) -> None:
        self._trials.append(loops.Measured(case, result, self._runs))
        self._runs = {}

    def breaches(self) -> tuple[Breach, ...]:
        breaches = list(self._breaches.values())
        growing = loops.growing_places(self._trials)
        breaches += [self._loops[place] for place in itertools.islice(growing, 1)]
        if most := self._task.rules.max_lines:
            lines = definitions.count_lines(self._code_run)
            breaches += [Breach("length", None, "max_lines", lines)] if lines > most else []
        return tuple(breaches)

    def _breach_at(self, frame: FrameType, rule: str, keyword: str) -> Breach:
        line = line_at(frame, frame.f_lineno)
        name = frame.f_code.co_qualname.partition(".")[0]
        return Breach(rule, line, keyword, changed_helper=name if name in self._task.given else "")

    def _report(self, frame: FrameType | None, rule: str, keyword: str) -> None:
        if frame is not None and (rule, keyword) not in self._breaches:
            self._breaches[rule, keyword] = self._breach_at(frame, rule, keyword)

    def _note_run(self, frame: FrameType, what: Hashable, run: int) -> None:
        place = frame.f_code, frame.f_lineno, what
        if run > self._runs.get(place, 0):
            self._runs[place] = run
            if place not in self._loops:
                self._loops[place] = self._breach_at(frame, "loop", "no_loops")

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Call | None:
        if not is_learners(frame):
            for module in self._modules:
                if f"{frame.f_globals.get('__name__')}.".startswith(f"{module}."):
                    self._report(_answers_call(frame)[0], module, "forbid")
            return None
        if resumed_generator := call_of(frame):
            return resumed_generator
        outer = list(callers(frame.f_back))
        call = Call(self._owners.of(frame, outer[0][1] if outer else None), self._note_run)
        if call.owner is Owner.ANSWER:
            self._code_run.add(frame.f_code)
        frame.f_trace_lines = self._task.rules.no_loops and call.owner is Owner.ANSWER
        if self._task.rules.no_loops and outer and outer[0][1].owner is Owner.ANSWER:
            caller_frame, caller = outer[0]
            caller.repeats(caller_frame, frame.f_code)
            for first in [earlier for at, earlier in outer if at.f_code is frame.f_code][-1:]:
                first.recursive_calls += 1
                self._note_run(caller_frame, "recursion", first.recursive_calls)
        return call

    def _on_constructor(self, frame: FrameType) -> None:
        if not self._in_operation:
            self._report(_answers_call(frame)[0], "tensor", "allow")

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        direct_caller = sys._getframe(1)
        frame, call = _answers_call(direct_caller)
        name = operations.operation(function_name(func))
        iterated = direct_caller.f_code is torch.Tensor.__iter__.__code__
        if iterated and name == "unbind":
            name = "getitem"
        if name in self._forbidden:
            self._report(frame, name, "forbid")
        if self._task.rules.allow is not None and name not in self._allowed:
            self._report(frame, name, "allow")
        self._in_operation = True
        try:
            result = func(*args, **(kwargs or {}))
        finally:
            self._in_operation = False
        if frame is not None and call is not None and self._task.rules.no_loops:
            if frame in (direct_caller, direct_caller.f_back):
                call.repeats(frame, name)
            unpacked = type(result) in (list, tuple) or name == "numpy" and result.ndim
            if unpacked and (iterated or _iterates_in_c(frame)):
                call.repeats(frame, "items", len(result))
        return result


class _Constructors(TorchDispatchMode):
    """Notices `torch.Tensor(data)` and `torch.from_numpy`, which no function mode is told of."""

    def __init__(self, on_constructor: Callable[[FrameType], None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._on_constructor = on_constructor

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # True would import the compiler, which takes seconds

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func is torch.ops.aten.lift_fresh.default:
            self._on_constructor(sys._getframe(1))
        with torch._C.DisableTorchFunction():
            return func(*args, **(kwargs or {}))


def _answers_call(frame: FrameType) -> tuple[FrameType, Call] | tuple[None, None]:
    """The innermost call of the learner's that led to the frame, if the rules apply to it."""
    nearest = next(callers(frame), None)
    return nearest if nearest and nearest[1].owner is Owner.ANSWER else (None, None)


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
