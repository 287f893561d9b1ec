"""Finds and removes the regions of a cell or module that students must not see."""

import re
from collections.abc import Iterator

from tensorschool.checking.values import Data
from tensorschool.errors import Refusal

SOLUTION, HIDDEN, MARK_SCHEME = "solution", "hidden tests", "mark scheme"


class Region(Data, frozen=True):
    """The delimiters of one kind of region. A line that contains one is a delimiter line."""

    kind: str
    begin: str
    end: str


DEFAULT_REGIONS = tuple(
    Region(kind, f"BEGIN {kind.upper()}", f"END {kind.upper()}")
    for kind in (SOLUTION, HIDDEN, MARK_SCHEME)
)


class Markers(Data, frozen=True):
    """nbgrader's delimiters and stubs. A course's own delimiters are added to the defaults."""

    regions: tuple[Region, ...] = DEFAULT_REGIONS
    code_stub: str = "# YOUR CODE HERE\nraise NotImplementedError()"
    text_stub: str = "YOUR ANSWER HERE"

    def kinds_in(self, text: str) -> set[str]:
        return {region.kind for region in self.regions if region.begin in text}

    def released(self, text: str, stub: str, unindented_stub: bool = True) -> str:
        """The text without its regions, and with `stub` in place of each solution."""
        lines: list[str] = []
        for line, kind, is_delimiter in self._classified(text):
            if not kind:
                lines.append(line)
            elif kind == SOLUTION and is_delimiter == "begin":
                indent = line[: re.match(r"\s*", line).end()]  # type: ignore[union-attr]
                if indent or unindented_stub:
                    lines += [indent + part for part in stub.split("\n")]
                while lines and not (indent or unindented_stub or lines[-1].strip()):
                    lines.pop()
        return "\n".join(lines)

    def solved(self, text: str) -> str:
        """The text as a student with the right answer would have it."""
        rows = self._classified(text)
        return "\n".join(line for line, kind, edge in rows if kind in ("", SOLUTION) and not edge)

    def _classified(self, text: str) -> Iterator[tuple[str, str, str]]:
        """Each line, the kind of region that it is in, and "begin" or "end" for a delimiter."""
        opened: list[Region] = []
        present = [r for r in self.regions if r.begin in text or r.end in text]
        for line in text.split("\n"):
            found = [
                (len(word), edge, region)
                for region in present
                for edge, word in (("begin", region.begin), ("end", region.end))
                if word in line
            ]
            if not found:
                yield line, opened[0].kind if opened else "", ""
                continue
            _, edge, region = max(found, key=lambda one: one[0])  # one word may contain another
            if edge == "begin":
                opened.append(region)
            elif not opened or opened[-1].kind != region.kind:
                raise Refusal(f"`{region.end}` has no `{region.begin}` above it.")
            yield line, opened[0].kind, edge if len(opened) == 1 else "inner"
            if edge == "end":
                opened.pop()
        if opened:
            raise Refusal(f"`{opened[-1].begin}` has no `{opened[-1].end}` below it.")
