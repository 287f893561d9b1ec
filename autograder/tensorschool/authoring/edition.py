"""The student edition of one lesson, made by nbgrader's own preprocessors."""

import logging
import re
from pathlib import Path

import nbformat
from nbgrader import preprocessors

from tensorschool.errors import Refusal
from tensorschool.notebook import reading
from tensorschool.notebook.labels import labelled

Editions = dict[Path, nbformat.NotebookNode]  # by solution


class _ClearSolutions(preprocessors.ClearSolutions):  # type: ignore[misc]
    """An unindented solution leaves no stub, because a stub there would stop Run All.

    Such a solution follows a starter in its cell: `guess = ...`, or the code of a bug hunt.
    """

    def _replace_solution_region(self, cell: nbformat.NotebookNode, language: str) -> bool:
        replaced: bool = super()._replace_solution_region(cell, language)
        stub = re.escape(self.code_stub[language])
        cell.source = re.sub(rf"\s*^{stub}$", "", cell.source, flags=re.MULTILINE)
        return replaced


_LOG = logging.getLogger(__name__)  # not nbgrader's, whose every debug line Formgrader displays
_STEPS = (
    preprocessors.LockCells,
    _ClearSolutions,
    preprocessors.ClearHiddenTests,
    preprocessors.ClearMarkScheme,
    preprocessors.ComputeChecksums,
    preprocessors.CheckCellMetadata,
)


def student_edition(path: Path, links: dict[str, str] | None = None) -> nbformat.NotebookNode:
    """`links`, by label, close the lesson. By default they lead to its neighbours in the folder."""
    notebook = nbformat.from_dict(labelled(reading.read(path), path.name))
    try:
        for step in _STEPS:
            notebook, _ = step(log=_LOG).preprocess(notebook, {})
    except RuntimeError as error:
        raise Refusal(f"{path}: {error}") from None
    if links is None:
        links = neighbours(path, sorted(path.parent.glob("*.ipynb")))
    if links:
        row = " · ".join(f"[{label}]({target})" for label, target in links.items())
        notebook.cells.append(nbformat.v4.new_markdown_cell(f"---\n\n{row}", id=reading.NAVIGATION))
    edition: nbformat.NotebookNode = notebook
    return edition


def neighbours(path: Path, lessons: list[Path]) -> dict[str, str]:
    place, links = lessons.index(path), {}
    for form, index in (("← {}", place - 1), ("{} →", place + 1)):
        if 0 <= index < len(lessons):
            other = lessons[index]
            folder = "" if other.parent == path.parent else f"../{other.parent.name}/"
            links[form.format(reading.title_of(other))] = folder + other.name
    return links


def to_bytes(notebook: object) -> bytes:
    return f"{nbformat.writes(nbformat.from_dict(notebook))}\n".encode()
