"""Finds the answers that a person marks, which students do not always type in the cell provided."""

import re
from itertools import takewhile

from tensorschool.notebook.code import analyse
from tensorschool.notebook.reading import NAVIGATION, Cell

# IPython takes such a line for a call for help.
_QUESTION = re.compile(r"^\w+( [^ \n]+){2,}\?$", re.MULTILINE)
# Six words in a row, or six characters of a script that needs no spaces.
_SENTENCE = re.compile(r"(?:[^\W\d_]+[,.'’]? +){5}[^\W\d_]|[^\x00-\x7f]{6}")


def find_answer(slot: Cell, master: list[Cell], cells: list[Cell]) -> list[int]:
    """The answer's own cell, and those of its kind that the student added next to it."""
    question = master[master.index(slot) - 1]
    found = [index for index, cell in enumerate(cells) if cell.id == slot.id]
    if slot.kind == "code":
        found = [i for i in [*found, *_added_after(slot.id, cells)] if cells[i].kind == "code"]
        return [index for index in found if cells[index].source.strip() != slot.source.strip()]
    codes = (cell.code for cell in cells if cell.kind == "code")
    needed = frozenset().union(*(code.reads - code.defines for code in codes))
    nearby = [*_added_after(question.id, cells), *_added_after(slot.id, cells)]
    found += [index for index in nearby if _is_prose(cells[index], needed)]
    texts = [i for i in sorted(set(found)) if cells[i].source.strip() != slot.source.strip()]
    if texts or question.kind == "code":
        return texts
    return [
        i
        for i, cell in enumerate(cells)
        if cell.id == question.id and cell.source != question.source
    ]


def may_be_answered(
    slot: Cell, master: list[Cell], cells: list[Cell], answers: dict[str, list[int]]
) -> bool:
    """Whether the student wrote anything that could be the answer to a cell that looks blank."""
    question = master[master.index(slot) - 1]
    if _added_after(question.id, cells) or _added_after(slot.id, cells):
        return True
    given = {line.strip() for cell in master for line in cell.source.splitlines()}
    # Of several cells that were taken for one answer, one may be meant for another.
    placed = {found[0] for found in answers.values() if len(found) == 1}
    for index, cell in enumerate(cells):
        new = "\n".join(line for line in cell.source.splitlines() if line.strip() not in given)
        if cell.kind != "code" or slot.kind == "code":
            if new and index not in placed and cell.id != NAVIGATION:
                return True
        elif _SENTENCE.search(new):
            return True
    return False


def _added_after(cell_id: str, cells: list[Cell]) -> list[int]:
    """The student's own cells that directly follow one of the lesson's."""
    starts = [index for index, cell in enumerate(cells) if cell.id == cell_id][-1:]
    following = range(starts[0] + 1, len(cells)) if starts else ()
    return list(takewhile(lambda index: not cells[index].id, following))


def _is_prose(cell: Cell, needed: frozenset[str]) -> bool:
    """Whether a cell is text. In a code cell it may be bare, in comments or in quotes."""
    code = cell.code
    if cell.kind != "code" or not code.valid or code.meaning == analyse("").meaning:
        return True
    if "get_ipython" in code.reads:
        return not code.defines and _QUESTION.search(cell.source) is not None
    # A sentence in a script without spaces is a valid name.
    has_text = not cell.source.isascii() or not {'"', "'"}.isdisjoint(cell.source)
    uses = {name for name in code.reads - code.defines if name.isascii()} - {"print"}
    return has_text and not (uses or code.functions or code.imports or code.defines & needed)
