"""What an exercise asks, what an answer did, and the verdict on it."""

from itertools import compress
from typing import Literal, TypeAlias

from tensorschool.checking.values import DEVICE, Array, Data, Fields, Value, arrays

DEFAULT_SECONDS = 10.0
CODE_RULES = ("no_loops", "forbid", "allow", "max_lines")
Status: TypeAlias = Literal["passed", "failed", "unattempted"]


class Rules(Data, frozen=True, forbid_unknown_fields=True):
    """What a statement demands beyond the right result. See docs/authors.md."""

    no_loops: bool = False
    forbid: tuple[str, ...] = ()
    view_of: str = ""
    copy: bool = False
    contiguous: bool = False
    in_place: tuple[str, ...] = ()
    returns: str = ""
    graph: Literal["", "kept", "cut"] = ""
    random: bool | tuple[str, ...] = False
    accuracy: float = 0.0
    tolerance: float | None = None
    allow: tuple[str, ...] | None = None
    max_lines: int | None = None

    @property
    def on_code(self) -> tuple[str, ...]:
        """The keywords in force that restrict how the answer is written."""
        in_force = self.no_loops, self.forbid, self.allow is not None, self.max_lines
        return tuple(compress(CODE_RULES, in_force))


class Case(Data, frozen=True):
    arguments: dict[str, Value]
    edge: str = ""
    only_on: Literal["", "cpu", "device"] = ""

    @property
    def uses_device(self) -> bool:
        tensors = (array.on_device for array in arrays(Fields(self.arguments)))
        return self.only_on != "cpu" and (DEVICE in self.arguments.values() or any(tensors))


class Trial(Data, frozen=True):
    """One case on one device."""

    number: int
    case: Case
    on_device: bool


def trials(cases: tuple[Case, ...]) -> list[Trial]:
    """The CPU comes first: there a bad index is an exception, on CUDA it ruins the process."""
    on_cpu = [Trial(n, case, False) for n, case in enumerate(cases) if case.only_on != "device"]
    return on_cpu + [Trial(n, case, True) for n, case in enumerate(cases) if case.uses_device]


class Task(Data, frozen=True):
    """The public part of an exercise: with the cases, all that is needed to observe an answer."""

    name: str
    rules: Rules = Rules()
    prediction: bool = False
    driver: str = ""
    starter: str = ""  # with `module`, the whole starter module
    seconds: float = DEFAULT_SECONDS
    module: str = ""  # the answer is in this .py file, in the lesson's folder
    uses: tuple[str, ...] = ()  # earlier answers that it may call; they are exempt from its rules
    # The lesson's helpers that are exempt from the rules, each with a digest of its definition.
    # Set it with `Exercise.give(names)`.
    given: dict[str, str] = {}
    parts: dict[str, float] = {}  # points by the name of the part


class Line(Data, frozen=True):
    number: int
    text: str
    file: str = ""  # empty in a notebook


class Failure(Data, frozen=True):
    """An exception, at the learner's own line."""

    kind: str
    message: str
    line: Line | None = None


class Observation(Data, frozen=True):
    result: Value = None
    failure: Failure | None = None
    changed: dict[str, Value] = {}  # arguments as the call left them
    replaced: tuple[str, ...] = ()  # arguments that were given other memory
    gradients: dict[str, Value] = {}
    margins: dict[str, bytes] = {}  # of an expected observation; see judging/tolerance.py
    printed: str = ""


class Breach(Data, frozen=True):
    """A broken rule: `loop`, `length`, or the name of an operation that may not be used."""

    rule: str
    line: Line | None = None
    keyword: str = ""  # which of CODE_RULES it breaks
    count: int = 0  # the answer's lines, for `length`
    changed_helper: str = ""  # the lesson's helper that it lies in, if the learner changed that


class Attempt(Data, frozen=True):
    """What an answer did on a list of cases: one observation for each trial that ran."""

    observations: tuple[Observation, ...] = ()
    breaches: tuple[Breach, ...] = ()
    device: str = ""
    blank: str = ""  # why there was nothing to observe
    untouched: bool = False  # the code is still the starter's
    told_of_gpu: bool = False  # it asked whether there is a GPU, and the simulator said yes
    stopped: Failure | None = None  # its cell failed, or it met a limit
    builds_on: tuple[str, ...] = ()  # the answers in `Task.uses` that its code names


class Round(Data, frozen=True):
    """Cases, and what the reference did on them."""

    cases: tuple[Case, ...]
    reference: Attempt
    labels: dict[int, Array] = {}  # by case number; never given to an answer


class Mistake(Data, frozen=True):
    explanation: str
    attempt: Attempt


class Check(Data, frozen=True):
    """All that is needed to judge an answer. It holds no code of any answer."""

    task: Task
    visible: Round
    mistakes: tuple[Mistake, ...] = ()
    hints: tuple[str, ...] = ()


class Evidence(Data, frozen=True):
    """The smallest failing input, and the part of the outcome that differs."""

    arguments: dict[str, Value]
    subject: str = ""
    expected: Value = None
    actual: Value = None
    wrong: Array | None = None
    printed: str = ""


class PartResult(Data, frozen=True):
    name: str
    points: float
    earned: bool


class Verdict(Data, frozen=True):
    exercise: str
    status: Status
    message: str
    cause: str = ""  # the same words for everyone who made the same mistake
    details: tuple[str, ...] = ()
    line: Line | None = None
    evidence: Evidence | None = None
    parts: tuple[PartResult, ...] = ()  # one for each part of the task
    builds_on: tuple[str, ...] = ()  # as in the attempt
