"""Lifts a student's work out of whatever they handed in, into the instructor's notebook."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import takewhile

from tensorschool.notebook.code import analyse
from tensorschool.notebook.reading import NAVIGATION, Cell
from tensorschool.notebook.results import Note

_MOST_JOINS = 40
# IPython takes such a line for a call for help.
_QUESTION = re.compile(r"^\w+( [^ \n]+){2,}\?$", re.MULTILINE)


@dataclass
class Repaired:
    """`cells` are the master's, by their ids, with the student's own between them, without."""

    cells: list[Cell] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(Note("repaired", text))


def repair(master: list[Cell], submitted: list[Cell], answer_ids: list[str]) -> Repaired:
    """`answer_ids` names the master's answer cells, of code and of text."""
    repaired = Repaired()
    slots = {cell.id: cell for cell in master}
    cells = _rejoined(_identified(master, submitted), repaired)
    answers: dict[str, list[int]] = {}
    for name in answer_ids:
        if slots[name].kind == "code":
            answers[name] = _code_answer(slots[name], cells, repaired)
        else:
            answers[name] = _written_answer(slots[name], master, cells)
    own = _own_cells(master, cells, answers)
    repaired.cells += own[-1]
    for place, slot in enumerate(master):
        if found := answers.get(slot.id):
            repaired.answered.append(slot.id)
            slot = replace(slot, source="\n\n".join(cells[index].source for index in found))
        repaired.cells += [slot, *own[place]]
    _note_damage(master, submitted, cells, answers, repaired)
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
    if not first.kind == second.kind == "code" or not analyse(first.source).defines:
        return False
    if second.source.lstrip("\n")[:1] in " \t":
        return second.id not in analyse(second.source).functions  # else it is a whole answer
    return not analyse(first.source).valid and not analyse(second.source).valid


def _code_answer(slot: Cell, cells: list[Cell], repaired: Repaired) -> list[int]:
    """The cell that counts, if there is one."""
    name, starter = slot.id, analyse(slot.source).meaning
    changed = [
        index
        for index, cell in enumerate(cells)
        if (cell.id == name or name in cell.source) and analyse(cell.source).meaning != starter
    ]
    defining = [index for index in changed if name in analyse(cells[index].source).defines]
    found = [index for index in defining if cells[index].kind == "code"]
    if not found:
        found = [i for i in defining if cells[i].id == name or analyse(cells[i].source).valid]
        if found:
            repaired.note(f"The answer to `{name}` was in a text cell, and was run as code.")
    if not found:  # under another name, or made in a way that only running it will show
        return [i for i in changed if cells[i].id == name and cells[i].kind == "code"][-1:]
    return [_last_checked(name, found, cells, repaired)]


def _last_checked(name: str, found: list[int], cells: list[Cell], repaired: Repaired) -> int:
    """Of the cells that define an answer, the one whose definition Run All would check."""
    checks = [index for index, cell in enumerate(cells) if name in cell.checks]
    above_check = [index for index in found if checks and index <= checks[-1]]
    in_place = [index for index in found if cells[index].id == name]
    if len({analyse(cells[index].source).meaning for index in found}) > 1:
        which = "last above its check" if above_check else "answer cell" if in_place else "last"
        text = f"Several cells define `{name}` differently. The grade is for the {which}."
        repaired.notes.append(Note("unclear", text))
    elif len(found) > 1:
        repaired.note(f"The answer to `{name}` was there more than once.")
    return (above_check or in_place or found)[-1]


def _written_answer(slot: Cell, master: list[Cell], cells: list[Cell]) -> list[int]:
    """Its own cell, and any text added between the question and the lesson's next cell."""
    question = master[master.index(slot) - 1]
    found = [index for index, cell in enumerate(cells) if cell.id == slot.id]
    asked = [index for index, cell in enumerate(cells) if cell.id == question.id]
    codes = (analyse(cell.source) for cell in cells if cell.kind == "code")
    needed = frozenset().union(*(code.reads - code.defines for code in codes))
    for start in asked[-1:] + found[-1:]:
        for index in takewhile(lambda index: not cells[index].id, range(start + 1, len(cells))):
            found += [index] if _is_prose(cells[index], needed) else []
    texts = [i for i in sorted(set(found)) if cells[i].source.strip() != slot.source.strip()]
    return texts or [index for index in asked if cells[index].source != question.source]


def _is_prose(cell: Cell, needed: frozenset[str]) -> bool:
    """Also in a code cell: bare, as comments, or in quotes, unless other code needs the cell."""
    if cell.kind != "code":
        return True
    code = analyse(cell.source)
    if not code.valid or code.meaning == analyse("").meaning:
        return True
    if "get_ipython" in code.reads:
        return not code.defines and _QUESTION.search(cell.source) is not None
    # A sentence in a script without spaces is a valid name.
    has_text = not cell.source.isascii() or not {'"', "'"}.isdisjoint(cell.source)
    uses = {name for name in code.reads - code.defines if name.isascii()} - {"print"}
    return has_text and not (uses or code.functions or code.imports or code.defines & needed)


def _own_cells(
    master: list[Cell], cells: list[Cell], answers: dict[str, list[int]]
) -> dict[int, list[Cell]]:
    """What the student added or changed, by the place in the master that it should follow.

    That place never moves back, so their own cells keep their order.
    """
    places = {cell.id: place for place, cell in enumerate(master)}
    taken = {index: name for name, found in answers.items() for index in found}
    starters = {analyse(master[places[name]].source).meaning for name in answers}
    own: dict[int, list[Cell]] = defaultdict(list)
    place = -1
    for index, cell in enumerate(cells):
        slot = taken.get(index) or ("" if cell.id in answers else cell.id)
        place = max(place, places.get(slot, -1))
        unchanged = cell.id and cell.source.strip() == master[places[cell.id]].source.strip()
        is_starter = cell.kind == "code" and analyse(cell.source).meaning in starters
        if not (index in taken or unchanged or is_starter or cell.id == NAVIGATION):
            own[place].append(Cell(cell.kind, cell.source))
        done = [name for name in cell.checks if index >= max(answers.get(name, []), default=0)]
        place = max([place, *(places.get(f"check_{name}", -1) for name in done)])
    return own


def _note_damage(
    master: list[Cell],
    submitted: list[Cell],
    cells: list[Cell],
    answers: dict[str, list[int]],
    repaired: Repaired,
) -> None:
    checks = [cell for cell in master if cell.grade_id and cell.checks]
    if not any(cell.grade_id for cell in submitted):
        repaired.note("The cells had lost their grading metadata, and were known by their content.")
    else:
        for name in (cell.checks[0] for cell in checks):
            if any(cells[index].id != name for index in answers.get(name, [])):
                repaired.note(f"The answer to `{name}` was found by the name that it defines.")
    present = {cell.source.strip() for cell in cells if cell.kind == "code"}
    if lost := [cell.checks[0] for cell in checks if cell.source.strip() not in present]:
        repaired.note(f"Restored the check of {', '.join(f'`{name}`' for name in lost)}.")
    order = list(dict.fromkeys(cell.id for cell in cells if cell.id))
    if order != [cell.id for cell in master if cell.id in order]:
        repaired.note("Cells that had been moved were put back in the lesson's order.")
    repaired.notes = list(dict.fromkeys(repaired.notes))
