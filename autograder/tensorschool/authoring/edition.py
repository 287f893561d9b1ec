"""The student edition of a lesson, as a notebook."""

import copy
import logging
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import nbformat
from nbgrader import preprocessors
from nbgrader.nbgraderformat import ValidationError

from tensorschool.errors import Refusal
from tensorschool.notebook.chapter import Chapter
from tensorschool.notebook.lesson import Lesson
from tensorschool.notebook.reading import NAVIGATION

Notebook = dict[str, Any]

_LOG = logging.getLogger(__name__)  # not nbgrader's, whose every debug line Formgrader displays
_STEPS = (preprocessors.LockCells, preprocessors.ComputeChecksums, preprocessors.CheckCellMetadata)
_KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}
_RELEASED_METADATA = ("jupyter", "nbgrader", "tags")


def student_edition(
    chapter: Chapter, lesson: Lesson, links: dict[str, str] | None = None
) -> Notebook:
    """`links`, by label, close the lesson. By default they lead to its neighbours."""
    cells: list[dict[str, Any]] = []
    for cell, stored in zip(lesson.cells, lesson.notebook["cells"], strict=True):
        metadata = {
            k: copy.deepcopy(v) for k, v in stored["metadata"].items() if k in _RELEASED_METADATA
        }
        cells.append(
            {"cell_type": cell.kind, "id": cell.id, "metadata": metadata, "source": cell.released}
        )
        if cell.kind == "code":
            cells[-1] |= {"outputs": [], "execution_count": None}
        elif attachments := _attachments_shown(cell.released, stored.get("attachments") or {}):
            cells[-1]["attachments"] = attachments
    if links is None:
        links = {} if chapter.ordinary else neighbours(chapter, lesson, [chapter])
    if links:
        row = " · ".join(f"[{label}]({target})" for label, target in links.items())
        cells.append(
            {"cell_type": "markdown", "id": NAVIGATION, "metadata": {}, "source": f"---\n\n{row}"}
        )
    metadata = {"kernelspec": _KERNEL, "language_info": {"name": "python"}}
    notebook = nbformat.from_dict(
        {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    )
    try:
        for step in _STEPS:
            notebook, _ = step(log=_LOG).preprocess(notebook, {})
    except (ValidationError, KeyError) as error:
        said = str(error).partition("\n")[0]
        raise Refusal(
            f"{chapter.folder / lesson.file}: its nbgrader metadata is invalid: {said}"
        ) from None
    return dict(notebook)


def _attachments_shown(text: str, attachments: dict[str, Any]) -> dict[str, Any]:
    """The pictures that the released text still shows. Any other was in a removed region."""
    text = unquote(text)
    return {
        name: content
        for name, content in attachments.items()
        if re.search(rf"attachment:{re.escape(unquote(name))}(?![\w.-])", text)
    }


def neighbours(chapter: Chapter, lesson: Lesson, course: Sequence[Chapter]) -> dict[str, str]:
    """Links to the lessons before and after this one."""
    lessons = [(one.name, other.file, other.title) for one in course for other in one.lessons]
    place, links = lessons.index((chapter.name, lesson.file, lesson.title)), {}
    for form, index in (("← {}", place - 1), ("{} →", place + 1)):
        if 0 <= index < len(lessons):
            folder, file, title = lessons[index]
            links[form.format(title)] = file if folder == chapter.name else f"../{folder}/{file}"
    return links


def to_bytes(notebook: Notebook) -> bytes:
    return f"{nbformat.writes(nbformat.from_dict(notebook))}\n".encode()
