"""Gather and scatter, drawn one element at a time."""

from collections.abc import Mapping
from itertools import product

import torch
from markupsafe import Markup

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

Place = tuple[int, ...]

MOST_STEPS = 12
_CELL = "min-width:1.7em;padding:1px 4px;text-align:center"
_FRAMED = f"background:rgba({ORANGE},.3);outline:2px solid;outline-offset:-2px;font-weight:700"
_IN_REACH = f"background:rgba({BLUE},.25);outline:1px dashed;outline-offset:-1px"


def show_gather(x: torch.Tensor, dim: int, index: torch.Tensor) -> None:
    """Draws `x.gather(dim, index)` for one or two axes: a row of grids for each element read."""
    result = _numbers(x.gather(dim, index))
    source, filled, steps = _numbers(x), dict.fromkeys(result, "·"), []
    for place, moved in _moves(dim, index):
        filled[place] = result[place]
        grids = [
            _grid("index", _numbers(index), place),
            _grid("x", source, moved, dim),
            _grid("out", filled, place),
        ]
        steps.append(_step(f"out{list(place)} = x{list(moved)}", grids))
    _stacked(steps).show()


def show_scatter(
    out: torch.Tensor, dim: int, index: torch.Tensor, src: torch.Tensor | float, add: bool = False
) -> None:
    """Draws `out.scatter(dim, index, src)`, or `scatter_add`, likewise. `out` is left as it is."""
    out = out.clone()
    source = src if isinstance(src, torch.Tensor) else out.new_full(index.shape, src)
    out.scatter(dim, index, source)  # so that torch itself refuses what it would refuse
    steps = []
    for place, moved in _moves(dim, index):
        out[moved] = source[place] + out[moved] if add else source[place]
        grids = [_grid("index", _numbers(index), place), _grid("out", _numbers(out), moved, dim)]
        if isinstance(src, torch.Tensor):
            grids.insert(1, _grid("src", _numbers(src), place))
            written = f"src{list(place)}"
        else:
            written = number(src)
        steps.append(_step(f"out{list(moved)} {'+=' if add else '='} {written}", grids))
    _stacked(steps).show()


def _moves(dim: int, index: torch.Tensor) -> list[tuple[Place, Place]]:
    """Each place in the index, and that place with its `dim` coordinate taken from the index."""
    if index.dim() not in (1, 2) or not 0 < index.numel() <= MOST_STEPS:
        raise ValueError(f"Only an index of one or two axes and 1 to {MOST_STEPS} elements fits.")
    axis = dim % index.dim()
    return [(p, (*p[:axis], int(index[p]), *p[axis + 1 :])) for p in _places(index)]


def _places(tensor: torch.Tensor) -> list[Place]:
    return list(product(*map(range, tensor.shape)))


def _numbers(tensor: torch.Tensor) -> dict[Place, str]:
    return dict(zip(_places(tensor), map(number, tensor.flatten().tolist()), strict=True))


def _grid(title: str, cells: Mapping[Place, str], framed: Place, dim: int | None = None) -> Picture:
    """Frames one cell, and outlines the others that an index along `dim` could have chosen."""
    fixed = [axis for axis in range(len(framed)) if dim is not None and axis != dim % len(framed)]
    rows: dict[Place, list[str]] = {}
    html = []
    for place, text in cells.items():
        in_reach = dim is not None and all(place[axis] == framed[axis] for axis in fixed)
        look = _IN_REACH if in_reach else f"background:rgba({GREY},.12)"
        html.append(element("div", f"{_CELL};{_FRAMED if place == framed else look}", text))
        rows.setdefault(place[:-1], []).append(f"*{text}*" if place == framed else text)
    return Picture(
        f"  {title}: " + " / ".join(" ".join(row) for row in rows.values()),
        element("div", "", element("div", "opacity:.75", title), grid(html, max(cells)[-1] + 1)),
    )


def _step(statement: str, grids: list[Picture]) -> Picture:
    style = "align-self:center;min-width:14em;font-weight:700"
    return side_by_side([Picture(statement, element("div", style, statement)), *grids])


def _stacked(steps: list[Picture]) -> Picture:
    style = f"{MONO};font-size:12px;width:fit-content;border-top:1px solid rgba({GREY},.4)"
    html = Markup("").join(element("div", style, step.html) for step in steps)
    return Picture("\n".join(step.text for step in steps), html)
