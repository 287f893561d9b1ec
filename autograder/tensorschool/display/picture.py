"""Something to look at, in the two forms that a notebook and a terminal need."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil

from markupsafe import Markup, escape

from tensorschool.display.terminal import STAND_INS

# Translucent, over the theme's own background and under its own text colour, so that light and
# dark themes both work. Colour never carries a meaning alone.
BLUE, ORANGE, GREEN, GREY = "0,114,178", "230,120,0", "0,158,115", "128,128,128"
MONO = "font-family:var(--jp-code-font-family,monospace)"


@dataclass(frozen=True)
class Picture:
    text: str
    html: Markup

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        return {"text/plain": self.text, "text/html": str(self.html)}

    def show(self) -> None:
        ipython = sys.modules.get("IPython")
        if ipython and ipython.get_ipython():
            ipython.display.display(self)
        else:
            encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
            print(self.text.encode(encoding, STAND_INS).decode(encoding))


def element(tag: str, style: str, *content: str) -> Markup:
    """Content that is not `Markup` already is escaped."""
    return Markup(f'<{tag} style="{style}">{"".join(map(escape, content))}</{tag}>')


def prose(text: str) -> Markup:
    """Escapes the text, and sets what stands in backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def box(colour: str, *content: str) -> Markup:
    style = (
        f"border-left:4px solid rgb({colour});background:rgba({colour},.08);border-radius:4px;"
        "padding:8px 12px;margin:4px 0;line-height:1.5;white-space:normal"
    )
    # MathJax would take a learner's dollar signs for mathematics.
    ignored = Markup('<div class="tex2jax_ignore mathjax_ignore">{}</div>')
    return ignored.format(element("div", style, *content))


def code(text: str) -> Markup:
    style = f"{MONO};background:rgba({GREY},.13);padding:4px 8px;margin:6px 0;white-space:pre-wrap"
    return element("div", style, text)


def side_by_side(pictures: list[Picture]) -> Picture:
    style = "display:flex;flex-wrap:wrap;gap:10px 28px;align-items:flex-start;margin:6px 0"
    html = element("div", style, *(picture.html for picture in pictures))
    return Picture("\n".join(picture.text for picture in pictures), html)


def grid(cells: Iterable[Markup], columns: int, gap: str = "1px") -> Markup:
    style = f"display:inline-grid;grid-template-columns:repeat({columns},max-content);gap:{gap}"
    return element("div", style, *cells)


def sparkline(heights: Iterable[float]) -> str:
    """Heights run from 0 to 1."""
    return "".join(" ▁▂▃▄▅▆▇█"[ceil(8 * height)] for height in heights)
