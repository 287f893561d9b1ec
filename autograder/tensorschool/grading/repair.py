"""Lifts a student's work out of whatever they handed in, into the instructor's notebook."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from tensorschool.grading.results import Note
from tensorschool.notebooks import Cell
from tensorschool.sources import analyse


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
        find = _code_answers if slots[name].kind == "code" else _written_answers
        answers[name] = find(slots[name], master, cells, repaired)
    own = _own_cells(slots, cells, answers)
    repaired.cells += own[""]
    for slot in master:
        if found := answers.get(slot.id):
            repaired.answered.append(slot.id)
            texts = [cells[index].source for index in found]
            if slot.kind == "code":
                repaired.cells += [Cell("code", text) for text in texts[:-1]]
            slot = replace(slot, source=texts[-1] if slot.kind == "code" else "\n\n".join(texts))
        repaired.cells += [slot, *own[slot.id]]
    _note_damage(master, submitted, cells, repaired)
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
    for cell in (cell for cell in cells if cell.source.strip()):
        last = joined[-1] if joined else Cell("", "")
        if cell.kind == last.kind == "code" and analyse(last.source).defines:
            indented = cell.source.lstrip("\n")[:1] in " \t"
            broken = not analyse(last.source).valid and not analyse(cell.source).valid
            whole = f"{last.source.rstrip()}\n{cell.source}"
            if (indented or broken) and analyse(whole).valid:
                joined[-1] = Cell("code", whole, last.id or cell.id)
                repaired.note("Two cells that held parts of one statement were joined.")
                continue
        joined.append(cell)
    return joined


def _code_answers(
    slot: Cell, master: list[Cell], cells: list[Cell], repaired: Repaired
) -> list[int]:
    """The cells that define the answer. The last counts: the one that Run All would check."""
    name, starter = slot.id, analyse(slot.source).meaning

    def defines(cell: Cell) -> bool:
        return name in cell.source and name in analyse(cell.source).defines

    def attempts(candidates: list[int]) -> list[int]:
        return [index for index in candidates if analyse(cells[index].source).meaning != starter]

    found = attempts([i for i, cell in enumerate(cells) if cell.kind == "code" and defines(cell)])
    if not found:
        texts = [i for i, c in enumerate(cells) if c.kind != "code" and defines(c)]
        found = attempts(
            [i for i in texts if cells[i].id == name or analyse(cells[i].source).valid]
        )
        if found:
            repaired.note(f"The answer to `{name}` was in a text cell, and was run as code.")
    if not found:  # under another name, or made in a way that only running it will show
        return attempts([i for i, c in enumerate(cells) if c.id == name and c.kind == "code"])
    checks = [index for index, cell in enumerate(cells) if name in cell.checks]
    before = [index for index in found if checks and index <= checks[-1]] or found
    if len({analyse(cells[index].source).meaning for index in found}) > 1:
        which = "the last one above its check" if before != found else "the last one"
        text = f"Several cells define `{name}` differently. The grade is for {which}."
        repaired.notes.append(Note("unclear", text))
    elif len(found) > 1:
        repaired.note(f"The answer to `{name}` was there more than once.")
    elif cells[found[0]].id != name:
        repaired.note(f"The answer to `{name}` was found by the name that it defines.")
    return [index for index in found if index not in before] + before


def _written_answers(
    slot: Cell, master: list[Cell], cells: list[Cell], repaired: Repaired
) -> list[int]:
    """Its own cell and any text added below it. Failing that, whatever follows the question."""
    question = master[master.index(slot) - 1].id
    found = [index for index, cell in enumerate(cells) if cell.id == slot.id]
    start = found or [index for index, cell in enumerate(cells) if cell.id == question]
    for index in range(start[-1] + 1 if start else len(cells), len(cells)):
        if cells[index].id or cells[index].kind == "code":
            break
        found.append(index)
    asked = master[master.index(slot) - 1].source
    edited = [i for i, cell in enumerate(cells) if cell.id == question and cell.source != asked]
    return [i for i in found if cells[i].source.strip() != slot.source.strip()] or edited


def _own_cells(
    slots: dict[str, Cell], cells: list[Cell], answers: dict[str, list[int]]
) -> dict[str, list[Cell]]:
    """What the student added or changed, by the master cell that it should follow."""
    taken = {index: name for name, found in answers.items() for index in found}
    starters = {analyse(slots[name].source).meaning for name in answers}
    own: dict[str, list[Cell]] = defaultdict(list)
    anchor = ""
    for index, cell in enumerate(cells):
        anchor = taken.get(index) or cell.id or anchor
        unchanged = cell.id and cell.source.strip() == slots[cell.id].source.strip()
        if index in taken or unchanged or cell.id == "navigation":
            continue
        if cell.kind != "code" or analyse(cell.source).meaning not in starters:
            own[anchor].append(Cell(cell.kind, cell.source))
    return own


def _note_damage(
    master: list[Cell], submitted: list[Cell], cells: list[Cell], repaired: Repaired
) -> None:
    graded = [cell for cell in master if cell.grade_id]
    if graded and not any(cell.grade_id for cell in submitted):
        kept = (note for note in repaired.notes if "found by the name" not in note.text)
        repaired.notes = list(kept)
        repaired.note("The cells had lost their grading metadata, and were known by their content.")
    present = {(cell.id, cell.source.strip()) for cell in cells if cell.kind == "code"}
    checks = [cell for cell in graded if cell.checks]
    if lost := [cell.checks[0] for cell in checks if (cell.id, cell.source.strip()) not in present]:
        repaired.note(f"Restored the check of {', '.join(f'`{name}`' for name in lost)}.")
    order = list(dict.fromkeys(cell.id for cell in cells if cell.id))
    if order != [cell.id for cell in master if cell.id in order]:
        repaired.note("Cells that had been moved were put back in the lesson's order.")
    repaired.notes = list(dict.fromkeys(repaired.notes))
