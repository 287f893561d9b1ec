"""The notebook that Formgrader and feedback show: the lesson, the student's work, our verdicts."""

import html
import json
from pathlib import Path
from typing import Any

import msgspec

from tensorschool.checking.model import Verdict
from tensorschool.display import verdicts as pictures
from tensorschool.notebook.repair import Repaired

OWN = "own-"  # begins the id of a cell that the student added
_LONGEST_SHOWN = 100_000


def _inert(text: str) -> str:
    """Markdown that shows the text as it is. Formgrader would run a student's own markup.

    Every sign becomes a character reference, so no Markdown or MathJax rule can match either.
    """
    coded = "".join(c if c.isalnum() or c in " ,.'" else f"&#{ord(c)};" for c in text)
    return f'<pre style="white-space:pre-wrap;word-break:normal;font:inherit">{coded}</pre>'


def as_typed(inert: str) -> str:
    return html.unescape(inert.partition(">")[2].removesuffix("</pre>"))


def autograded_notebook(
    edition: dict[str, Any], repaired: Repaired, verdicts: dict[str, Verdict]
) -> bytes:
    """Nothing of the student's file is kept but the text of its cells."""
    master = {cell["id"]: cell for cell in edition["cells"]}
    cells = []
    if repaired.notes:
        text = "\n".join(["Notes from grading:", *(f"- {note.text}" for note in repaired.notes)])
        cells.append(_cell("markdown", _inert(text), "grading-notes"))
    for number, cell in enumerate(repaired.cells):
        theirs = not cell.id or cell.id in repaired.answered
        source = cell.source[:_LONGEST_SHOWN]
        source = _inert(source) if theirs and cell.kind != "code" else source
        stored = master.get(cell.id) or _cell(cell.kind, "", f"{OWN}{number}")
        cells.append(stored | {"source": source})
        if cell.id.startswith("check_") and (verdict := verdicts.get(cell.checks[0])):
            shown = pictures.picture(verdict)._repr_mimebundle_()
            cells[-1]["outputs"] = [{"output_type": "display_data", "data": shown, "metadata": {}}]
    return msgspec.json.encode(edition | {"cells": cells})


def revised_cells(earlier: Path, notebook: bytes) -> set[str]:
    """The ids of the cells whose text or verdict is not as in the earlier autograded notebook."""
    before = json.loads(earlier.read_bytes())["cells"] if earlier.exists() else []
    shown = {cell["id"]: (cell["source"], cell.get("outputs")) for cell in before}
    cells = json.loads(notebook)["cells"]
    return {c["id"] for c in cells if shown.get(c["id"]) != (c["source"], c.get("outputs"))}


def _cell(kind: str, source: str, cell_id: str) -> dict[str, Any]:
    cell = {"cell_type": "markdown", "id": cell_id, "metadata": {}, "source": source}
    return (
        cell | {"cell_type": kind, "execution_count": None, "outputs": []}
        if kind == "code"
        else cell
    )
