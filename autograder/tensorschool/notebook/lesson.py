"""One solution notebook as a value: the role of each cell, and what students see of it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from tensorschool.checking.values import Data
from tensorschool.errors import Refusal
from tensorschool.notebook import reading
from tensorschool.notebook.code import analyse
from tensorschool.notebook.declarations import Declaration, declarations, uses_checker
from tensorschool.notebook.labels import CHECK_PREFIX, declared_in, labelled, located
from tensorschool.notebook.markers import SOLUTION, Markers

Role = Literal[
    "given",  # the lesson's own text or code
    "answer",  # code that a check or test grades
    "check",  # declares and checks an exercise
    "test",  # an ordinary nbgrader test
    "manual",  # an answer, in text or code, that a person marks
    "task",  # an nbgrader task, which a person marks
]


class LessonCell(Data, frozen=True):
    id: str
    kind: str
    role: Role
    source: str  # as the author wrote it
    released: str  # as students receive it
    solved: str  # as a student with the right answer has it
    points: float | None = None
    section: str = ""  # the heading that it stands under
    statement: str = ""  # the lesson's text just above it

    @property
    def name(self) -> str:
        """What its mark is called: the exercise for a check, and else the cell's id."""
        return self.id.removeprefix(CHECK_PREFIX) if self.role == "check" else self.id

    @property
    def is_automatic(self) -> bool:
        return self.role in ("check", "test")


class Lesson(Data, frozen=True):
    name: str
    title: str
    cells: tuple[LessonCell, ...]
    exercises: dict[str, Declaration]
    notebook: dict[str, Any]  # the solution's JSON, labelled and without outputs

    @property
    def file(self) -> str:
        return f"{self.name}.ipynb"

    @property
    def graded(self) -> list[LessonCell]:
        return [cell for cell in self.cells if cell.points is not None]

    @property
    def code_cells(self) -> list[LessonCell]:
        return [cell for cell in self.cells if cell.kind == "code"]

    @property
    def names(self) -> set[str]:
        """The names by which a student's copy of this lesson is recognised."""
        return set(self.exercises) or {cell.id for cell in self.cells if cell.role != "given"}


def used_by(name: str, exercises: Mapping[str, Declaration]) -> set[str]:
    """The earlier answers that an exercise builds on, directly or through others."""
    found, waiting = set[str](), [name]
    while waiting:
        new = (exercises.keys() & exercises[waiting.pop()].uses) - found
        found |= new
        waiting += new
    return found


def has_exercises(notebook: dict[str, Any]) -> bool:
    """Whether a notebook is one of tensorschool's, and not an ordinary nbgrader one."""
    cells = [cell for cell in reading.cells_of(notebook) if cell.kind == "code"]
    first = next((cell for cell in cells if "tensorschool" in cell.source), None)
    if first is None:
        return False
    # That one cell nearly always tells, which saves parsing the others.
    return uses_checker([first.code]) or uses_checker([cell.code for cell in cells])


def read_lesson(path: Path, markers: Markers, ordinary: bool = False) -> Lesson:
    """With `ordinary`, a function called `check` is the notebook's own, and not tensorschool's."""
    notebook, declared = reading.read(path), {}
    for index, cell in enumerate([] if ordinary else reading.cells_of(notebook)):
        with located(str(path), index):
            if declaration := declared_in(cell, markers):
                declared[index] = declaration
    notebook = labelled(notebook, declared, markers, str(path))
    exercises = {declaration.name: declaration for declaration in declared.values()}
    cells, section, statement = [], "", ""
    for index, stored in enumerate(notebook["cells"]):
        kind, source = stored["cell_type"], stored["source"]
        labels = stored["metadata"].get("nbgrader", {})
        role = "check" if index in declared else _role(labels, kind)
        stub = markers.code_stub if kind == "code" else markers.text_stub
        with located(str(path), index):
            # After a starter such as `guess = ...`, a stub would stop Run All.
            released = markers.released(source, stub, stored["id"] not in exercises)
            if role == "given" and not ordinary and kind == "code":
                _refuse_open_declaration(released)
        if labels.get("solution") and SOLUTION not in markers.kinds_in(source):
            released = stub
        if kind == "markdown" and role in ("given", "task"):
            section = [section, *re.findall(r"(?m)^## (.*)", released)][-1]
            statement = re.split(r"(?m)^##+ .*", released)[-1]
        points = float(labels.get("points", 0)) if role not in ("given", "answer") else None
        solved = markers.solved(source)
        cells.append(
            LessonCell(
                stored["id"], kind, role, source, released, solved, points, section, statement
            )
        )
    heading = re.match(r"# +(.+)", next((c.released for c in cells if c.kind == "markdown"), ""))
    title = heading[1].strip() if heading else path.stem
    return Lesson(path.stem, title, tuple(cells), exercises, notebook)


def _role(labels: dict[str, Any], kind: str) -> Role:
    if labels.get("solution"):
        return "manual" if labels.get("grade") else "answer"
    if labels.get("grade") and kind == "code":
        return "test"
    return "task" if labels.get("grade") or labels.get("task") else "given"


def _refuse_open_declaration(source: str) -> None:
    if ("exercise" in source or "prediction" in source) and analyse(source).checks:
        for declaration in declarations(analyse(source)):
            raise Refusal(
                f"students would see the declaration of `{declaration.name}`. Put it between "
                "`### BEGIN HIDDEN TESTS` and `### END HIDDEN TESTS`."
            )
