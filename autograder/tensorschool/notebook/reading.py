"""Reads notebooks as people save them, and says what each cell is."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorschool.checking.records import digest
from tensorschool.errors import Refusal

MOST_MEGABYTES = 50
MOST_CELLS = 5000
NAVIGATION = "navigation"  # the id of the cell that links to other lessons

_CHECK = re.compile(r"""^(?:\w+\.)?check\(\s*["'](\w+)["']\s*\)""", re.MULTILINE)


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    id: str = ""
    grade_id: str = ""

    @property
    def version(self) -> str:
        """A digest that tells this cell, with this text, from any other."""
        return digest(self.id + self.source)

    @property
    def checks(self) -> list[str]:
        """The exercises that this cell checks."""
        return _CHECK.findall(self.source) if self.kind == "code" else []

    @property
    def defined_functions(self) -> list[str]:
        return re.findall(r"^(?:def|class) +(\w+)", self.source, re.MULTILINE)


def parse(content: bytes, name: str, megabytes: float = MOST_MEGABYTES) -> dict[str, Any]:
    """The notebook's JSON, with each source as one string. Only its cells need be sound."""
    if len(content) > megabytes * 2**20:
        raise Refusal(f"{name} is larger than the limit of {megabytes:g} MB.")
    try:
        notebook: dict[str, Any] = json.loads(content)
        if len(notebook["cells"]) > MOST_CELLS:
            raise Refusal(f"{name} has more than the limit of {MOST_CELLS} cells.")
        for cell in notebook["cells"]:
            text = "".join(cell.get("source") or "").encode(errors="replace").decode()
            cell["source"] = text.replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise Refusal(f"{name} is not a notebook: it is not UTF-8 text.") from None
    except json.JSONDecodeError as error:
        raise Refusal(
            f"{name} is not a notebook: its JSON breaks at line {error.lineno}."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Refusal(f"{name} is not a notebook: it has no list of cells.") from None
    return notebook


def read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return parse(file.read(MOST_MEGABYTES * 2**20 + 1), str(path))


def _text_at(value: Any, *keys: str) -> str:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


def cells_of(notebook: dict[str, Any]) -> list[Cell]:
    return [
        Cell(
            _text_at(cell, "cell_type"),
            cell["source"],
            _text_at(cell, "id"),
            _text_at(cell, "metadata", "nbgrader", "grade_id"),
        )
        for cell in notebook["cells"]
    ]


def exercises_in(cells: list[Cell]) -> set[str]:
    return {name for cell in cells for name in cell.checks}


def answer_ids(edition: dict[str, Any]) -> list[str]:
    labels = ((cell["id"], cell["metadata"].get("nbgrader", {})) for cell in edition["cells"])
    return [cell_id for cell_id, label in labels if label.get("solution")]


def stamp(path: Path) -> str:
    """A digest of a notebook's code."""
    return digest("\n".join(cell.source for cell in cells_of(read(path)) if cell.kind == "code"))


def title_of(path: Path) -> str:
    texts = (cell.source for cell in cells_of(read(path)) if cell.kind == "markdown")
    heading = re.match(r"# +(.+)", next(texts, ""))
    return heading[1].strip() if heading else path.stem


def find(path: Path) -> list[Path]:
    """The notebook at a path, or all those under it."""
    if not path.exists():
        raise Refusal(f"{path} does not exist.")
    if not path.is_dir():
        return [path]
    found = sorted(
        notebook
        for notebook in path.rglob("*.ipynb")
        if not any(part.startswith(".") for part in notebook.relative_to(path).parts)
    )
    if not found:
        raise Refusal(f"There is no notebook in {path}.")
    return found
