"""How a solution notebook declares an exercise."""

import ast
import inspect
import sys
import textwrap
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from tensorschool import learner
from tensorschool.authoring.cases import Drafted, Draw, case
from tensorschool.authoring.variations import variations
from tensorschool.checking.judging import exceptions
from tensorschool.checking.judging.accuracy import reaches_goal, scored
from tensorschool.checking.model import (
    DEFAULT_SECONDS,
    Attempt,
    Breach,
    Case,
    Check,
    Mistake,
    Round,
    Rules,
    Task,
)
from tensorschool.checking.observing.observe import observe
from tensorschool.checking.values import Array
from tensorschool.errors import Refusal

Answer = TypeVar("Answer")
Generator = Callable[[Draw], Iterable[Drafted]]
DECLARED = "_tensorschool_exercises"  # where a notebook's namespace keeps its exercises


@dataclass
class Exercise:
    task: Task
    reference: Any
    hints: tuple[str, ...]
    vary: tuple[str, ...] = ()
    generator: Generator = lambda draw: [case()]
    mistakes: list[tuple[str, Any]] = field(default_factory=list)
    others_right: list[Any] = field(default_factory=list)

    def cases(self, generator: Generator) -> None:
        self.generator = generator

    def driver(self, function: Callable[..., Any]) -> None:
        """Students receive its source, so it may use only its arguments and `drivers`."""
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
        tree.body[0].decorator_list = []  # type: ignore[attr-defined]
        self.task = replace(self.task, driver=ast.unparse(tree))

    def mistake(self, explanation: str) -> Callable[[Answer], Answer]:
        def add(answer: Answer) -> Answer:
            self.mistakes.append((explanation, answer))
            return answer

        return add

    def also_right(self, answer: Answer) -> Answer:
        self.others_right.append(answer)
        return answer

    def draw(self, seed: int) -> tuple[tuple[Case, ...], dict[int, Array]]:
        drafts = list(self.generator(Draw(seed)))
        if not drafts:
            raise Refusal(f"{self.task.name}: its generator yields no case.")
        labels = {number: draft.labels for number, draft in enumerate(drafts) if draft.labels}
        varied = () if 0 in labels else variations(drafts[0].case, self.vary)
        return (*(draft.case for draft in drafts), *varied), labels

    def round(self, seed: int) -> Round:
        cases, labels = self.draw(seed)
        reference = observe(self.reference, self.task, cases)
        failures = [reference.stopped, *(seen.failure for seen in reference.observations)]
        problems = [reference.blank, *(exceptions.report(f) for f in failures if f)]
        problems += [f"It breaks its own rule: {breach.rule}." for breach in reference.breaches]
        if problem := next(filter(None, problems), ""):
            raise Refusal(f"{self.task.name}: the reference fails. {problem}")
        reference, figures = scored(self.task, cases, labels, reference)
        if labels and not reaches_goal(reference):
            raise Refusal(f"{self.task.name}: the reference misses its goal. {' '.join(figures)}")
        return Round(cases, _public(reference), labels)

    def check(self) -> Check:
        visible = self.round(zlib.crc32(self.task.name.encode()))
        mistakes = []
        for explanation, answer in self.mistakes:
            attempt = observe(answer, self.task, visible.cases)
            attempt, _ = scored(self.task, visible.cases, visible.labels, attempt)
            mistakes.append(Mistake(explanation, _public(attempt)))
        return Check(self.task, visible, tuple(mistakes), self.hints)


def _public(attempt: Attempt) -> Attempt:
    """Without lines of code, and without what depends on the machine."""
    observations = tuple(
        replace(seen, printed="", failure=seen.failure and replace(seen.failure, line=None))
        for seen in attempt.observations
    )
    return Attempt(observations, tuple(Breach(breach.rule) for breach in attempt.breaches))


def _declare(task: Task, hints: Sequence[str], vary: Sequence[str] = ()) -> Exercise:
    namespace = sys._getframe(2).f_globals
    if task.name not in namespace:
        raise Refusal(f"{task.name}: no cell above its declaration defines it.")
    declared = Exercise(task, namespace[task.name], tuple(hints), tuple(vary))
    namespace.setdefault(DECLARED, {})[task.name] = declared
    learner.declared[task.name] = declared.check
    return declared


def exercise(
    name: str,
    *,
    hints: Sequence[str] = (),
    vary: Sequence[str] = ("layout", "float64"),
    seconds: float = DEFAULT_SECONDS,
    **rules: Any,
) -> Exercise:
    """Declares that the function or class `name` is a reference answer. See docs/authors.md."""
    checked = msgspec.convert(rules, Rules)
    return _declare(Task(name, checked, seconds=float(seconds)), hints, vary)


def prediction(
    name: str, *, hints: Sequence[str] = (), mistakes: Sequence[tuple[Any, str]] = ()
) -> None:
    """Declares that the value `name` is a right prediction. Mistakes are (value, explanation)."""
    declared = _declare(Task(name, prediction=True), hints)
    for value, explanation in mistakes:
        partial = isinstance(value, dict) and isinstance(declared.reference, dict)
        declared.mistakes.append((explanation, declared.reference | value if partial else value))
