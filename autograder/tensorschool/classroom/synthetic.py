"""Synthetic students, whose answers are a solution's own right answers and known mistakes."""

import ast
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random

from tensorschool.notebook import reading
from tensorschool.notebook.code import analyse
from tensorschool.notebook.lesson import read_lesson
from tensorschool.notebook.markers import Markers
from tensorschool.notebook.planner import needed_for


@dataclass
class Answers:
    right: list[str]
    wrong: list[str] = field(default_factory=list)
    points: float = 0.0  # what a right one earns without marking by hand


@cache
def answers_in(solution: Path) -> dict[str, Answers]:
    """The text of answer cells, by cell id."""
    lesson, found = read_lesson(solution, Markers()), {}
    for cell in lesson.cells:
        if cell.role in ("answer", "manual"):
            found[cell.id] = Answers([cell.solved])
        elif cell.role == "check":
            found[cell.name].points = cell.points or 0.0
            _add_declared(cell.name, ast.parse(cell.source).body, found[cell.name])
    # An answer that builds on another has no score of its own to deserve.
    for answers in (answers for answers in found.values() if answers.points):
        for cells in (answers.right, answers.wrong):
            cells[:] = [cell for cell in cells if _stands_alone(cell, found)]
    return found


def _add_declared(name: str, statements: list[ast.stmt], answers: Answers) -> None:
    helpers: list[str] = []
    for statement in statements:
        label, source = "", ""
        match statement:
            case (
                ast.FunctionDef(decorator_list=[first, *rest])
                | ast.ClassDef(decorator_list=[first, *rest])
            ) if re.match(r"\w+\.(mistake|also_right|cases|driver)", ast.unparse(first)):
                label, statement.name, statement.decorator_list = ast.unparse(first), name, rest
                source = ast.unparse(statement)
            case ast.Expr(ast.Call(ast.Name("prediction"), _, keywords)):
                listed = [k.value for k in keywords if k.arg == "mistakes"]
                pairs = listed[0].elts if listed and isinstance(listed[0], ast.List) else []
                values = [pair.elts[0] for pair in pairs if isinstance(pair, ast.Tuple)]
                answers.wrong += [_predicted(name, value, answers) for value in values]
            case ast.Expr(ast.Call(function, [answer])):
                label, source = ast.unparse(function), f"{name} = {ast.unparse(answer)}"
            case _ if not {"exercise", "task"} & analyse(ast.unparse(statement)).reads:
                helpers.append(ast.unparse(statement))
        if re.match(r"\w+\.(mistake|also_right)", label):
            cells = answers.wrong if re.match(r"\w+\.mistake", label) else answers.right
            cells.append(needed_for(name, [*helpers, source]))


def _stands_alone(cell: str, names: Iterable[str]) -> bool:
    return analyse(cell).reads.isdisjoint(names)


def _predicted(name: str, value: ast.expr, answers: Answers) -> str:
    if isinstance(value, ast.Dict):  # it names only the wrong parts
        right = ast.parse(answers.right[0]).body[-1]
        return f"{ast.unparse(right)} | {ast.unparse(value)}"
    return f"{name} = {ast.unparse(value)}"


def fill_in(folder: Path, solutions: Path, random: Random, right: float, wrong: float) -> float:
    """Answers the lessons in `folder`, with these chances, and returns the score deserved."""
    deserved = 0.0
    for path in sorted(folder.glob("*.ipynb")):
        notebook, answers = reading.read(path), answers_in(solutions / path.name)
        for cell in (cell for cell in notebook["cells"] if cell["id"] in answers):
            options, roll = answers[cell["id"]], random.random()
            if roll < right:
                cell["source"] = random.choice(options.right)
                deserved += options.points
            elif roll < right + wrong and options.wrong:
                # Real classes agree on their mistakes, so earlier ones are likelier.
                weights = [3.0**-place for place in range(len(options.wrong))]
                cell["source"] = random.choices(options.wrong, weights)[0]
        path.write_text(json.dumps(notebook, indent=1), encoding="utf-8")
    return deserved
