"""Runs a student's copy of one lesson, and finds the verdict on each exercise and test."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from tensorschool.checking.judging.earlier_answers import with_earlier_faults
from tensorschool.checking.model import Verdict
from tensorschool.grading import workplace
from tensorschool.grading.assessing import Finding, assess_exercise, assess_manual, assess_test
from tensorschool.grading.examining import Examination, examine
from tensorschool.grading.keys import LessonKey
from tensorschool.notebook.declarations import Declaration
from tensorschool.notebook.labels import CHECK_PREFIX
from tensorschool.notebook.lesson import Lesson
from tensorschool.notebook.planner import Capture, Observe, Step, steps_of
from tensorschool.notebook.reading import Cell
from tensorschool.notebook.repair import Repaired
from tensorschool.sandbox.protocol import Observed
from tensorschool.sandbox.supervisor import Result, Sandbox, Workplace


@dataclass(frozen=True)
class Marking:
    """The runs of one notebook. One that holds a hidden test or a reference yields only points."""

    lesson: Lesson
    key: LessonKey
    repaired: Repaired
    sandbox: Sandbox

    def run(self) -> Examination:
        tests = [cell for cell in self.lesson.cells if cell.role == "test"]
        hidden = [cell.id for cell in tests if cell.source != cell.released]
        scores = self._examine(hidden, with_hidden_tests=True).findings
        answered = (cell for cell in self.lesson.code_cells if cell.id in self.repaired.answers)
        manual = [cell.id for cell in answered if cell.role == "manual"]
        visible = [cell.id for cell in tests if cell.id not in scores or scores[cell.id].share < 1]
        examination = self._examine([*self.lesson.exercises])
        # Their output is shown, so they run in a process that has never held a fresh case.
        shown = self._examine([*visible, *manual])
        findings = examination.findings | shown.findings
        for name, finding in scores.items():
            findings[name] = _without_hidden_text(finding, findings.get(name))
        return Examination(findings, examination.stops + shown.stops)

    def on_top_of(
        self, finding: Finding, faulty: list[Declaration], references: Mapping[str, str]
    ) -> Finding:
        """Judges an answer again, with the references in place of the earlier answers it uses."""
        name, place = finding.verdict.exercise, self.sandbox.workplace
        assert isinstance(place, Workplace)
        for used in (one for one in faulty if one.module):
            place = workplace.with_reference(place, used.module, used.name, references[used.name])
        added = [Cell("code", references[one.name]) for one in faulty if not one.module]
        cells = list(self.repaired.cells)
        at = next(i for i, cell in enumerate(cells) if cell.id in (name, CHECK_PREFIX + name))
        cells[at:at] = added
        steps = steps_of(cells, self._observations([name]), self.key.record.given)
        sandbox = replace(self.sandbox, workplace=place)
        second = examine(sandbox, [steps], self._assess).findings[name]
        failing = [one.name for one in faulty]
        first = with_earlier_faults(finding.verdict, failing)
        if second.share <= finding.share:
            return replace(finding, verdict=first)
        called = [used for used in first.builds_on if used in failing] or failing
        given = f"when it is given a correct {' and '.join(f'`{used}`' for used in called)}"
        if second.share == 1:
            once = ("A mistake in an earlier answer is counted only once.",)
            verdict = Verdict(name, "passed", f"Right {given}.", details=once)
            return Finding(structs.replace(verdict, parts=second.verdict.parts), 1.0)
        details = (*first.details, f"The points are those that it earns {given}.")
        verdict = structs.replace(
            first, status="failed", details=details, parts=second.verdict.parts
        )
        return Finding(verdict, second.share, finding.obstacle)

    def _observations(self, targets: Collection[str]) -> dict[str, Observe]:
        observations = {}
        for name, check in self.key.record.checks.items():
            if name in targets:
                rounds = filter(None, [check.visible, self.key.hidden.get(name)])
                observations[name] = Observe(check.task, tuple(one.cases for one in rounds))
        return observations

    def _examine(self, targets: list[str], with_hidden_tests: bool = False) -> Examination:
        arrangements = (
            self._steps(cells, targets, with_hidden_tests)
            for cells in (self.repaired.as_handed_in, self.repaired.cells)
        )
        return examine(self.sandbox, arrangements if targets else (), self._assess)

    def _steps(self, cells: list[Cell], targets: list[str], with_hidden_tests: bool) -> list[Step]:
        """The steps for one arrangement. Its tests are replaced by the instructor's own."""
        tests = {
            cell.id: cell.source if with_hidden_tests else cell.released
            for cell in self.lesson.cells
            if cell.role == "test"
        }
        cells = [replace(c, kind="code", source=tests[c.id]) if c.id in tests else c for c in cells]
        texts = self.repaired.answers | {name: (source,) for name, source in tests.items()}
        wanted = {*targets} - self.lesson.exercises.keys()
        captures = {
            cell.id: Capture(cell.id, texts[cell.id], cell.id in tests)
            for cell in cells
            if cell.id in wanted and cell.source == "\n\n".join(texts[cell.id])
        }
        return steps_of(cells, self._observations(targets), self.key.record.given, captures)

    def _assess(self, name: str, result: Result) -> Finding:
        if isinstance(result, Observed):
            return assess_exercise(self.key.record.checks[name], self.key.hidden.get(name), result)
        cell = next(cell for cell in self.lesson.cells if cell.id == name)
        if cell.role == "test":
            return assess_test(name, cell.points or 0.0, result)
        return assess_manual(name, result)


def _without_hidden_text(hidden: Finding, visible: Finding | None) -> Finding:
    """The points of the whole test, with words that come from its visible part alone."""
    name = hidden.verdict.exercise
    if visible is None:
        return Finding(Verdict(name, "passed", "The test passes."), 1.0)
    verdict = visible.verdict
    if visible.share <= hidden.share > 0 or verdict.status == "passed":
        message = (
            "A hidden test gives part of the points." if hidden.share else "A hidden test fails."
        )
        verdict = Verdict(name, "failed", message, message)
        if hidden.verdict.status == "unattempted":
            verdict = Verdict(name, "unattempted", "The answer is still blank.")
    unnamed = "A hidden test met a limit, a warning, or something that is missing here."
    return Finding(verdict, hidden.share, visible.obstacle or unnamed * bool(hidden.obstacle))
