"""Follows the learner's calls: which are exempt from the rules, and what repeats in them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from enum import Enum, auto
from types import CodeType, FrameType
from typing import Any, Self

from tensorschool.checking.model import Task
from tensorschool.checking.observing import definitions
from tensorschool.checking.observing.learner_code import nested_code, own_code, runs_library


class Owner(Enum):
    """Whose code a call runs. Only the answer's is held to the rules."""

    ANSWER = auto()
    LESSON = auto()
    EARLIER_ANSWER = auto()


class Call:
    """One running call of a learner's function. It is also that frame's trace function."""

    def __init__(self, owner: Owner, note_run: Callable[[FrameType, Hashable, int], None]) -> None:
        self.owner = owner
        self.recursive_calls = 0
        self._note_run = note_run
        self._trips: dict[int, int] = {}  # by bytecode offset, in ascending order
        self._on_this_line: Counter[Hashable] = Counter()

    def __call__(self, frame: FrameType, event: str, argument: object) -> Self:
        if event == "line":
            offset = frame.f_lasti
            # A jump backwards begins another trip, in which the inner loops start again.
            while self._trips and next(reversed(self._trips)) > offset:
                self._trips.popitem()
            self._trips[offset] = self._trips.get(offset, 0) + 1
            self._on_this_line.clear()
            self._note_run(frame, "trips", self._trips[offset])
        return self

    def repeats(self, frame: FrameType, what: Hashable, times: int = 1) -> None:
        """Counts what one instruction does again and again, as `map` does."""
        self._on_this_line[frame.f_lasti, what] += times
        self._note_run(frame, what, self._on_this_line[frame.f_lasti, what])


def call_of(frame: FrameType) -> Call | None:
    trace: Any = frame.f_trace
    return trace if isinstance(trace, Call) else None


def callers(frame: FrameType | None) -> Iterator[tuple[FrameType, Call]]:
    """The learner's calls that led to the frame, innermost first, as far back as a driver."""
    while frame is not None:
        if call := call_of(frame):
            yield frame, call
        elif not runs_library(frame):
            return
        frame = frame.f_back


class Owners:
    """Tells the answer's code from the lesson's helpers and from earlier answers."""

    def __init__(self, task: Task, answer: object) -> None:
        self._task = task
        self._answer = {inner for code in own_code(answer) for inner in nested_code(code)}
        self._known: dict[CodeType, Owner | None] = {}

    def of(self, frame: FrameType, caller: Call | None) -> Owner:
        """An earlier answer brings its own helpers with it. A lesson's helper must be unchanged."""
        if frame.f_code not in self._known:
            self._known[frame.f_code] = self._by_definition(frame)
        inherits = caller is not None and caller.owner is Owner.EARLIER_ANSWER
        return self._known[frame.f_code] or (Owner.EARLIER_ANSWER if inherits else Owner.ANSWER)

    def _by_definition(self, frame: FrameType) -> Owner | None:
        code = frame.f_code
        if code in self._answer:
            return Owner.ANSWER
        if any(code in own_code(frame.f_globals.get(name)) for name in self._task.uses):
            return Owner.EARLIER_ANSWER
        if self._task.given and definitions.digest(code) in filter(None, self._task.given.values()):
            return Owner.LESSON
        return None
