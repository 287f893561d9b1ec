"""The files of one submission, read within limits."""

import os
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from tensorschool.checking import records
from tensorschool.errors import Refusal
from tensorschool.notebook import reading
from tensorschool.notebook.notes import Note
from tensorschool.notebook.reading import Cell

MOST_FILES = 1000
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


@dataclass(frozen=True)
class SubmittedNotebook:
    cells: list[Cell]
    passed: set[str]  # the exercises that its stored outputs show as passed


def is_notebook(name: str) -> bool:
    """Whether a file may be one: also `lesson.ipynb.json` and `lesson.ipynb.txt`."""
    return ".ipynb" in name.lower() or name.lower().endswith(".json")


def collect(folder: Path, megabytes: int) -> HandedIn:
    """Reads what could matter to a grade, and follows no link."""
    if folder.is_symlink():
        return HandedIn({}, [Note("unreadable", "The submission is only a link.")])
    listed, files = list_files(folder), dict[str, bytes]()
    notes, room = [], 10 * megabytes * 2**20
    for name in sorted(listed, key=_priority):
        path = listed[name]
        if path.suffix == records.SUFFIX or "site-packages" in name.split("/"):
            continue
        if path.suffix.lower() == ".zip":
            notes.append(Note("unreadable", f"{name} is a zip, and was not unpacked.", name))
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


def _priority(name: str) -> tuple[object, ...]:
    """An order in which a virtual environment or a data set cannot crowd out the work."""
    return name not in RECEIPTS, ".ipynb" not in name, name.count("/"), not name.endswith(".py")


def list_files(folder: Path) -> dict[str, Path]:
    """The files by relative path. Their order is part of a submission's stored digest."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            f for f in folders if not f.startswith((".", "__MACOSX", "__pycache__"))
        )
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            found[path.relative_to(folder).as_posix().encode(errors="replace").decode()] = path
    return found


def readable_notebooks(
    work: HandedIn, megabytes: int
) -> tuple[dict[str, SubmittedNotebook], list[Note]]:
    found, notes, room = {}, list(work.notes), MOST_TEXT
    for name in filter(is_notebook, work.files):
        try:
            notebook = reading.parse(work.files[name], name, megabytes)
        except Refusal as refusal:
            if ".ipynb" in name.lower():  # any other JSON file is data
                notes.append(Note("unreadable", str(refusal), name))
            continue
        # The shortest cells first, so that pasted data cannot crowd out an answer.
        cells, kept = reading.cells_of(notebook), set()
        for index in sorted(range(len(cells)), key=lambda index: len(cells[index].source)):
            if len(cells[index].source) <= min(LONGEST_CELL, room):
                room -= len(cells[index].source)
                kept.add(index)
        passed = reading.passed_when_saved(notebook)
        found[name] = SubmittedNotebook([c for i, c in enumerate(cells) if i in kept], passed)
        if left_out := len(cells) - len(kept):
            notes.append(
                Note("unreadable", f"{name} has cells too long to be read ({left_out}).", name)
            )
    return found, notes
