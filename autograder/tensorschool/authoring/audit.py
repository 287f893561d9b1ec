"""Proves an exercise's check: right answers pass, and wrong ones fail for the stated reason."""

import ast
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import torch

from tensorschool.authoring import solutions
from tensorschool.authoring.build import load
from tensorschool.authoring.edition import student_edition
from tensorschool.authoring.exercises import Exercise
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.model import DEFAULT_SECONDS, Check, Round, Verdict
from tensorschool.checking.observing.learner_code import fingerprint, functions_of
from tensorschool.checking.observing.observe import observe
from tensorschool.checking.values import Fields, Items, arrays
from tensorschool.errors import Refusal
from tensorschool.notebook import reading
from tensorschool.notebook.code import analyse, trimmed

SEEDS = 20
FEWEST_MISTAKES, FEWEST_OTHERS_RIGHT = 3, 2
_SHORTEST_GIVEAWAY = 14  # characters; `x.sum()` may appear anywhere

_TRIVIAL = {
    "returning None": lambda *arguments: None,
    "returning 0": lambda *arguments: 0,
    "returning the first argument": lambda *arguments: arguments[0],
}


def audit_lesson(path: Path, seeds: int | None = None) -> dict[str, list[str]]:
    """The problems of each exercise. An exercise that trains gets one fresh seed by default."""
    solution, edition = load(path), student_edition(path)
    cells = reading.cells_of(edition)
    lesson_text = "\n".join(cell.source for cell in cells)
    problems = {}
    for name, exercise in solution.exercises.items():
        count = seeds or (1 if exercise.task.seconds > DEFAULT_SECONDS else SEEDS)
        try:
            check = exercise.check()
            problems[name] = [
                *_declaration(exercise, check),
                *_right_answers(exercise, check, count),
                *_wrong_answers(exercise, check),
                *_starter(check, cells),
                *_giveaways(exercise, check, lesson_text),
                *_dependence(name, solution),
            ]
        except Refusal as refusal:
            problems[name] = [str(refusal)]
    return problems


def _verdict(check: Check, answer: Any, on: Round | None = None) -> Verdict:
    return judge(check, observe(answer, check.task, (on or check.visible).cases), on)


def _said(verdict: Verdict) -> str:
    return " ".join([verdict.message, *verdict.details])


def _declaration(exercise: Exercise, check: Check) -> Iterator[str]:
    rules = check.task.rules
    if not exercise.hints:
        yield "It has no hints."
    if check.task.prediction:
        return
    if len(exercise.mistakes) < FEWEST_MISTAKES:
        yield f"It needs at least {FEWEST_MISTAKES} known mistakes."
    ways = {fingerprint(answer) for answer in [exercise.reference, *exercise.others_right]}
    if len(ways) <= FEWEST_OTHERS_RIGHT:
        yield f"It needs at least {FEWEST_OTHERS_RIGHT} other right answers, written differently."
    caught = {breach.rule for mistake in check.mistakes for breach in mistake.attempt.breaches}
    if rules.no_loops and "loop" not in caught:
        yield "No known mistake is caught looping. Add one, and a case with larger sizes."
    if rules.forbid and not caught - {"loop"}:
        yield "No known mistake is caught using what is forbidden."
    results = Items(tuple(seen.result for seen in check.visible.reference.observations))
    for array in arrays(results):
        if (
            (rules.view_of and rules.view_of not in array.shares)
            or (rules.copy and array.shares)
            or (rules.contiguous and array.strides)
            or (rules.returns and array.same_as != rules.returns)
            or (rules.graph and array.requires_grad != (rules.graph == "kept"))
        ):
            yield "The reference breaks its own rule about memory or the graph."
            break
    for seen in check.visible.reference.observations:
        if changed := seen.changed.keys() - set(rules.in_place):
            yield f"The reference changes `{changed.pop()}`, which is not listed in `in_place`."
            break


