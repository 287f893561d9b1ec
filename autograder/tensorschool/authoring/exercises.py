"""How a solution notebook declares an exercise."""

import ast
import inspect
import sys
import textwrap
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, Never, TypeVar, Unpack

import msgspec
from msgspec.structs import replace

from tensorschool import learner
from tensorschool.authoring.cases import Drafted, Draw, case
from tensorschool.authoring.expected import refuse_uncomparable, with_margins
from tensorschool.authoring.options import (
    Options,
    check_arguments,
    check_keys,
    checked,
    with_defaults,
)
from tensorschool.authoring.variations import variations
from tensorschool.checking.judging import breaches, exceptions, parts
from tensorschool.checking.judging.accuracy import reaches_goal, scored
from tensorschool.checking.model import (
    CODE_RULES,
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
from tensorschool.checking.observing import definitions, modules
from tensorschool.checking.observing.learner_code import failure_of, helpers_of, own_code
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
    cpu_only: bool = False
    named_helpers: dict[str, object] | None = None  # from the keyword `given`
    lesson: dict[str, "Exercise"] = field(default_factory=dict, repr=False, compare=False)

    def give(self, names: Collection[str] | None) -> None:
        """Sets `task.given`. `names` are the functions and classes that students receive.

        Without the keyword `given`, a helper is exempt only if a reference in the lesson uses
        it: a lesson may also define a slow version of the very function that it asks for.
        `None` counts every helper as received.
        """
        helpers = self.named_helpers
        if helpers is None:
            used = [helpers_of(other.reference, self.lesson) for other in self.lesson.values()]
            helpers = {k: v for one in used for k, v in one.items() if names is None or k in names}
        given = {
            name: definitions.digest(code)
            for name, helper in sorted(helpers.items())
            for code in own_code(helper)[:1]
            if name != self.task.name and self.task.rules.on_code
        }
        self.task = replace(self.task, given=given)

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
        if not all(isinstance(draft, Drafted) for draft in drafts):
            raise Refusal(f"{self.task.name}: its generator must yield only `case(...)`.")
        labels = {number: draft.labels for number, draft in enumerate(drafts) if draft.labels}
        varied = () if 0 in labels else variations(drafts[0].case, self.vary)
        cases = (*(draft.case for draft in drafts), *varied)
        if self.cpu_only:
            cases = tuple(replace(one, only_on="cpu") for one in cases)
        check_arguments(self.task, cases)
        return cases, labels

    def observe(self, answer: Any, cases: tuple[Case, ...]) -> Attempt:
        """Observes one of the author's answers, which may import the modules beside the lesson."""
        with self._local_imports():
            return observe(answer, self.task, cases)

    def _local_imports(self) -> AbstractContextManager[None]:
        return modules.fresh_imports(Path.cwd()) if self.task.module else nullcontext()

    def round(self, seed: int) -> Round:
        cases, labels = self.draw(seed)
        reference = self.observe(self.reference, cases)
        failures = [reference.stopped, *(seen.failure for seen in reference.observations)]
        problems = [reference.blank, *(exceptions.report(f) for f in failures if f)]
        if reference.breaches:
            broken = " ".join(breaches.explained(self.task, reference.breaches[:1]))
            problems.append(f"It breaks its own rule. {broken} Change the reference or the rule.")
        if problem := next(filter(None, problems), ""):
            raise Refusal(f"{self.task.name}: the reference fails. {problem}")
        reference, figures = scored(self.task, cases, labels, reference)
        if labels and not reaches_goal(reference):
            raise Refusal(f"{self.task.name}: the reference misses its goal. {' '.join(figures)}")
        refuse_uncomparable(self.task, reference)
        with self._local_imports():
            reference = with_margins(self.reference, self.task, cases, reference)
        return Round(cases, _public(reference), labels)

    def check(self) -> Check:
        visible = self.round(zlib.crc32(self.task.name.encode()))
        check_keys(self.task, visible)
        mistakes = []
        for explanation, answer in self.mistakes:
            attempt = self.observe(answer, visible.cases)
            attempt, _ = scored(self.task, visible.cases, visible.labels, attempt)
            with self._local_imports():
                attempt = with_margins(answer, self.task, visible.cases, attempt)
            mistakes.append(Mistake(explanation, _public(attempt)))
        return Check(self.task, visible, tuple(mistakes), self.hints)


def _public(attempt: Attempt) -> Attempt:
    """Without lines of code, and without what depends on the machine."""
    observations = tuple(
        replace(seen, printed="", failure=seen.failure and replace(seen.failure, line=None))
        for seen in attempt.observations
    )
    return Attempt(observations, tuple(Breach(breach.rule) for breach in attempt.breaches))


def _declare(declared: Exercise, namespace: dict[str, Any]) -> None:
    namespace.setdefault(DECLARED, {})[declared.task.name] = declared
    learner.declared[declared.task.name] = declared.check


def _home(name: object, module: str, notebook: dict[str, Any]) -> dict[str, Any]:
    """The namespace that defines the reference: the notebook's, or that of its module."""
    if not isinstance(name, str) or not name.isidentifier():
        raise Refusal('Give the name of the answer first, in quotes, as in exercise("name").')
    if not module:
        if name not in notebook:
            raise Refusal(f"{name}: no cell above its declaration defines it. Define it first.")
        return notebook
    file = Path.cwd() / f"{module}.py"
    if not file.is_file():
        raise Refusal(f"{name}: its module {file.name} is missing. Put it beside the lesson.")
    try:
        with modules.fresh_imports(file.parent):
            namespace = vars(modules.load(file))
    except Exception as error:
        failure = failure_of(error)
        line = failure.line
        where = f"line {line.number} of {line.file or file.name}" if line else file.name
        said = f"{failure.kind}: {failure.message}".partition("\n")[0]
        raise Refusal(f"{name}: {where} raised {said}. Correct that file.") from error
    if name not in namespace:
        raise Refusal(f"{name}: {file.name} does not define it. Define it at the top level there.")
    return namespace


def _earlier_puzzles(task: Task, notebook: dict[str, Any]) -> Iterator[str]:
    """The earlier exercises with the same `allow` or `max_lines`, which an answer may call.

    They are judged by the same rules on the code, so nothing forbidden can be hidden in them.
    """

    def on_code(rules: Rules) -> list[object]:
        return [getattr(rules, keyword) for keyword in CODE_RULES]

    if task.rules.allow is not None or task.rules.max_lines:
        earlier = takewhile(lambda name: name != task.name, notebook.get(DECLARED, {}))
        for name in earlier:
            if on_code(notebook[DECLARED][name].task.rules) == on_code(task.rules):
                yield name


def _examples(name: str, example: object) -> list[Drafted]:
    drafts: list[Any] = list(example) if isinstance(example, list | tuple) else [example]
    if not drafts or not all(isinstance(draft, Drafted) for draft in drafts):
        raise Refusal(f"{name}: `example` is not a case. Write `case(x=...)`, or a list of cases.")
    return drafts


def exercise(
    name: str, *, example: Drafted | Sequence[Drafted] | None = None, **keywords: Unpack[Options]
) -> Exercise:
    """Declares that the function or class `name` is a reference answer. See docs/authors.md."""
    notebook = sys._getframe(1).f_globals
    options = with_defaults(name, keywords)
    rules = {key: value for key, value in options.items() if key in Rules.__struct_fields__}
    task = Task(
        name,
        msgspec.convert(rules, Rules),
        seconds=options.get("seconds", DEFAULT_SECONDS),
        module=options.get("module", ""),
        uses=tuple(options.get("uses", ())),
        parts=options.get("parts", {}),
    )
    home = _home(name, task.module, notebook)
    if not callable(home[name]):
        raise Refusal(
            f"{name}: it is not a function or a class. Declare a value with `prediction`."
        )
    if name in task.uses:
        raise Refusal(f"{name}: `uses` names the exercise itself. List only earlier exercises.")
    if task.parts and not parts.value_parts(task):
        raise Refusal(f'{name}: no part is about what the answer computes. Add the part "result".')
    task = replace(task, uses=(*dict.fromkeys([*task.uses, *_earlier_puzzles(task, notebook)]),))
    declared = Exercise(
        task,
        home[name],
        tuple(options.get("hints", ())),
        tuple(options.get("vary", ("layout", "float64"))),
        cpu_only=options.get("devices") == "cpu",
        lesson=notebook.setdefault(DECLARED, {}),
    )
    if example is not None:
        drafts = _examples(name, example)
        declared.cases(lambda draw: drafts)
    if "given" in options:
        scope = notebook | home
        for helper in options["given"]:
            if "given" in keywords and not own_code(scope.get(helper)):
                cure = "Name a function or class that the lesson defines above this cell."
                raise Refusal(f"{name}: `given` names `{helper}`, which is no helper. {cure}")
        declared.named_helpers = {key: scope[key] for key in options["given"] if key in scope}
    _declare(declared, notebook)
    declared.give(None)
    return declared


def prediction(
    name: str,
    *,
    hints: Sequence[str] = (),
    mistakes: Sequence[tuple[Any, str]] = (),
    points: float | None = None,
    **unknown: Never,
) -> None:
    """Declares that the value `name` is a right prediction. Mistakes are (value, explanation)."""
    notebook = sys._getframe(1).f_globals
    checked(name, {"hints": hints, "points": points, **unknown}, ("hints", "mistakes", "points"))
    reference = _home(name, "", notebook)[name]
    declared = Exercise(Task(name, prediction=True), reference, tuple(hints))
    for mistake in mistakes:
        match mistake:
            case (value, str(explanation)):
                partial = isinstance(value, dict) and isinstance(reference, dict)
                declared.mistakes.append((explanation, reference | value if partial else value))
            case _:
                raise Refusal(f'{name}: write each of `mistakes` as a pair, (value, "Why not.").')
    _declare(declared, notebook)
