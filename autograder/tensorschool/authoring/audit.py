"""Tests an exercise's check: right answers pass, and wrong ones fail for the stated reason."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch

from tensorschool.authoring import references
from tensorschool.authoring.exercises import Exercise
from tensorschool.authoring.mutants import surviving_mutants
from tensorschool.authoring.release_rules import require_releasable
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.model import DEFAULT_SECONDS, Check, Round, Task, Verdict
from tensorschool.checking.observing.learner_code import fingerprint
from tensorschool.checking.observing.observe import observe_in
from tensorschool.checking.values import Fields, Items, arrays
from tensorschool.errors import Refusal
from tensorschool.notebook import reading
from tensorschool.notebook.chapter import Chapter, read_chapter
from tensorschool.notebook.code import analyse
from tensorschool.notebook.labels import CHECK_PREFIX
from tensorschool.notebook.lesson import Lesson
from tensorschool.notebook.markers import Markers
from tensorschool.notebook.planner import Dependencies

SEEDS = 20
FEWEST_MISTAKES, FEWEST_OTHERS_RIGHT = 3, 2
_SHORTEST_GIVEAWAY = 14  # characters; `x.sum()` may appear anywhere

_TRIVIAL = {
    "returning None": lambda *arguments: None,
    "returning 0": lambda *arguments: 0,
    "returning the first argument": lambda *arguments: arguments[0],
}


@dataclass
class Audit:
    faults: list[str] = field(default_factory=list)  # each gives a wrong verdict or message
    advice: list[str] = field(default_factory=list)  # what would make the check stronger

    @property
    def is_proved(self) -> bool:
        return not (self.faults or self.advice)


def lessons_at(path: Path, markers: Markers) -> Iterator[tuple[Chapter, Lesson]]:
    """The lesson at a path, or all those under it, each with its chapter."""
    paths = reading.find(path)
    folders = {found.parent for found in paths}
    for folder in sorted(folder for folder in folders if folders.isdisjoint(folder.parents)):
        chapter = read_chapter(folder, markers)
        require_releasable(chapter)
        yield from ((chapter, one) for one in chapter.lessons if folder / one.file in paths)


def audit_lesson(chapter: Chapter, lesson: Lesson, seeds: int | None = None) -> dict[str, Audit]:
    """By default an exercise that trains gets one fresh seed, and any other `SEEDS`."""
    audits, checks = {name: Audit() for name in lesson.exercises}, {}
    if chapter.ordinary:
        return audits
    with references.loaded(chapter, lesson) as exercises:
        for name, exercise in exercises.items():
            audit = audits[name]
            count = seeds or (1 if exercise.task.seconds > DEFAULT_SECONDS else SEEDS)
            try:
                with references.blamed_on(chapter, lesson, CHECK_PREFIX + name):
                    checks[name] = check = exercise.check()
                    audit.faults += _broken_rules(check)
                    audit.faults += _right_answers(exercise, check, count)
                    audit.faults += _wrong_answers(exercise, check)
                    audit.faults += _giveaways(chapter, lesson, check)
                    audit.faults += _undeclared_uses(chapter, lesson, check.task)
                    audit.advice += _missing_evidence(exercise, check)
                    audit.advice += _weak_cases(exercise, check)
                    audit.advice += surviving_mutants(exercise, check).survivors
            except Refusal as refusal:
                audit.faults.append(str(refusal))
    for name, status in _starters(chapter, lesson, checks).items():
        if status != "unattempted":
            audits[name].faults.append(
                f"The untouched starter is {status}, where it should be not attempted."
            )
    return audits


def _verdict(exercise: Exercise, check: Check, answer: Any, on: Round | None = None) -> Verdict:
    return judge(check, exercise.observe(answer, (on or check.visible).cases), on)


def _said(verdict: Verdict) -> str:
    return " ".join([verdict.message, *verdict.details])


def _missing_evidence(exercise: Exercise, check: Check) -> Iterator[str]:
    rules = check.task.rules
    if not exercise.hints:
        yield "It has no hints. Add `hints=[...]`."
    if check.task.prediction:
        return
    if len(exercise.mistakes) < FEWEST_MISTAKES:
        yield f"It needs at least {FEWEST_MISTAKES} known mistakes. Add them with `.mistake(...)`."
    ways = {fingerprint(answer) for answer in [exercise.reference, *exercise.others_right]}
    if len(ways) <= FEWEST_OTHERS_RIGHT:
        yield (
            f"It needs at least {FEWEST_OTHERS_RIGHT} other right answers, written differently. "
            "Add them with `.also_right(...)`."
        )
    caught = {breach.rule for mistake in check.mistakes for breach in mistake.attempt.breaches}
    if rules.no_loops and "loop" not in caught:
        yield "No known mistake is caught looping. Add one, and a case with larger sizes."
    if rules.forbid and not caught - {"loop"}:
        yield "No known mistake is caught using what is forbidden. Add one."


def _weak_cases(exercise: Exercise, check: Check) -> Iterator[str]:
    trivial: dict[str, Any] = dict(_TRIVIAL)
    if check.task.prediction:
        trivial = {"None": None}
    elif not check.task.driver:
        trivial["returning zeros"] = lambda *given: torch.zeros_like(exercise.reference(*given))
    for what, answer in trivial.items():
        if _verdict(exercise, check, answer).status == "passed":
            yield f"A trivial answer passes: {what}. Add a case on which it is wrong."
    if not check.task.prediction and any(case.arguments for case in check.visible.cases):
        inputs = [Fields(case.arguments) for case in exercise.draw(1)[0]]
        if inputs == [Fields(case.arguments) for case in check.visible.cases]:
            yield (
                "Fresh cases equal the visible ones, so a memorised answer would pass. "
                "Draw the inputs at random in a generator, with `.cases`."
            )


def _broken_rules(check: Check) -> Iterator[str]:
    rules, observations = check.task.rules, check.visible.reference.observations
    if any(
        (rules.view_of and rules.view_of not in array.shares)
        or (rules.copy and array.shares)
        or (rules.contiguous and array.strides)
        or (rules.returns and array.same_as != rules.returns)
        or (rules.graph and array.requires_grad != (rules.graph == "kept"))
        for array in arrays(Items(tuple(seen.result for seen in observations)))
    ):
        yield "The reference breaks its own rule about memory or the graph."
    for name in sorted(
        {name for seen in observations for name in seen.changed} - {*rules.in_place}
    ):
        yield f"The reference changes `{name}`, which is not listed in `in_place`."


def _right_answers(exercise: Exercise, check: Check, seeds: int) -> Iterator[str]:
    others = {f"Right answer {n}": other for n, other in enumerate(exercise.others_right, 1)}
    for seed in range(1 + seeds * (not check.task.prediction)):
        fresh = exercise.round(seed) if seed else None
        # Once is enough to show that the reference agrees with itself.
        for who, answer in (
            others if seed else {"The reference": exercise.reference} | others
        ).items():
            if (verdict := _verdict(exercise, check, answer, fresh)).status != "passed":
                where = f"the cases of seed {seed}" if seed else "the visible cases"
                yield f"{who} fails on {where}: {_said(verdict)}"
                return


def _wrong_answers(exercise: Exercise, check: Check) -> Iterator[str]:
    for number, (explanation, answer) in enumerate(exercise.mistakes, 1):
        verdict = _verdict(exercise, check, answer)
        if verdict.status != "failed":
            yield f"Mistake {number} is {verdict.status} on the visible cases: {explanation}"
        elif verdict.message != explanation:
            yield f"Mistake {number} does not get its own diagnosis, but: {_said(verdict)}"
        elif any(
            seen.failure and seen.failure.kind == "NameError"
            for seen in check.mistakes[number - 1].attempt.observations
        ):
            yield f"Mistake {number} does not run: {_said(verdict)}"
    if len({explanation for explanation, _ in exercise.mistakes}) < len(exercise.mistakes):
        yield "Two mistakes have the same explanation."


def _starters(chapter: Chapter, lesson: Lesson, checks: dict[str, Check]) -> dict[str, str]:
    """The status of each exercise in the untouched student edition."""
    cells, statuses = lesson.code_cells, dict[str, str]()
    dependencies = Dependencies([cell.released for cell in cells])
    needed = dependencies.trimmed(
        dependencies.closure(i for i, c in enumerate(cells) if c.id in checks)
    )
    with references.workspace(chapter.starter_files) as namespace:
        for cell, source in zip(cells, needed, strict=True):
            try:
                references.run_cell(source, f"<starter of {cell.id}>", namespace)
            except Exception as error:
                statuses |= {cell.id: f"broken ({error!r})"} if cell.id in checks else {}
            if cell.role == "check" and (check := checks.get(cell.name)):
                attempt = observe_in(namespace, check.task, check.visible.cases, Path.cwd())
                statuses.setdefault(cell.name, judge(check, attempt).status)
    return statuses


def _undeclared_uses(chapter: Chapter, lesson: Lesson, task: Task) -> Iterator[str]:
    called = analyse(chapter.reference_code(task.name)).reads & lesson.exercises.keys()
    for other in sorted(called - {task.name, *task.uses}):
        yield f'It uses `{other}`, so one slip would cost two exercises. Add `uses=["{other}"]`.'


def _giveaways(chapter: Chapter, lesson: Lesson, check: Check) -> Iterator[str]:
    """Looks for the reference's body in all that students receive."""
    texts = [cell.released for cell in lesson.cells]
    texts += [
        content.decode(errors="ignore")
        for n, content in chapter.starter_files.items()
        if n.endswith(".py")
    ]
    received = _squeezed("".join(texts) + msgspec.msgpack.encode(check).decode(errors="ignore"))
    body = analyse(chapter.reference_code(check.task.name)).tree.body
    for definition in [node for node in body if getattr(node, "name", "") == check.task.name][-1:]:
        functions = definition.body if isinstance(definition, ast.ClassDef) else [definition]
        nodes = (node for f in functions if isinstance(f, ast.FunctionDef) for node in f.body)
        statements = (_squeezed(ast.unparse(node).removeprefix("return ")) for node in nodes)
        secret = [text for text in statements if text not in _squeezed(check.task.starter)]
        if len("".join(secret)) >= _SHORTEST_GIVEAWAY and all(text in received for text in secret):
            yield "The lesson, a hint, an explanation or the driver spells out the reference."


def _squeezed(code: str) -> str:
    return re.sub(r"[\s'\"]", "", code)
