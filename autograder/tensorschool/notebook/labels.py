"""Gives a solution's cells their nbgrader metadata and stable ids, from what they contain."""

import copy
from typing import Any

from tensorschool.checking.records import digest
from tensorschool.errors import Refusal
from tensorschool.notebook.code import analyse
from tensorschool.notebook.reading import cells_of

SOLUTION = "BEGIN SOLUTION"
HIDDEN = "BEGIN HIDDEN TESTS"
WRITTEN_POINTS = 2

_KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


def labelled(notebook: dict[str, Any], lesson: str) -> dict[str, Any]:
    """A copy without outputs. Points, and cells that the author labelled in Lab, are kept."""
    notebook = copy.deepcopy(notebook)
    cells, used = cells_of(notebook), set[str]()
    for index, (cell, stored) in enumerate(zip(cells, notebook["cells"], strict=True)):
        own = stored.get("metadata", {}).get("nbgrader", {})
        labels = None
        if cell.checks and HIDDEN in cell.source:
            labels = _labels(f"check_{cell.checks[0]}", False, own.get("points", 1))
        elif SOLUTION in cell.source and cell.kind == "code":
            checked = (name for later in cells[index + 1 :] for name in later.checks)
            name = next(checked, "")
            if name not in analyse(cell.source).defines:
                raise Refusal(f"{lesson}: cell {index + 1} is not followed by its check.")
            if name.startswith("check_"):
                raise Refusal(f"{lesson}: rename `{name}`, since check_ begins the ids of checks.")
            labels = _labels(name, True, None)
        elif SOLUTION in cell.source:
            # Not by its place: a question added above it would take over its answers and marks.
            name = cell.grade_id or f"written_{digest(cell.id or cell.source)[:4]}"
            labels = _labels(name, True, own.get("points", WRITTEN_POINTS))
        labels = labels or own
        stored["metadata"] = {"nbgrader": labels} if labels else {}
        stored["id"] = labels.get("grade_id") or cell.id or digest(cell.source)[:8]
        if stored["id"] in used and labels:
            raise Refusal(f"{lesson}: two cells are both `{stored['id']}`.")
        while stored["id"] in used:
            stored["id"] = digest(stored["id"])[:8]
        used.add(stored["id"])
        if cell.kind == "code":
            stored.update(outputs=[], execution_count=None)
    metadata = {"kernelspec": _KERNEL, "language_info": {"name": "python"}}
    return notebook | {"metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def _labels(grade_id: str, solution: bool, points: float | None) -> dict[str, Any]:
    labels = {"grade": points is not None, "grade_id": grade_id, "locked": not solution}
    labels |= {"schema_version": 3, "solution": solution, "task": False}
    return labels if points is None else labels | {"points": points}
