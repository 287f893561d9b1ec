"""`tensorschool check`: a learner's own notebooks, against the visible cases."""

import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from tensorschool.checking import finding_records, records
from tensorschool.checking.judging.earlier_answers import with_earlier_faults
from tensorschool.checking.model import Verdict
from tensorschool.checking.packages import package_warning
from tensorschool.errors import Refusal
from tensorschool.grading.assessing import Finding, assess_exercise
from tensorschool.grading.examining import examine
from tensorschool.notebook import reading
from tensorschool.notebook.planner import Observe, Planner, steps_of
from tensorschool.notebook.reading import Cell
from tensorschool.sandbox import gpus
from tensorschool.sandbox.launcher import Launcher
from tensorschool.sandbox.protocol import Limits, Observed
from tensorschool.sandbox.supervisor import Result, Sandbox

# A learner's own experiments get more time and memory than a submission's.
_LIMITS = Limits(seconds=30, memory_mb=8192, isolation=False)


def check_own(path: Path, launcher: Launcher | None = None) -> Iterator[tuple[Path, list[Verdict]]]:
    lessons = []
    for notebook in reading.find(path):
        cells = reading.cells_of(reading.read(notebook))
        if checked := {name for cell in cells for name in cell.checks}:
            lessons.append((notebook, cells, _record_for(notebook, checked)))
    if not lessons:
        raise Refusal(f"There is no exercise in {path}.")
    launcher = launcher or Launcher()
    found = gpus.survey(_LIMITS, most=1, shared=False)
    sys.stderr.writelines(f"{note}\n" for note in found.notes)
    (gpu,) = found.workers(1)
    for notebook, cells, record in lessons:
        sandbox = Sandbox(launcher, _LIMITS, notebook.parent, gpu)
        yield notebook, _verdicts(sandbox, cells, record, notebook.parent)


def _record_for(notebook: Path, checked: set[str]) -> records.Record:
    """Finds the record by its exercises, so that a renamed notebook finds it too."""
    lessons = finding_records.for_notebook(notebook.parent, checked)
    for name in sorted(checked.difference(*(record.checks for record in lessons))):
        raise Refusal(
            f"{notebook} checks `{name}`, which no {records.SUFFIX} file beside it knows. "
            "The name is wrong, or the lesson's file is missing or stale."
        )
    return max(lessons, key=lambda record: len(checked & record.checks.keys()))


def _verdicts(
    sandbox: Sandbox, cells: list[Cell], record: records.Record, folder: Path
) -> list[Verdict]:
    def assess(name: str, result: Result) -> Finding:
        assert isinstance(result, Observed)
        return assess_exercise(record.checks[name], None, result)

    observations = {
        n: Observe(check.task, (check.visible.cases,)) for n, check in record.checks.items()
    }
    steps = steps_of([Cell(cell.kind, cell.source) for cell in cells], observations, record.given)
    findings, planner = examine(sandbox, [steps], assess).findings, Planner(steps)
    verdicts: list[Verdict] = []
    for name in record.checks:
        faulty = [other for other, finding in findings.items() if finding.share < 1]
        verdict = with_earlier_faults(findings[name].verdict, faulty)
        if warning := package_warning(planner.packages_for(name), record.packages, folder):
            verdict = replace(verdict, details=(*verdict.details, warning))
        if not verdicts and finding_records.is_shipped(record, folder):
            verdict = replace(verdict, details=(*verdict.details, finding_records.FROM_PACKAGE))
        verdicts.append(verdict)
    return verdicts
