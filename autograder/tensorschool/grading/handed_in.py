"""The files of one submission, and which of them is which lesson."""

import os
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any

from tensorschool.errors import Refusal
from tensorschool.notebook import reading
from tensorschool.notebook.reading import Cell
from tensorschool.notebook.repair import Repaired, repair
from tensorschool.notebook.results import Note

MOST_FILES = 200
# Parsing code takes 300 times its size in memory, and happens outside the limits on running it.
LONGEST_CELL, MOST_TEXT = 200_000, 3_000_000
RECEIPTS = ("timestamp.txt", "submission_secret.txt")  # the exchange's, needed for feedback


@dataclass(frozen=True)
class HandedIn:
    files: dict[str, bytes]  # by relative path
    notes: list[Note]

    @property
    def digest(self) -> str:
        parts = (f"{name!a}{sha256(content).hexdigest()}" for name, content in self.files.items())
        return sha256("".join(parts).encode()).hexdigest()

    @property
    def modules(self) -> dict[str, bytes]:
        """Python files that the notebooks may import."""
        found = {name: content for name, content in self.files.items() if name.endswith(".py")}
        return {PurePosixPath(name).name: content for name, content in found.items()} | found


def is_notebook(name: str) -> bool:
    """Also `lesson.ipynb.json` and `lesson.ipynb.txt`, as browsers save them."""
    return ".ipynb" in name.lower() or name.lower().endswith(".json")


def collect(folder: Path, megabytes: int) -> HandedIn:
    """Reads what could matter to a grade, and follows no link."""
    if folder.is_symlink():
        return HandedIn({}, [Note("unreadable", "The submission is only a link.")])
    listed, files = _listed(folder), dict[str, bytes]()
    notes, room = [], 10 * megabytes * 2**20
    # In this order, a virtual environment or a data set cannot crowd out the work.
    for name in sorted(listed, key=lambda n: (n not in RECEIPTS, ".ipynb" not in n, n.count("/"))):
        path = listed[name]
        if path.suffix.lower() == ".zip":
            notes.append(Note("unreadable", f"{name} is a zip, and was not unpacked.", name))
        if not (is_notebook(path.name) or path.suffix == ".py" or name in RECEIPTS):
            continue
        if path.is_symlink() or not path.is_file():
            notes.append(Note("unreadable", f"{name} is a link, and links are not followed.", name))
        elif path.stat().st_size > megabytes * 2**20:
            notes.append(Note("unreadable", f"{name} is over the limit of {megabytes} MB.", name))
        elif len(files) == MOST_FILES or (room := room - path.stat().st_size) < 0:
            text = f"Only {len(files)} files were read: the submission has too many or too much."
            notes.append(Note("unreadable", text))
            break
        else:
            files[name] = path.read_bytes()
    return HandedIn({name: files[name] for name in listed if name in files}, notes)


def _listed(folder: Path) -> dict[str, Path]:
    """By relative path. Their order is part of a submission's stored digest."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(f for f in folders if not f.startswith((".", "__MACOSX")))
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            found[path.relative_to(folder).as_posix().encode(errors="replace").decode()] = path
    return found


def readable_notebooks(work: HandedIn, megabytes: int) -> tuple[dict[str, list[Cell]], list[Note]]:
    found, notes, room = {}, list(work.notes), MOST_TEXT
    for name in filter(is_notebook, work.files):
        try:
            cells = reading.cells_of(reading.parse(work.files[name], name, megabytes))
        except Refusal as refusal:
            notes.append(Note("unreadable", str(refusal), name))
            continue
        # The shortest cells first, so that pasted data cannot crowd out an answer.
        kept = set()
        for index in sorted(range(len(cells)), key=lambda index: len(cells[index].source)):
            if len(cells[index].source) <= min(LONGEST_CELL, room):
                room -= len(cells[index].source)
                kept.add(index)
        found[name] = [cell for index, cell in enumerate(cells) if index in kept]
        if left_out := len(cells) - len(kept):
            notes.append(Note("limit", f"{name} has cells too long to be read ({left_out}).", name))
    return found, notes


def _as_now_released(cells: list[Cell], master: list[Cell], released: frozenset[str]) -> list[Cell]:
    """A cell that is as the instructor once released it is not the student's work."""
    current = {cell.id: cell.source for cell in master}
    return [
        replace(cell, source=current[cell.id])
        if cell.id in current and cell.version in released
        else cell
        for cell in cells
    ]


def best_match(
    lesson: str, edition: dict[str, Any], released: frozenset[str], files: dict[str, list[Cell]]
) -> tuple[str, Repaired] | None:
    """The file of the right name, unless it holds no work; then the one with the most."""
    expected, master = f"{lesson}.ipynb", reading.cells_of(edition)
    exercises = reading.exercises_in(master)
    candidates = {
        name: repair(master, _as_now_released(cells, master, released), reading.answer_ids(edition))
        for name, cells in files.items()
        if name == expected or not exercises.isdisjoint(mentioned(cells))
    }
    if not candidates:
        return None

    def merit(name: str) -> tuple[bool, int, bool]:
        work = len(exercises.intersection(candidates[name].answered))
        return PurePosixPath(name).name == expected and work > 0, work, name == expected

    def answers(repaired: Repaired) -> set[Cell]:
        return {cell for cell in repaired.cells if cell.id in exercises & {*repaired.answered}}

    chosen = max(candidates, key=merit)
    repaired = candidates.pop(chosen)
    if PurePosixPath(chosen).name != expected:
        repaired.note(f"{chosen} was graded as {expected}.")
    for name, other in candidates.items():
        if answers(other) - answers(repaired):
            text = f"{name} holds other answers to this lesson. The grade is for {chosen}."
            repaired.notes.append(Note("unclear", text))
    return chosen, repaired


def mentioned(cells: list[Cell]) -> set[str]:
    """The names by which a notebook shows whose exercises it holds."""
    return {n for cell in cells for n in (cell.grade_id, *cell.checks, *cell.defined_functions)}
