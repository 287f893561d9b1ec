"""Reads notebook files as people save them."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorschool.checking.records import digest
from tensorschool.errors import Refusal
from tensorschool.notebook.code import Code, analyse
from tensorschool.notebook.colab_edition import without_set_up

MOST_MEGABYTES = 50
MOST_CELLS = 5000
NAVIGATION = "navigation"  # the id of the cell that links to other lessons

_PASSED = re.compile(r"^\W*(\w+): passed")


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
    def code(self) -> Code:
        return analyse(self.source)

    @property
    def checks(self) -> tuple[str, ...]:
        """The exercises that this cell checks."""
        return self.code.checks if self.kind == "code" and "check" in self.source else ()


def parse(content: bytes, name: str, megabytes: float = MOST_MEGABYTES) -> dict[str, Any]:
    """The notebook's JSON, with each source as one string. Only its cells must be valid."""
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
            without_set_up(cell["source"]),
            _text_at(cell, "id"),
            _text_at(cell, "metadata", "nbgrader", "grade_id"),
        )
        for cell in notebook["cells"]
    ]


def passed_when_saved(notebook: dict[str, Any]) -> set[str]:
    """The exercises that the notebook's stored outputs show as passed."""
    found = set()
    for cell in notebook["cells"]:
        with suppress(TypeError, AttributeError):  # outputs may be damaged
            for output in cell.get("outputs", []):
                found.update(_PASSED.findall("".join(output.get("data", {}).get("text/plain", ""))))
    return found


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
