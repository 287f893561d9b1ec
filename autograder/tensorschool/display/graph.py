"""Draws the graph that autograd has recorded, by following `grad_fn`."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import torch
from markupsafe import Markup
from torch.autograd.graph import Node, get_gradient_edge

from tensorschool.display.drawing import number
from tensorschool.display.picture import BLUE, GREEN, GREY, MONO, ORANGE, Picture, element

MOST_NODES, MOST_NUMBERS = 40, 4

_LETTER, _LINE, _PADDING, _GAP_ACROSS, _GAP_DOWN = 6.7, 15, 8, 34, 16  # in pixels
_FREED, _OVERWRITTEN = "saved: freed", "saved: overwritten"


@dataclass(eq=False)
class _Box:
    """With no lines, a place that is kept clear for an arrow to cross a column."""

    lines: tuple[str, ...] = ()
    colour: str = GREY
    column: int = 0  # counted from the right, the way that backward runs
    left: float = 0
    right: float = 0
    middle: float = 0

    @property
    def height(self) -> float:
        return _LINE * len(self.lines) + _PADDING


def show_graph(**tensors: torch.Tensor) -> None:
    """Draws all that led to the tensors, with their names. Arrows point the way gradients flow."""
    graph_picture(tensors).show()


def graph_picture(tensors: dict[str, torch.Tensor]) -> Picture:
    labels: dict[Node, list[str]] = defaultdict(list)
    untracked = []
    for name, tensor in tensors.items():
        if tensor.requires_grad:
            labels[get_gradient_edge(tensor).node] += _label(name, tensor)
        else:
            untracked.append(_Box(("not tracked", *_label(name, tensor))))
    nodes = list(labels)
    for node in nodes:  # grows as it goes
        if len(nodes) <= MOST_NODES:
            nodes += [earlier for earlier in dict.fromkeys(_inputs(node)) if earlier not in nodes]
    boxes = {node: _box(node, labels[node]) for node in nodes[:MOST_NODES]}
    arrows = [(boxes[node], boxes[n]) for node in boxes for n in _inputs(node) if n in boxes]
    everything = [*boxes.values(), *untracked]
    note = f"Only the nearest {MOST_NODES} nodes are drawn." if len(nodes) > MOST_NODES else ""
    text = "\n".join([*(_in_words(box, arrows) for box in everything), note]).rstrip()
    html = element("div", "overflow-x:auto;margin:6px 0", _svg(everything, arrows), note)
    return Picture(text, html)


def _inputs(node: Node) -> list[Node]:
    return [earlier for earlier, _ in node.next_functions if earlier is not None]


def _brief(tensor: torch.Tensor) -> str:
    if tensor.numel() > MOST_NUMBERS or tensor.dim() > 1:
        return f"shape {tuple(tensor.shape)}"
    numbers = ", ".join(map(number, tensor.detach().flatten().tolist()))
    return f"[{numbers}]" if tensor.dim() else numbers


def _label(name: str, tensor: torch.Tensor) -> list[str]:
    lines = [f"{name}: {_brief(tensor)}"]
    if tensor.requires_grad and (tensor.is_leaf or tensor.retains_grad):
        lines.append(f"grad: {None if tensor.grad is None else _brief(tensor.grad)}")
    return lines


def _saved(node: Node) -> str:
    """What has become of the tensors that the node put by for backward."""
    names = [name.removeprefix("_raw") for name in dir(node) if name.startswith("_raw_saved_")]
    try:
        kept = [name for name in names if getattr(node, name) is not None]
    except RuntimeError as error:
        return _OVERWRITTEN if "inplace" in str(error) else _FREED
    kinds = {"result" if name.startswith("_saved_result") else "input" for name in kept}
    return f"saved: {', '.join(sorted(kinds))}" if kinds else ""


def _box(node: Node, label: list[str]) -> _Box:
    saved = _saved(node)
    colour = GREEN if hasattr(node, "variable") else BLUE
    lines = (type(node).__name__, *label, *filter(None, [saved]))
    return _Box(lines, ORANGE if saved in (_FREED, _OVERWRITTEN) else colour)


def _in_words(box: _Box, arrows: list[tuple[_Box, _Box]]) -> str:
    targets = ", ".join(end.lines[0] for start, end in arrows if start is box)
    return " | ".join(box.lines) + (f" -> {targets}" if targets else "")


def _arrange(boxes: list[_Box], arrows: list[tuple[_Box, _Box]]) -> list[list[_Box]]:
    """Puts each box left of all that use it. Returns each arrow's route, a box per column."""
    for _ in boxes:
        for start, end in arrows:
            end.column = max(end.column, start.column + 1)
    routes = [
        [start, *(_Box(column=c) for c in range(start.column + 1, end.column)), end]
        for start, end in arrows
    ]
    steps = [step for route in routes for step in pairwise(route)]
    edge = 0.0
    for column in range(1 + max((box.column for box in boxes), default=-1)):
        # Following the order of the column before keeps arrows from crossing.
        arriving = sorted((s for s in steps if s[1].column == column), key=lambda s: s[0].middle)
        own = [box for box in boxes if box.column == column]
        members = list(dict.fromkeys([*(end for _, end in arriving), *own]))
        width = _LETTER * max(len(line) for box in own for line in box.lines) + 2 * _PADDING
        top = -(sum(box.height + _GAP_DOWN for box in members) - _GAP_DOWN) / 2
        for box in members:
            box.left, box.right, box.middle = edge - width, edge, top + box.height / 2
            top += box.height + _GAP_DOWN
        edge -= width + _GAP_ACROSS
    return routes


