"""The course's table of contents, and its index from each API to the lesson that teaches it."""

import re
from collections.abc import Sequence

from tensorschool.notebook.chapter import Chapter

CONTENTS = "README.md"
INDEX = "api-index.md"

_DOCUMENTED = re.compile(r"\[`([^`]+)`\]\((https://[^)\s]+)\)")


def pages(course: Sequence[Chapter]) -> dict[str, str]:
    contents = ["# The course", "", f"Looking for one function? See the [API index]({INDEX})."]
    taught: dict[str, str] = {}
    for chapter in course:
        contents += ["", f"## {chapter.name}", ""]
        for lesson in chapter.lessons:
            link = f"[{lesson.title}]({chapter.name}/{lesson.file})"
            contents.append(f"1. {link}: {len(lesson.exercises)} exercises")
            recap = "\n".join(cell.released for cell in lesson.cells).partition("\n## Recap")[2]
            for name, address in _DOCUMENTED.findall(recap):
                taught.setdefault(name, f"| [`{name}`]({address}) | {link} |")
    index = ["# API index", "", "| In PyTorch's documentation | Taught in |", "|---|---|"]
    index += [taught[name] for name in sorted(taught, key=lambda n: (n.split(".")[-1].lower(), n))]
    return {CONTENTS: "\n".join(contents) + "\n", INDEX: "\n".join(index) + "\n"}
