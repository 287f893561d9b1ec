"""Collects the findings on a lesson into its result, and asks a person to look where one must."""

import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from msgspec.structs import replace

from tensorschool.checking.model import Verdict
from tensorschool.display.verdicts import picture
from tensorschool.gradebook.results import LessonResult, Mark
from tensorschool.grading.assessing import Finding
from tensorschool.grading.workplace import definition_lines
from tensorschool.notebook.code import analyse
from tensorschool.notebook.handed_in import is_notebook
from tensorschool.notebook.lesson import Lesson
from tensorschool.notebook.notes import Note
from tensorschool.notebook.repair import Repaired

LONGEST_SHOWN = 100_000  # characters of one cell or module

# Values cannot be forged, but an answer's process reports its own loops, memory and device.
_MEDDLING = re.compile(
    r"tensorschool\W+(import\W+)?(checking|grading|sandbox)|sys\.modules|gc\.get_"
)
_DOCUMENT = re.compile(r"\.(docx?|jpe?g|md|odt|pages|pdf|png|rtf|txt)$", re.IGNORECASE)


def not_handed_in(lesson: Lesson, repaired: Repaired, notes: list[Note]) -> LessonResult:
    missing = Note("unreadable", f"No readable {lesson.file} was handed in.")
    names = (cell.name for cell in lesson.cells if cell.is_automatic)
    marks = {name: _mark(Verdict(name, "unattempted", missing.text), 0.0) for name in names}
    return LessonResult("", marks, [], [missing, *notes], _work(lesson, repaired, {}))


def result_of(
    lesson: Lesson,
    file: str,
    repaired: Repaired,
    findings: Mapping[str, Finding],
    modules: Mapping[str, str],
) -> LessonResult:
    """`modules` has the text of the student's answer modules."""
    shown = {name: text[:LONGEST_SHOWN] for name, text in modules.items()}
    work = _work(lesson, repaired, modules)
    result = LessonResult(file, {}, repaired.answered, [*repaired.notes], work, modules=shown)
    for cell in (cell for cell in lesson.graded if cell.name in findings):
        finding, name = findings[cell.name], cell.name
        verdict = finding.verdict
        if finding.obstacle:
            result.review[name] = finding.obstacle
            result.notes.append(Note("not reproduced", f"`{name}`: {finding.obstacle}"))
            cause = () if finding.obstacle in verdict.message else (finding.obstacle,)
            promise = "This may have worked for you, so your instructor will look at it."
            verdict = replace(verdict, details=(*verdict.details, *cause, promise))
        elif finding.note:
            result.notes.append(finding.note)
        if cell.is_automatic:
            result.marks[name] = _mark(verdict, finding.share)
        elif finding.output:
            result.outputs[name] = finding.output
    return result


def _mark(verdict: Verdict, share: float) -> Mark:
    shown = picture(verdict)
    return Mark(verdict.status, verdict.message, verdict.cause, share, str(shown.html), shown.text)


def _work(lesson: Lesson, repaired: Repaired, modules: Mapping[str, str]) -> dict[str, list[str]]:
    """For each graded cell, the text of the answers and added cells that it is about."""
    slots, work = {cell.id: cell for cell in lesson.cells}, dict[str, list[str]]()
    upcoming = own_cells = list[str]()
    for cell in repaired.cells:
        if not cell.id:
            own_cells.append(cell.source[:LONGEST_SHOWN])
        elif slot := slots.get(cell.id):
            if slot.role in ("answer", "manual"):
                upcoming.append(cell.source[:LONGEST_SHOWN])
            if slot.points is not None:
                work[slot.name], upcoming = upcoming, []
            # The cells that answer a task come after it.
            own_cells = work[slot.name] if slot.role == "task" else upcoming
    for name, exercise in lesson.exercises.items():
        if text := modules.get(f"{exercise.module}.py"):
            work[name].append(
                "\n".join(text.split("\n")[definition_lines(text, name)])[:LONGEST_SHOWN]
            )
    return work


def flag_doubts(
    result: LessonResult,
    lesson: Lesson,
    repaired: Repaired,
    files: Mapping[str, bytes],
    given: Collection[str],
) -> None:
    """Flags an answer that may stand elsewhere, a broken module, and code that evades rules."""
    given = {PurePosixPath(name).name for name in given}
    own_files = [name for name in files if PurePosixPath(name).name not in given]
    documents = [name for name in own_files if _DOCUMENT.search(name) and not is_notebook(name)]
    for cell in (c for c in lesson.cells if c.role == "manual" and c.id not in repaired.answered):
        if documents or cell.id in repaired.perhaps_answered:
            where = ", ".join(documents[:3]) or "another cell"
            result.review[cell.id] = f"An answer to mark by hand is blank, but may be in {where}."
            result.notes.append(Note("unclear", result.review[cell.id]))
    for name in (name for name, text in result.modules.items() if not analyse(text).valid):
        text = f"{name} has a syntax error, so none of the answers in it could run."
        result.notes.append(Note("unclear", text))
    code = [cell.source for cell in repaired.cells if not cell.id or cell.id in repaired.answered]
    code += [files[name].decode(errors="replace") for name in own_files if name.endswith(".py")]
    if lesson.exercises and any(map(_MEDDLING.search, code)):
        text = "The code reaches into the checker. Read it for broken rules, such as loops."
        result.notes.append(Note("unclear", text))