def _arrow(route: list[_Box], routes: list[list[_Box]]) -> str:
    def height_at(end: int, neighbour: int) -> float:
        """Arrows that share a box meet it at different heights."""
        sharing = [other for other in routes if other[end] is route[end]]
        sharing.sort(key=lambda other: other[neighbour].middle)
        place = next(i for i, other in enumerate(sharing, 1) if other is route)
        return route[end].middle + route[end].height * (place / (len(sharing) + 1) - 0.5)

    heights = [height_at(0, 1), *(box.middle for box in route[1:-1]), height_at(-1, -2)]
    path = f"M{route[0].left:.0f} {heights[0]:.0f}"
    for (start, end), (y0, y1) in zip(pairwise(route), pairwise(heights), strict=True):
        bend = (start.left + end.right) / 2 + 3
        path += f"H{start.left:.0f}C{bend:.0f} {y0:.0f} {bend:.0f} {y1:.0f} "
        path += f"{end.right + 7:.0f} {y1:.0f}"
    return f'<path d="{path}h-6m6 -4l-6 4l6 4" fill="none" stroke="currentColor"/>'


def _rectangle(box: _Box) -> str:
    top = box.middle - box.height / 2
    dashes = 'stroke-dasharray="4 3"' if box.colour == GREY else ""
    parts = [
        f'<rect x="{box.left:.0f}" y="{top:.0f}" width="{box.right - box.left:.0f}" '
        f'height="{box.height:.0f}" rx="{12 if box.colour == GREEN else 2}" {dashes} '
        f'fill="rgba({box.colour},.14)" stroke="rgb({box.colour})"/>'
    ]
    line = Markup('<text x="{:.0f}" y="{:.0f}" font-weight="{}" fill="currentColor">{}</text>')
    for row, text in enumerate(box.lines, 1):
        weight = "bold" if row == 1 else "normal"
        parts.append(line.format(box.left + _PADDING, top + row * _LINE, weight, text))
    return "".join(parts)


def _svg(boxes: list[_Box], arrows: list[tuple[_Box, _Box]]) -> Markup:
    routes = _arrange(boxes, arrows)
    placed = [*boxes, *(box for route in routes for box in route)]
    width = 4 - min((box.left for box in placed), default=0)
    height = 4 + max((2 * abs(box.middle) + box.height for box in placed), default=0)
    shapes = "".join([*(_arrow(route, routes) for route in routes), *map(_rectangle, boxes)])
    # It shrinks a little to fit the page, and scrolls rather than become illegible.
    size = f"width:100%;max-width:{width:.0f}px;min-width:{0.8 * width:.0f}px"
    return Markup(
        f'<svg role="img" aria-label="The autograd graph" style="{MONO};font-size:11px;{size}" '
        f'viewBox="{2 - width:.0f} {-height / 2:.0f} {width:.0f} {height:.0f}">{shapes}</svg>'
    )
