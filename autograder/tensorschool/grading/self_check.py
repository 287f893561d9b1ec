"""`tensorschool check`: a learner's own notebooks, against the visible cases."""

from collections.abc import Iterator
from pathlib import Path

from tensorschool.checking import records
from tensorschool.checking.judging.judge import judge
from tensorschool.checking.model import Verdict
from tensorschool.errors import Refusal
from tensorschool.notebook import reading
from tensorschool.notebook.code import analyse
from tensorschool.notebook.reading import Cell
from tensorschool.sandbox.launcher import Launcher
from tensorschool.sandbox.protocol import Limits, Observe, Run
from tensorschool.sandbox.supervisor import Step, supervise

# A learner's own experiments deserve more patience than a submission's.
_LIMITS = Limits(seconds=30, memory_mb=8192, isolation=False)


def check_own(path: Path, launcher: Launcher | None = None) -> Iterator[tuple[Path, list[Verdict]]]:
    lessons = []
    for notebook in reading.find(path):
        cells = [c for c in reading.cells_of(reading.read(notebook)) if c.kind == "code"]
        if any(cell.checks for cell in cells):
            lessons.append((notebook, cells, _record_for(notebook, cells)))
    if not lessons:
        raise Refusal(f"There is no exercise in {path}.")
    launcher = launcher or Launcher()
    for notebook, cells, record in lessons:
        outcome = supervise(launcher, _steps(cells, record), record.given, _LIMITS, notebook.parent)
        yield notebook, [judge(check, outcome.attempts[n][0]) for n, check in record.checks.items()]


def _record_for(notebook: Path, cells: list[Cell]) -> records.Record:
    """By its exercises, so that a renamed notebook finds it too."""
    checked = reading.exercises_in(cells)
    beside = records.in_folder(notebook.parent)
    for name in sorted(checked.difference(*(record.checks for record in beside))):
        raise Refusal(
            f"{notebook} checks `{name}`, which no {records.SUFFIX} file beside it knows. "
            "The name is wrong, or the lesson's file is missing or stale."
        )
    return max(beside, key=lambda record: len(checked & record.checks.keys()))


def _steps(cells: list[Cell], record: records.Record) -> list[Step]:
    """Each exercise is observed at its last check, or at the end if it has none."""
    last_check = {name: index for index, cell in enumerate(cells) for name in cell.checks}
    steps: list[Step] = []
    for index, cell in enumerate([*cells, Cell("code", "")]):
        steps.append(Run(cell.source, tuple(analyse(cell.source).defines & record.checks.keys())))
        for name, check in record.checks.items():
            if last_check.get(name, len(cells)) == index:
                steps.append(Observe(check.task, (check.visible.cases,)))
    return steps
