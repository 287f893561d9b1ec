"""Pictures of axes that broadcasting stretches, and of axes that a reduction removes."""

import operator
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from tensorschool.display.drawing import number
from tensorschool.display.picture import (
    BLUE,
    GREY,
    MONO,
    ORANGE,
    Picture,
    element,
    grid,
    side_by_side,
)

_OPERATORS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "<": operator.lt,
    ">": operator.gt,
    "==": operator.eq,
}

_STORED = f"background:rgba({BLUE},.25);border:1px solid rgb({BLUE})"
_IMPLIED = f"border:1px dashed rgb({GREY});opacity:.7;font-style:italic"
_RESULT = f"background:rgba({ORANGE},.25);border:1px solid rgb({ORANGE});font-weight:700"


def _cell(text: str, look: str = "") -> Picture:
    """Plain text has no dashed outlines, so there an implied value stands in brackets."""
    style = f"min-width:2.6em;padding:3px 4px;box-sizing:border-box;text-align:center;{look}"
    return Picture(f"({text})" if look == _IMPLIED else text, element("div", style, text))


def _grid(title: str, rows: Sequence[Sequence[Picture]], gap: str = "2px") -> Picture:
    widths = [max(len(cell.text) for cell in column) for column in zip(*rows, strict=True)]
    lines = [" ".join(c.text.rjust(w) for c, w in zip(row, widths, strict=True)) for row in rows]
    cells = grid((cell.html for row in rows for cell in row), len(widths), gap)
    heading = element("div", "margin-bottom:3px", title)
    html = element("div", f"{MONO};font-size:12px;white-space:nowrap", heading, cells)
    return Picture("\n".join(line.rstrip() for line in [title, *lines]), html)


def _sign(text: str) -> Picture:
    return Picture(text, element("div", "align-self:center;font-size:20px;padding-top:18px", text))


def _cells(x: Tensor, look: str) -> list[list[Picture]]:
    return [[_cell(number(value), look) for value in row] for row in torch.atleast_2d(x).tolist()]


def _stretched(x: Tensor, shape: torch.Size) -> Picture:
    height, width = torch.atleast_2d(x).shape
    rows = _cells(x.expand(shape), _IMPLIED)
    for row, stored in zip(rows[:height], _cells(x, _STORED), strict=True):
        row[:width] = stored
    return _grid(f"{tuple(x.shape)}" + f" read as {tuple(shape)}" * (x.shape != shape), rows)


def show_broadcast(left: Tensor, symbol: str, right: Tensor) -> None:
    """Draws `left <symbol> right`, with dashed cells where an operand is read again."""
    result = _OPERATORS[symbol](left, right)
    if result.dim() > 2 or not result.numel():
        raise ValueError(f"Cannot draw shape {tuple(result.shape)} as a grid. Use show_shapes.")
    first, second = _stretched(left, result.shape), _stretched(right, result.shape)
    outcome = _grid(str(tuple(result.shape)), _cells(result, _RESULT))
    side_by_side([first, _sign(symbol), second, _sign("→"), outcome]).show()


def show_shapes(*shapes: Sequence[int]) -> None:
    """Lines shapes up from the right, above the shape that they broadcast to or their clashes."""
    rank = max(map(len, shapes))
    rows = [
        [_cell(str(tuple(shape)), "text-align:right")]
        + [_cell("1", _IMPLIED)] * (rank - len(shape))
        + [_cell(str(size), _STORED) for size in shape]
        for shape in shapes
    ]
    outcome = []
    for axis in range(-rank, 0):
        sizes = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        outcome.append("clash" if len(sizes) > 1 else str(max(sizes, default=1)))
    label = _cell("no result" if "clash" in outcome else "result", "text-align:right")
    side_by_side([_grid("", [*rows, [label, *(_cell(s, _RESULT) for s in outcome)]])]).show()


def show_reduction(x: Tensor, name: str) -> None:
    """Draws the method `name` of a matrix along each axis: strips of values, and their results."""
    if x.dim() != 2 or not x.numel():
        raise ValueError(f"Cannot draw shape {tuple(x.shape)} as a grid.")
    pictures = []
    for dim, arrow, gap in [(0, "↓", "0 10px"), (1, "→", "10px 0")]:
        result = getattr(x, name)(dim=dim)
        strips = [
            [*strip, _cell(arrow), end]
            for strip, end in zip(
                _cells(x.movedim(dim, -1), _STORED), _cells(result, _RESULT)[0], strict=True
            )
        ]
        rows = strips if dim else [list(row) for row in zip(*strips, strict=True)]
        title = f"{name}(dim={dim}): {tuple(x.shape)} becomes {tuple(result.shape)}"
        pictures.append(_grid(title, rows, gap))
    side_by_side(pictures).show()
