"""Finds a student's work in the notebook that they handed in, and puts it into the lesson."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from tensorschool.notebook import hand_marked
from tensorschool.notebook.code import analyse
from tensorschool.notebook.labels import CHECK_PREFIX
from tensorschool.notebook.lesson import Lesson
from tensorschool.notebook.notes import Note
from tensorschool.notebook.reading import NAVIGATION, Cell

_MOST_JOINS = 40


@dataclass
class Repaired:
    """A student's notebook in two arrangements.

    In both, a cell has the id of the lesson's cell that it stands for, or none if it is their own.
    """

    cells: list[Cell] = field(default_factory=list)  # the lesson, with their work put into it
    as_handed_in: list[Cell] = field(default_factory=list)
    answers: dict[str, tuple[str, ...]] = field(default_factory=dict)  # cells' text, by answer id
    perhaps_answered: list[str] = field(default_factory=list)  # blank, but there is other text
    notes: list[Note] = field(default_factory=list)

    @property
    def answered(self) -> list[str]:
        return list(self.answers)

    def note(self, text: str) -> None:
        self.notes.append(Note("repaired", text))


def repair(lesson: Lesson, master: list[Cell], submitted: list[Cell]) -> Repaired:
    """`master` is the student edition of the lesson."""
    repaired = Repaired(as_handed_in=_identified(master, submitted))
    slots = {cell.id: cell for cell in master}
    cells = _rejoined(repaired.as_handed_in, repaired)
    given = {cell.source for cell in master}
    answers: dict[str, list[int]] = {}
    for cell in lesson.cells:
        if cell.role == "manual" or (cell.role == "answer" and cell.kind != "code"):
            answers[cell.id] = hand_marked.find_answer(slots[cell.id], master, cells)
        elif cell.role == "answer":
            names = (
                [cell.id] if cell.id in lesson.exercises else sorted(slots[cell.id].code.functions)
            )
            answers[cell.id] = _code_answer(slots[cell.id], [*names, ""][0], cells, given, repaired)
    own = _own_cells(master, cells, answers)
    repaired.cells += own[-1]
    for place, slot in enumerate(master):
        if found := answers.get(slot.id):
            repaired.answers[slot.id] = tuple(cells[index].source for index in found)
            slot = replace(slot, source="\n\n".join(repaired.answers[slot.id]))
        repaired.cells += [slot, *own[place]]
    for cell in lesson.cells:
        blank = cell.role == "manual" and not answers[cell.id]
        if blank and hand_marked.may_be_answered(slots[cell.id], master, cells, answers):
            repaired.perhaps_answered.append(cell.id)
    _note_damage(lesson, submitted, cells, answers, repaired)
    return repaired


def _identified(master: list[Cell], submitted: list[Cell]) -> list[Cell]:
    """Each cell with the id of the master cell that it came from, or with none."""
    ids = {cell.id for cell in master}
    by_text: dict[str, list[str]] = defaultdict(list)
    for cell in master:
        by_text[cell.source.strip()].append(cell.id)
    cells = []
    for cell in submitted:
        same_text = by_text.get(cell.source.strip(), [""])
        known = [name for name in (cell.grade_id, cell.id) if name in ids] or [same_text[0]]
        if len(same_text) > 1 and known[0] == same_text[0]:
            same_text.pop(0)
        cells.append(Cell(cell.kind, cell.source, known[0]))
    return cells


def _rejoined(cells: list[Cell], repaired: Repaired) -> list[Cell]:
    """Joins a cell that was split in the middle of a function or a bracket."""
    joined: list[Cell] = []
    tries = 0
    for cell in (cell for cell in cells if cell.source.strip()):
        if joined and tries < _MOST_JOINS and _may_continue(joined[-1], cell):
            tries += 1
            whole = f"{joined[-1].source.rstrip()}\n{cell.source}"
            if analyse(whole).valid:
                joined[-1] = Cell("code", whole, joined[-1].id or cell.id)
                repaired.note("Two cells that held parts of one statement were joined.")
                continue
        joined.append(cell)
    return joined


def _may_continue(first: Cell, second: Cell) -> bool:
    if not first.kind == second.kind == "code" or not first.code.defines:
        return False
    if second.source.lstrip("\n")[:1] in " \t":
        return second.id not in second.code.functions  # else it is a whole answer
    return not first.code.valid and not second.code.valid


def _code_answer(
    slot: Cell, name: str, cells: list[Cell], given: set[str], repaired: Repaired
) -> list[int]:
    """The cell that counts as the answer, if there is one.

    `name` is what it should define. `given` has the lesson's own cells, which may define it too.
    """
    changed = [
        index
        for index, cell in enumerate(cells)
        if (cell.id == slot.id or (name and name in cell.source))
        and cell.code.meaning != slot.code.meaning
        and cell.source not in given
    ]
    defining = [index for index in changed if name in cells[index].code.defines]
    found = [index for index in defining if cells[index].kind == "code"]
    if not found:
        found = [i for i in defining if cells[i].id == slot.id or cells[i].code.valid]
        if found:
            repaired.note(f"The answer to `{name}` was in a text cell, and was run as code.")
    if not found:  # under another name, or made in a way that only running it will show
        return [i for i in changed if cells[i].id == slot.id and cells[i].kind == "code"][-1:]
    return [_last_checked(slot, name, found, cells, repaired)]


def _last_checked(
    slot: Cell, name: str, found: list[int], cells: list[Cell], repaired: Repaired
) -> int:
    """Of the cells that define an answer, the one whose definition Run All would check."""
    checks = [index for index, cell in enumerate(cells) if name in cell.checks]
    above_check = [index for index in found if checks and index <= checks[-1]]
    in_place = [index for index in found if cells[index].id == slot.id]
    if len({cells[index].code.meaning for index in found}) > 1:
        which = "last above its check" if above_check else "answer cell" if in_place else "last"
        text = f"Several cells define `{name}` differently. The grade is for the {which}."
        repaired.notes.append(Note("unclear", text))
    elif len(found) > 1:
        repaired.note(f"The answer to `{name}` was there more than once.")
    return (above_check or in_place or found)[-1]


def _own_cells(
    master: list[Cell], cells: list[Cell], answers: dict[str, list[int]]
) -> dict[int, list[Cell]]:
    """What the student added or changed, by the place in the master that it should follow.

    That place never moves back, so their own cells keep their order.
    """
    places = {cell.id: place for place, cell in enumerate(master)}
    taken = {index: name for name, found in answers.items() for index in found}
    starters = {master[places[name]].code.meaning for name in answers}
    own: dict[int, list[Cell]] = defaultdict(list)
    place = -1
    for index, cell in enumerate(cells):
        slot = taken.get(index) or ("" if answers.get(cell.id) else cell.id)
        place = max(place, places.get(slot, -1))
        unchanged = cell.id and cell.source.strip() == master[places[cell.id]].source.strip()
        is_starter = cell.kind == "code" and cell.code.meaning in starters
        if not (index in taken or unchanged or is_starter or cell.id == NAVIGATION):
            own[place].append(Cell(cell.kind, cell.source))
        done = [name for name in cell.checks if index >= max(answers.get(name, []), default=0)]
        place = max([place, *(places.get(CHECK_PREFIX + name, -1) for name in done)])
    return own


def _note_damage(
    lesson: Lesson,
    submitted: list[Cell],
    cells: list[Cell],
    answers: dict[str, list[int]],
    repaired: Repaired,
) -> None:
    if not any(cell.grade_id for cell in submitted):
        if lesson.graded:
            repaired.note(
                "The cells had lost their grading metadata, and were known by their content."
            )
    else:
        for name in lesson.exercises:
            if any(cells[index].id != name for index in answers.get(name, [])):
                repaired.note(f"The answer to `{name}` was found by the name that it defines.")
    present = {"", *(cell.source.strip() for cell in cells if cell.kind == "code")}
    if lost := [
        c.name for c in lesson.cells if c.is_automatic and c.released.strip() not in present
    ]:
        repaired.note(f"Restored the check of {', '.join(f'`{name}`' for name in lost)}.")
    order = list(dict.fromkeys(cell.id for cell in cells if cell.id))
    order = [cell_id for cell_id in order if cell_id != NAVIGATION]
    if order != [cell.id for cell in lesson.cells if cell.id in order]:
        repaired.note("Cells that had been moved were put back in the lesson's order.")
    repaired.notes = list(dict.fromkeys(repaired.notes))
