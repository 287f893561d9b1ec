"""The course's table of contents, and its index from each API to the lesson that teaches it."""

import re
from itertools import groupby
from pathlib import Path

from tensorschool.notebook import reading

CONTENTS = "README.md"
INDEX = "api-index.md"

_DOCUMENTED = re.compile(r"\[`([^`]+)`\]\((https://[^)\s]+)\)")


def pages(lessons: list[Path]) -> dict[str, str]:
    contents = ["# The course", "", f"Looking for one function? See the [API index]({INDEX})."]
    taught: dict[str, str] = {}
    for chapter, group in groupby(lessons, lambda path: path.parent.name):
        contents += ["", f"## {chapter}", ""]
        for path in group:
            cells = reading.cells_of(reading.read(path))
            link = f"[{reading.title_of(path)}]({chapter}/{path.name})"
            count = len(reading.exercises_in(cells))
            contents.append(f"1. {link}: {count} exercises")
            recap = "\n".join(cell.source for cell in cells).partition("\n## Recap")[2]
            for name, address in _DOCUMENTED.findall(recap):
                taught.setdefault(name, f"| [`{name}`]({address}) | {link} |")
    index = ["# API index", "", "| In PyTorch's documentation | Taught in |", "|---|---|"]
    index += [taught[name] for name in sorted(taught, key=lambda n: (n.split(".")[-1].lower(), n))]
    return {CONTENTS: "\n".join(contents) + "\n", INDEX: "\n".join(index) + "\n"}
