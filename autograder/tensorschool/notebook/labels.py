"""Gives a solution's cells their nbgrader metadata and stable ids, from what they contain."""

from collections.abc import Iterator
from contextlib import contextmanager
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
    cells, used = cells_of(notebook), set[str]()
    own = [(cell.get("metadata") or {}).get("nbgrader", {}) for cell in notebook["cells"]]
    result = []
    for index, (cell, stored) in enumerate(zip(cells, notebook["cells"], strict=True)):
        with located(place, index):
            labels = _inferred(index, cells, own, declared, markers) or own[index]
            points = labels.get("points", 0)
            if not isinstance(points, int | float) or points < 0:
                raise Refusal(f"it is worth {points!r} points. Give a number, 0 or more.")
            cell_id = labels.get("grade_id") or cell.id or digest(cell.source)[:8]
            if cell_id in used and labels.get("grade_id"):
                raise Refusal(f"an earlier cell is also `{cell_id}`. Rename or delete one of them.")
        while cell_id in used:
            cell_id = digest(cell_id)[:8]
        used.add(cell_id)
        metadata = {k: v for k, v in (stored.get("metadata") or {}).items() if k != "execution"}
        stored = stored | {
            "id": cell_id,
            "metadata": metadata | ({"nbgrader": labels} if labels else {}),
        }
        result.append(
            stored | ({"outputs": [], "execution_count": None} if cell.kind == "code" else {})
        )
    return notebook | {"cells": result, "nbformat": 4, "nbformat_minor": 5}


def _inferred(
    index: int,
    cells: list[Cell],
    own: list[Labels],
    declared: dict[int, Declaration],
    markers: Markers,
) -> Labels | None:
    cell, points = cells[index], own[index].get("points")
    regions = markers.kinds_in(cell.source)

    def new_id(prefix: str) -> str:
        # Not by its place: a cell added above it would take over its answers and marks.
        return cell.grade_id or f"{prefix}_{digest(cell.id or cell.source)[:4]}"

    def is_answer(at: int) -> bool:
        return SOLUTION in markers.kinds_in(cells[at].source) or bool(own[at].get("solution"))

    def is_graded(at: int) -> bool:
        return HIDDEN in markers.kinds_in(cells[at].source) or bool(own[at].get("grade"))

    if exercise := declared.get(index):
        if exercise.name.startswith(CHECK_PREFIX):
            raise Refusal(f"rename `{exercise.name}`, since check_ begins the ids of checks.")
        worth = _first(exercise.worth, points, _AUTOMATIC_POINTS)
        return _labels(CHECK_PREFIX + exercise.name, worth)
    if cell.kind == "code" and is_answer(index):
        following = next((declared[at] for at in declared if at > index), None)
        if following and not following.module and following.name in cell.code.defines:
            return _labels(following.name, None, solution=True)
        if own[index].get("solution"):
            return None
        later = (at for at in range(index + 1, len(cells)) if is_answer(at) or is_graded(at))
        tested_at = next((at for at in later), None)
        if tested_at in declared and not declared[tested_at].module:
            name = declared[tested_at].name
            raise Refusal(
                f"it does not define `{name}`, which is checked next. Rename one of them."
            )
        next_code = cells[index if tested_at is None else tested_at].code
        is_helper = not cell.code.defines.isdisjoint(next_code.reads - next_code.defines)
        if following and following.name in next_code.defines and tested_at and is_helper:
            raise Refusal(f"nothing checks it. Move it into the cell of `{following.name}`.")
        if tested_at is not None and tested_at not in declared and not is_answer(tested_at):
            return _labels(new_id("answer"), None, solution=True)
        return _labels(new_id("manual"), _first(points, _MANUAL_POINTS), solution=True)
    if SOLUTION in regions:
        return _labels(new_id("written"), _first(points, _MANUAL_POINTS), solution=True)
    if HIDDEN in regions and cell.kind == "code" and not own[index].get("grade"):
        return _labels(new_id("test"), _first(points, _AUTOMATIC_POINTS))
    if MARK_SCHEME in regions and not own[index].get("task"):
        task = _labels(new_id("task"), _first(points, _MANUAL_POINTS))
        return task | {"grade": False, "task": True}
    return None


def _first(*points: float | None) -> float:
    return next(value for value in points if value is not None)


def _labels(grade_id: str, points: float | None, solution: bool = False) -> Labels:
    labels = {"grade": points is not None, "grade_id": grade_id, "locked": not solution}
    labels |= {"schema_version": 3, "solution": solution, "task": False}
    return labels if points is None else labels | {"points": points}
