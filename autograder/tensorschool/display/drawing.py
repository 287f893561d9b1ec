"""Draws plain values: a tensor as grids of numbers, anything else in words."""

from itertools import islice
from textwrap import indent

import numpy as np
from markupsafe import Markup

from tensorschool.checking.values import (
    Array,
    Compound,
    Draws,
    Fields,
    Items,
    Numbers,
    Opaque,
    Other,
    Value,
    describe,
    is_plain_key,
)
from tensorschool.display.picture import (
    BLUE,
    GREY,
    MONO,
    ORANGE,
    Picture,
    element,
    grid,
    side_by_side,
    sparkline,
)

MOST_ROWS, MOST_COLUMNS, MOST_GRIDS, MOST_PARTS = 10, 12, 6, 4
LONGEST_ROW = 24

_CELL = (
    "box-sizing:content-box;min-width:1.4em;padding:2px 4px;text-align:center;white-space:nowrap"
)
_FAINT = "opacity:.7;font-size:11px"


def number(value: complex, digits: int = 4) -> str:
    return str(value) if isinstance(value, int) else f"{value:.{digits}g}"


def _window(length: int, most: int, focus: int) -> list[int | None]:
    """At most `most` indices around `focus`, with None where some are left out."""
    start = 0 if focus < most else min(focus - most // 2, length - most)
    stop = min(length, start + most)
    return [*[None] * (start > 0), *range(start, stop), *[None] * (stop < length)]


def _grid(
    numbers: Numbers, marks: Numbers, focus: list[int], span: tuple[float, float], digits: int
) -> Picture:
    rows = _window(numbers.shape[0], MOST_ROWS, focus[0])
    widest = LONGEST_ROW if len(rows) == 1 else MOST_COLUMNS
    columns = _window(numbers.shape[1], widest, focus[1])
    lines, cells = [], []
    for row in rows:
        line = []
        for column in columns:
            if row is None or column is None:
                text, look = "…", ""
            elif marks[row, column]:
                text = number(numbers[row, column].item(), digits)
                look = f"background:rgba({ORANGE},.3);outline:1px solid;outline-offset:-1px;"
                look += "font-weight:700"
            else:
                value = numbers[row, column].item()
                share = (value.real - span[0]) / span[1]
                text = number(value)
                look = f"background:rgba({BLUE},{0.1 + 0.4 * share if 0 <= share <= 1 else 0:.2f})"
            cells.append(element("div", f"{_CELL};{look}", text))
            line.append(f"*{text}*" if "outline" in look else text)
        lines.append(line)
    width = max(len(text) for line in lines for text in line)
    return Picture(
        "\n".join(" ".join(text.rjust(width) for text in line) for line in lines),
        grid(cells, len(columns)),
    )


def _grids(array: Array, marks: Numbers | None, digits: int) -> Picture:
    """The last two axes make a grid. The others are spelled out above each grid."""
    numbers = np.atleast_2d(array.numbers)
    if not numbers.size:
        return Picture("(empty)", element("div", _FAINT, "(empty)"))
    marks = np.zeros(numbers.shape, bool) if marks is None else marks.reshape(numbers.shape)
    *first_marked, row, column = map(int, np.unravel_index(marks.argmax(), marks.shape))
    finite = numbers.real[np.isfinite(numbers)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    span = low, high - low or 1.0
    indices = list(islice(np.ndindex(numbers.shape[:-2]), MOST_GRIDS))
    if tuple(first_marked) not in indices:
        indices[-1] = tuple(first_marked)
    rows: dict[tuple[int, ...], list[Picture]] = {}
    for index in indices:
        drawn = _grid(numbers[index], marks[index], [row, column], span, digits)
        label = str(list(index)) if index else ""
        html = element("div", "", element("div", _FAINT, label), drawn.html)
        text = f"{label}\n{drawn.text}".lstrip("\n")
        rows.setdefault(index[:-1], []).append(Picture(text, html))
    left_out = int(np.prod(numbers.shape[:-2])) - len(indices)
    more = f"and {left_out} more grids" if left_out else ""
    style = "display:flex;flex-wrap:wrap;gap:2px 10px;margin-bottom:3px"
    return Picture(
        "\n".join([*(g.text for row in rows.values() for g in row), more]).rstrip(),
        Markup("").join(element("div", style, *(g.html for g in row)) for row in rows.values())
        + element("div", _FAINT, more),
    )


def _facts(array: Array | Draws) -> str:
    facts = [f"{array.shape} {array.dtype}", "NumPy" * array.numpy]
    if isinstance(array, Array):
        facts += ["requires grad" * array.requires_grad]
    return ", ".join(filter(None, facts))


def _histogram(draws: Draws) -> Picture:
    sketch = draws.sketches.get("values")
    values = sketch.quantiles[np.isfinite(sketch.quantiles)] if sketch else np.zeros(0)
    if not values.size:
        return Picture("", Markup())
    low, high = float(values.min()), float(values.max())
    counts, _ = np.histogram((values.astype(float) - low) / (high - low or 1), 24, (0, 1))
    text = f"{low:.3g} {sparkline(counts / counts.max())} {high:.3g}"
    return Picture(text, element("div", "white-space:pre", text))


def _inline(value: Value) -> str | None:
    """A short value as Python would write it, or None if it needs drawing."""
    if isinstance(value, Items):
        parts = [_inline(item) if not isinstance(item, Items) else None for item in value.items]
        if None in parts or len(parts) > LONGEST_ROW:
            return None
        text = ", ".join(map(str, parts))
        return f"[{text}]" if value.is_list else f"({text}{',' * (len(parts) == 1)})"
    if isinstance(value, Other | Opaque):
        return value.text.replace("`", "")
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))
    return None if isinstance(value, Array | Draws | Fields | Compound) else repr(value)[:200]


def _subscript(key: object) -> str:
    return f"[{key!r}]" if is_plain_key(str(key)) else f"[{key}]"


def draw(
    title: str, value: Value, marks: Numbers | None = None, depth: int = 0, digits: int = 4
) -> Picture:
    """`marks` picks out elements of a tensor: framed in HTML, between asterisks in text.

    They are shown to `digits` significant digits.
    """
    facts, body = "", Picture("", Markup())
    if (inline := _inline(value)) is not None:
        facts = f"= {inline}"
    elif isinstance(value, Array | Draws):
        facts = _facts(value)
        body = _grids(value, marks, digits) if isinstance(value, Array) else _histogram(value)
    elif isinstance(value, Compound):
        facts, body = value.text.replace("`", ""), draw("holding", value.content, None, depth)
    elif isinstance(value, Items | Fields):
        parts = value.fields if isinstance(value, Fields) else dict(enumerate(value.items))
        shown = list(parts.items())[: MOST_PARTS if depth < 2 else 0]
        facts = describe(value) + f", the first {len(shown)} shown" * (0 < len(shown) < len(parts))
        inner = side_by_side([draw(_subscript(key), part, None, depth + 1) for key, part in shown])
        rule = f"border-left:1px solid rgba({GREY},.5);padding-left:8px"
        body = Picture(inner.text, element("div", rule, inner.html))
    heading = element(
        "div", "", element("b", "", title), " ", element("span", "opacity:.75", facts)
    )
    style = f"{MONO};font-size:12px;max-width:100%;overflow-x:auto"
    text = f"{title} {facts}".strip() + "\n" + indent(body.text, "  ")
    return Picture(text.rstrip(), element("div", style, heading, body.html))
