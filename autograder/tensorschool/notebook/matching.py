"""Decides which of a student's notebooks is their copy of a lesson."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from tensorschool.notebook.colab_edition import without_file_links
from tensorschool.notebook.handed_in import SubmittedNotebook
from tensorschool.notebook.lesson import Lesson
from tensorschool.notebook.notes import Note
from tensorschool.notebook.reading import Cell
from tensorschool.notebook.repair import Repaired, repair

_DEFINITION = re.compile(r"^(?:def|class) +(\w+)", re.MULTILINE)  # also in a damaged cell


def names_in(cells: list[Cell]) -> set[str]:
    """The names by which a notebook shows whose exercises it holds."""
    return {
        n
        for cell in cells
        for n in (cell.grade_id, *cell.checks, *_DEFINITION.findall(cell.source))
    }


def best_match(
    lesson: Lesson,
    master: list[Cell],
    released: frozenset[str],
    notebooks: dict[str, SubmittedNotebook],
    other_lessons: set[str],
) -> tuple[str, Repaired] | None:
    """The file of the right name, unless it holds no work. Then the one with the most."""

    def may_be_the_lesson(path: str) -> bool:
        name = PurePosixPath(path).name
        if name in other_lessons and not lesson.exercises:
            return False  # unlike the names of exercises, ids of cells may recur in other lessons
        if name != lesson.file and _is_run_by(path, notebooks, lesson):
            return False
        by_name = lesson.file == (path if lesson.exercises else name)
        return by_name or not lesson.names.isdisjoint(names_in(notebooks[path].cells))

    candidates = {
        path: repair(lesson, master, _as_now_released(notebooks[path].cells, master, released))
        for path in filter(may_be_the_lesson, notebooks)
    }
    if not candidates:
        return None

    def answers(repaired: Repaired) -> set[Cell]:
        return {
            cell
            for cell in repaired.cells
            if cell.id in lesson.names and cell.id in repaired.answered
        }

    def merit(name: str) -> tuple[bool, int, bool, bool]:
        work, has_own = (
            len(answers(candidates[name])),
            not all(c.id for c in candidates[name].cells),
        )
        return (
            PurePosixPath(name).name == lesson.file and work > 0,
            work,
            has_own,
            name == lesson.file,
        )

    chosen = max(candidates, key=merit)
    repaired = candidates.pop(chosen)
    if PurePosixPath(chosen).name != lesson.file:
        repaired.note(f"{chosen} was graded as {lesson.file}.")
    for name, other in candidates.items():
        if answers(other) - answers(repaired):
            text = f"{name} holds other answers to this lesson. The grade is for {chosen}."
            repaired.notes.append(Note("unclear", text))
    return chosen, repaired


def _is_run_by(path: str, notebooks: dict[str, SubmittedNotebook], lesson: Lesson) -> bool:
    """Whether a copy of the lesson runs this notebook, as `%run` does. Then it is a helper."""
    stem = PurePosixPath(path).stem
    return any(
        any(stem in cell.source and cell.code.is_opaque for cell in other.cells)
        and not lesson.names.isdisjoint(names_in(other.cells))
        for name, other in notebooks.items()
        if name != path
    )


def _as_now_released(cells: list[Cell], master: list[Cell], released: frozenset[str]) -> list[Cell]:
    """The cells, with any that is as the instructor once released it brought up to date."""
    current = {cell.id: cell.source for cell in master}
    linked = {without_file_links(c.source): c.source for c in master if c.kind == "markdown"}
    return [
        replace(cell, source=current[cell.id])
        if cell.id in current and cell.version in released
        else replace(cell, source=linked.get(cell.source, cell.source))
        for cell in cells
    ]
