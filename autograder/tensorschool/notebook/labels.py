"""Gives a solution's cells their nbgrader metadata and stable ids, from what they contain."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tensorschool.checking.records import digest
from tensorschool.errors import Refusal
from tensorschool.notebook.declarations import Declaration, declarations
from tensorschool.notebook.markers import HIDDEN, MARK_SCHEME, SOLUTION, Markers
from tensorschool.notebook.reading import Cell, cells_of

CHECK_PREFIX = "check_"
_AUTOMATIC_POINTS, _MANUAL_POINTS = 1, 2

Labels = dict[str, Any]


@contextmanager
def located(place: str, index: int | None = None) -> Iterator[None]:
    """Begins the message of any refusal with the file, and the number of the cell."""
    try:
        yield
    except Refusal as refusal:
        cell = "" if index is None else f", cell {index + 1}"
        raise Refusal(f"{place}{cell}: {refusal}") from refusal


def declared_in(cell: Cell, markers: Markers) -> Declaration | None:
    """The exercise of a check cell: one with a hidden region, and a call of `check`."""
    if cell.kind != "code" or HIDDEN not in markers.kinds_in(cell.source):
        return None
    if not cell.code.valid:
        raise Refusal("it has a syntax error. Run the cell to see it.")
    found = declarations(cell.code)
    if found and not cell.checks:
        raise Refusal(f'end the cell with `check("{found[0].name}")`, below the hidden region.')
    if not cell.checks:
        return None
    return next((d for d in found if d.name == cell.checks[0]), Declaration(cell.checks[0]))


def labelled(
    notebook: dict[str, Any], declared: dict[int, Declaration], markers: Markers, place: str
) -> dict[str, Any]:
    """A copy with labels and without outputs. Labels that the author set in Lab are kept."""
    cells, used = [], set[str]()
    metadata = [dict(cell.get("metadata") or {}) for cell in notebook["cells"]]
    own = [one.get("nbgrader", {}) for one in metadata]
    labeller = _Labeller(cells_of(notebook), own, declared, markers)
    for index, (cell, stored) in enumerate(zip(labeller.cells, notebook["cells"], strict=True)):
        with located(place, index):
            labels = labeller.inferred(index) or own[index]
            points = labels.get("points", 0)
            if not isinstance(points, int | float) or points < 0:
                raise Refusal(f"it is worth {points!r} points. Give a number, 0 or more.")
            cell_id = labels.get("grade_id") or cell.id or digest(cell.source)[:8]
            if cell_id in used and labels.get("grade_id"):
                raise Refusal(f"an earlier cell is also `{cell_id}`. Rename or delete one of them.")
        while cell_id in used:
            cell_id = digest(cell_id)[:8]
        used.add(cell_id)
        metadata[index].pop("execution", None)
        metadata[index] |= {"nbgrader": labels} if labels else {}
        cells.append(stored | {"id": cell_id, "metadata": metadata[index]})
        if cell.kind == "code":
            cells[-1] |= {"outputs": [], "execution_count": None}
    return notebook | {"cells": cells, "nbformat": 4, "nbformat_minor": 5}


@dataclass(frozen=True)
class _Labeller:
    cells: list[Cell]
    own: list[Labels]  # those that each cell has already
    declared: dict[int, Declaration]  # by the index of the check cell
    markers: Markers

    def inferred(self, index: int) -> Labels | None:
        """The labels that follow from a cell's regions, or None to keep its own."""
        cell, own = self.cells[index], self.own[index]
        regions = self.markers.kinds_in(cell.source)
        if exercise := self.declared.get(index):
            if exercise.name.startswith(CHECK_PREFIX):
                raise Refusal(f"rename `{exercise.name}`, since check_ begins the ids of checks.")
            points = (
                own.get("points", _AUTOMATIC_POINTS) if exercise.worth is None else exercise.worth
            )
            return _labels(CHECK_PREFIX + exercise.name, points)
        if cell.kind == "code" and self._is_answer(index):
            return self._code_answer(index)
        if SOLUTION in regions:
            return self._new(index, "written", _MANUAL_POINTS, solution=True)
        if HIDDEN in regions and cell.kind == "code" and not own.get("grade"):
            return self._new(index, "test", _AUTOMATIC_POINTS)
        if MARK_SCHEME in regions and not own.get("task"):
            return self._new(index, "task", _MANUAL_POINTS) | {"grade": False, "task": True}
        return None

    def _code_answer(self, index: int) -> Labels | None:
        """An answer is graded by the check or test that follows it, or else by hand."""
        defined = self.cells[index].code.defines
        exercise = next((one for at, one in self.declared.items() if at > index), None)
        name = exercise.name if exercise and not exercise.module else ""
        if name in defined:
            return _labels(name, None, solution=True)
        if self.own[index].get("solution"):
            return None
        later = range(index + 1, len(self.cells))
        for at in [at for at in later if self._is_answer(at) or self._is_graded(at)][:1]:
            following = self.cells[at].code
            if at in self.declared and name:
                raise Refusal(f"it does not define `{name}`, which is checked next. Rename one.")
            if name in following.defines and defined & following.reads - following.defines:
                raise Refusal(f"nothing checks it. Move it into the cell of `{name}`.")
            if at not in self.declared and not self._is_answer(at):
                return self._new(index, "answer", None, solution=True)
        return self._new(index, "manual", _MANUAL_POINTS, solution=True)

    def _is_answer(self, index: int) -> bool:
        regions = self.markers.kinds_in(self.cells[index].source)
        return SOLUTION in regions or bool(self.own[index].get("solution"))

    def _is_graded(self, index: int) -> bool:
        regions = self.markers.kinds_in(self.cells[index].source)
        return HIDDEN in regions or bool(self.own[index].get("grade"))

    def _new(self, index: int, prefix: str, points: float | None, solution: bool = False) -> Labels:
        cell = self.cells[index]
        # Not by its place: a cell added above it would take over its answers and marks.
        grade_id = cell.grade_id or f"{prefix}_{digest(cell.id or cell.source)[:4]}"
        return _labels(grade_id, points and self.own[index].get("points", points), solution)


def _labels(grade_id: str, points: float | None, solution: bool = False) -> Labels:
    labels = {"grade": points is not None, "grade_id": grade_id, "locked": not solution}
    labels |= {"schema_version": 3, "solution": solution, "task": False}
    return labels if points is None else labels | {"points": points}
