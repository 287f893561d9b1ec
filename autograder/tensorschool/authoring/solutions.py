"""Runs a solution notebook far enough to have its exercises, and makes its record."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tensorschool.authoring.exercises import DECLARED, Exercise
from tensorschool.checking.observing import state
from tensorschool.checking.records import Record, digest
from tensorschool.errors import Refusal
from tensorschool.notebook import code, reading
from tensorschool.notebook.labels import HIDDEN, SOLUTION


@dataclass(frozen=True)
class Solution:
    path: Path
    exercises: dict[str, Exercise]

    def record(self) -> Record:
        cells = [c for c in reading.cells_of(reading.read(self.path)) if c.kind == "code"]
        given = [c for c in cells if HIDDEN not in c.source and SOLUTION not in c.source]
        return Record(
            self.path.stem,
            reading.title_of(self.path),
            {name: exercise.check() for name, exercise in self.exercises.items()},
            tuple(digest(cell.source) for cell in given),
            reading.stamp(self.path),
        )


def run(source: str, filename: str, namespace: dict[str, Any]) -> None:
    for statement in code.statements(source, filename):
        exec(statement, namespace)


@contextmanager
def quietly() -> Iterator[None]:
    with state.undisturbed(), redirect_stdout(StringIO()):
        os.environ.setdefault("MPLBACKEND", "agg")
        yield


def load(path: Path, starters: dict[str, str]) -> Solution:
    """Skips the cells that no exercise depends on. `starters` is the edition's code by cell id."""
    cells = [cell for cell in reading.cells_of(reading.read(path)) if cell.kind == "code"]
    wanted = [i for i, cell in enumerate(cells) if HIDDEN in cell.source or SOLUTION in cell.source]
    needed = code.trimmed([cell.source for cell in cells], wanted)
    namespace: dict[str, Any] = {"__name__": "__main__", DECLARED: {}}
    with quietly():
        for index, source in enumerate(needed):
            try:
                run(source, f"<{path.stem}, code cell {index + 1}>", namespace)
            except Exception as error:
                said = f"{type(error).__name__}: {error}".partition("\n")[0]
                raise Refusal(f"{path}: code cell {index + 1} raised {said}") from error
            namespace |= dict.fromkeys(["check", "hint", "progress"], lambda *names: None)
    exercises: dict[str, Exercise] = namespace[DECLARED]
    for name in (name for cell in cells for name in cell.checks):
        if name not in exercises:
            raise Refusal(f"{path}: `{name}` is checked but not declared. Is this a solution?")
    for name, exercise in exercises.items():
        if name not in starters:
            raise Refusal(f"{path}: `{name}` has no answer cell with a solution region.")
        exercise.task = replace(exercise.task, starter=starters[name])
    return Solution(path, exercises)
