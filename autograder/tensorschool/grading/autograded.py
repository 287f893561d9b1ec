"""The notebook that Formgrader shows: the lesson, the student's work, and our verdicts."""

import base64
from typing import Any

import msgspec

from tensorschool.gradebook.results import LessonResult
from tensorschool.grading.lesson_result import LONGEST_SHOWN
from tensorschool.notebook.lesson import Lesson
from tensorschool.notebook.repair import Repaired


def autograded_notebook(lesson: Lesson, repaired: Repaired, result: LessonResult) -> bytes:
    """`lesson.notebook` is the student edition. Of the student's file only the text is kept."""
    master = {cell["id"]: cell for cell in lesson.notebook["cells"]}
    names = {cell.id: cell.name for cell in lesson.graded}
    cells, unshown = [], dict(result.modules)
    if result.notes:
        text = "\n".join(["Notes from grading:", *(f"- {note.text}" for note in result.notes)])
        cells.append(_cell("markdown", _inert(text), "grading-notes"))
    for number, cell in enumerate(repaired.cells):
        name = names.get(cell.id, "")
        if name in lesson.exercises and (file := f"{lesson.exercises[name].module}.py") in unshown:
            cells.append(_cell("code", f"# {file}\n{unshown.pop(file)}", f"module-{number}"))
        theirs = not cell.id or cell.id in repaired.answered
        source = cell.source[:LONGEST_SHOWN]
        source = _inert(source) if theirs and cell.kind != "code" else source
        stored = master.get(cell.id) or _cell(cell.kind, "", f"own-{number}")
        outputs = _outputs(name, result)
        cells.append(stored | {"source": source} | ({"outputs": outputs} if outputs else {}))
    return msgspec.json.encode(lesson.notebook | {"cells": cells})


def _outputs(name: str, result: LessonResult) -> list[dict[str, Any]]:
    bundles = []
    if mark := result.marks.get(name):
        bundles.append({"text/plain": mark.text, "text/html": mark.html})
    if output := result.outputs.get(name):
        bundles += [{"text/plain": text} for text in (output.text, output.error) if text]
        bundles += [{"image/png": base64.b64encode(figure).decode()} for figure in output.figures]
    return [{"output_type": "display_data", "data": data, "metadata": {}} for data in bundles]


def _inert(text: str) -> str:
    """Markdown that shows the text as it is. Formgrader would run a student's own markup.

    Every sign becomes a character reference, so no Markdown or MathJax rule can match either.
    """
    coded = "".join(c if c.isalnum() or c in " ,.'" else f"&#{ord(c)};" for c in text)
    return f'<pre style="white-space:pre-wrap;word-break:normal;font:inherit">{coded}</pre>'


def _cell(kind: str, source: str, cell_id: str) -> dict[str, Any]:
    cell = {"cell_type": "markdown", "id": cell_id, "metadata": {}, "source": source}
    as_code: dict[str, Any] = {"cell_type": kind, "execution_count": None, "outputs": []}
    return cell | as_code if kind == "code" else cell
