"""Runs a notebook until each target has passed, or no other run could change its result.

The first run is the notebook as it stands, without the lesson's cells that no answer needs. What
fails there is tried again with those cells, and then in each further arrangement of the notebook.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import product

from tensorschool.grading import obstacles
from tensorschool.grading.assessing import Finding
from tensorschool.notebook.planner import Effort, Planner, Step
from tensorschool.sandbox.supervisor import Result, Sandbox

_EFFORTS: tuple[Effort, ...] = ("quick", "thorough")


@dataclass
class Examination:
    findings: dict[str, Finding] = field(default_factory=dict)
    stops: list[str] = field(default_factory=list)  # the limits that other cells met


def examine(
    sandbox: Sandbox, arrangements: Iterable[list[Step]], assess: Callable[[str, Result], Finding]
) -> Examination:
    examination, failed_runs = Examination(), set[tuple[str, tuple[str, ...]]]()
    findings = examination.findings

    def is_open(name: str, planner: Planner, effort: Effort) -> bool:
        if name not in findings:
            return True
        return (
            findings[name].share < 1 and (name, planner.signature(name, effort)) not in failed_runs
        )

    for planner, effort in product(map(Planner, arrangements), _EFFORTS):
        if not (targets := [name for name in planner.targets if is_open(name, planner, effort)]):
            continue
        outcome = sandbox.run(planner, targets, effort)
        if not findings:
            examination.stops = obstacles.stopped_cells(planner, outcome)
        for name in targets:
            finding = assess(name, outcome.results[name])
            if finding.share < 1:
                failed_runs.add((name, planner.signature(name, effort)))
                finding.obstacle = finding.obstacle or obstacles.obstacle_to(name, planner, outcome)
                finding.verdict = obstacles.with_earlier_error(finding.verdict, planner, outcome)
            findings[name] = _better(findings.get(name, finding), finding)
    return examination


def _better(earlier: Finding, later: Finding) -> Finding:
    """The one with more points. Of equals the later, unless only the earlier found an attempt."""
    best = max(later, earlier, key=lambda one: (one.share, one.verdict.status != "unattempted"))
    best.obstacle = "" if best.share == 1 else later.obstacle or earlier.obstacle
    return best