def _right_answers(exercise: Exercise, check: Check, seeds: int) -> Iterator[str]:
    others = {f"Right answer {n}": other for n, other in enumerate(exercise.others_right, 1)}
    for seed in range(1 + seeds * (not check.task.prediction)):
        fresh = exercise.round(seed) if seed else None
        # Once is enough to show that the reference agrees with itself.
        for who, answer in (
            others if seed else {"The reference": exercise.reference} | others
        ).items():
            if (verdict := _verdict(check, answer, fresh)).status != "passed":
                where = f"the cases of seed {seed}" if seed else "the visible cases"
                yield f"{who} fails on {where}: {_said(verdict)}"
                return


def _wrong_answers(exercise: Exercise, check: Check) -> Iterator[str]:
    for number, (explanation, answer) in enumerate(exercise.mistakes, 1):
        verdict = _verdict(check, answer)
        if verdict.status != "failed":
            yield f"Mistake {number} is {verdict.status} on the visible cases: {explanation}"
        elif verdict.message != explanation:
            yield f"Mistake {number} does not get its own diagnosis, but: {_said(verdict)}"
        elif verdict.line and any("raised NameError" in detail for detail in verdict.details):
            yield f"Mistake {number} does not run: {_said(verdict)}"
    if len({explanation for explanation, _ in exercise.mistakes}) < len(exercise.mistakes):
        yield "Two mistakes have the same explanation."
    trivial: dict[str, Any] = dict(_TRIVIAL)
    if check.task.prediction:
        trivial = {"None": None}
    elif not check.task.driver:
        trivial["returning zeros"] = lambda *given: torch.zeros_like(exercise.reference(*given))
    for what, answer in trivial.items():
        if _verdict(check, answer).status == "passed":
            yield f"A trivial answer passes: {what}."
    if not check.task.prediction and any(case.arguments for case in check.visible.cases):
        inputs = [Fields(case.arguments) for case in exercise.draw(1)[0]]
        if inputs == [Fields(case.arguments) for case in check.visible.cases]:
            yield "Fresh cases equal the visible ones, so a memorised answer would pass."


def _starter(check: Check, cells: list[reading.Cell]) -> Iterator[str]:
    name = check.task.name
    namespace: dict[str, Any] = {"__name__": "__main__"}
    code = [cell for cell in cells if cell.kind == "code"]
    place = next(index for index, cell in enumerate(code) if cell.id == name)
    needed = trimmed([cell.source for cell in code[: place + 1]], [place])
    for index, source in enumerate(needed[:place]):
        with suppress(Exception), solutions.quietly():
            solutions.run(source, f"<edition, code cell {index + 1}>", namespace)
    try:
        solutions.run(check.task.starter, "<starter>", namespace)
        status = _verdict(check, namespace[name]).status
    except Exception as error:
        status = f"broken ({error!r})"  # type: ignore[assignment]
    if status != "unattempted":
        yield f"The untouched starter is {status}, where it should be not attempted."


def _dependence(name: str, solution: solutions.Solution) -> Iterator[str]:
    cells = reading.cells_of(reading.read(solution.path))
    answer = next(
        cell for cell in cells if cell.kind == "code" and name in analyse(cell.source).defines
    )
    for other in sorted(analyse(answer.source).reads & solution.exercises.keys() - {name}):
        yield f"It uses `{other}`, so one wrong answer would cost two exercises."


def _giveaways(exercise: Exercise, check: Check, lesson_text: str) -> Iterator[str]:
    """Looks for the reference's body in all that students receive."""
    if check.task.prediction:
        return
    received = _squeezed(lesson_text + msgspec.msgpack.encode(check).decode(errors="ignore"))
    statements = []
    for function in functions_of(exercise.reference):
        tree = ast.parse(
            "if True:\n" + "".join(f" {s}" for s in inspect.getsourcelines(function)[0])
        )
        for node in tree.body[0].body[0].body:  # type: ignore[attr-defined]
            statements.append(_squeezed(ast.unparse(node).removeprefix("return ")))
    secret = [s for s in statements if s not in _squeezed(check.task.starter)]
    if len("".join(secret)) >= _SHORTEST_GIVEAWAY and all(s in received for s in secret):
        yield "The lesson, a hint, an explanation or the driver spells out the reference answer."


def _squeezed(code: str) -> str:
    return re.sub(r"[\s'\"]", "", code)
