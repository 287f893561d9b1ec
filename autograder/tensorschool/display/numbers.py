"""Pictures of the numbers themselves: the bits of one, and the distribution of many."""

from math import isfinite, log2, log10

import numpy as np
import torch

from tensorschool.checking.values import Numbers
from tensorschool.display.picture import (
    BLUE,
    GREY,
    MONO,
    ORANGE,
    Picture,
    element,
    side_by_side,
    sparkline,
)

MOST_BARS = 40
MOST_LABELS = 13

_INTEGERS_BY_BYTES = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_COLOURS = {"sign": GREY, "exponent": ORANGE}
_FAINT = "opacity:.75;font-size:11px"


def _titled(title: str, facts: str, body: Picture) -> Picture:
    heading = element("div", "", element("b", "", title), " ", element("span", _FAINT, facts))
    html = element("div", f"{MONO};font-size:12px", heading, body.html)
    return Picture(f"{title} {facts}\n{body.text}", html)


def bit_fields(number: torch.Tensor) -> dict[str, str]:
    """The bits of a one-element tensor, highest first. A float's come as its three fields."""
    width = 8 * number.element_size()
    pattern = number.detach().cpu().reshape(1).view(_INTEGERS_BY_BYTES[number.element_size()])
    bits = f"{int(pattern) % 2**width:0{width}b}"
    if not number.is_floating_point():
        return {"bits": bits}
    cut = width + round(log2(torch.finfo(number.dtype).eps))
    return {"sign": bits[0], "exponent": bits[1:cut], "fraction": bits[cut:]}


def _reading(value: float, fields: dict[str, str]) -> str:
    """The value, and for a finite float other than zero, how its fields spell it."""
    if "exponent" not in fields or not value or not isfinite(value):
        return str(value)
    # An exponent field of zero has the scale of a field of one, without the leading 1.
    power = max(1, int(fields["exponent"], 2)) - (2 ** (len(fields["exponent"]) - 1) - 1)
    return f"{value:.10g} = {value / 2.0**power:.10g} × 2^{power}"


def _field(name: str, bits: str) -> Picture:
    look = f"width:1.35em;text-align:center;background:rgba({_COLOURS.get(name, BLUE)},.3)"
    cells = element("div", "display:flex;gap:1px", *(element("div", look, bit) for bit in bits))
    label = name if len(bits) == 1 else f"{name} ({len(bits)})"
    return Picture(f"{label} {bits}", element("div", "", cells, element("div", _FAINT, label)))


def show_bits(**numbers: torch.Tensor) -> None:
    """Draws how each one-element tensor is stored. Keywords become titles."""
    for title, number in numbers.items():
        fields = bit_fields(number)
        parts = [_field(name, bits) for name, bits in fields.items()]
        body = Picture(
            "  " + ", ".join(part.text for part in parts),
            element("div", "display:flex;flex-wrap:wrap;gap:8px", *(part.html for part in parts)),
        )
        facts = f"{str(number.dtype).removeprefix('torch.')}: {_reading(number.item(), fields)}"
        side_by_side([_titled(title, facts, body)]).show()


def bars(values: Numbers, span: tuple[float, float] | None = None) -> tuple[Numbers, list[str]]:
    """Each bar's count, and labels to spread below them. A few whole numbers get a bar each."""
    low, high = span or (values.min(), values.max())
    if (values % 1 == 0).all() and high - low < MOST_BARS:
        wholes = np.arange(np.floor(low), np.ceil(high) + 1)
        counts = (values == wholes[:, None]).sum(1)
        if len(wholes) <= MOST_LABELS:
            return counts, [f"{whole:.0f}" for whole in wholes]
    else:
        counts, _ = np.histogram(values, MOST_BARS, (low, high))
    return counts, [f"{_short(mark, high - low):g}" for mark in (low, (low + high) / 2, high)]


def _short(value: float, scale: float) -> float:
    """Rounded to about a hundredth of the scale, and never a negative zero."""
    return round(float(value), 2 - round(log10(scale or 1.0))) + 0.0


def _histogram(title: str, sample: torch.Tensor, span: tuple[float, float] | None) -> Picture:
    values = sample.detach().cpu().double().flatten().numpy()
    values = values[np.isfinite(values)]
    if not values.size:
        return _titled(title, "has no finite values", Picture("", element("div", "")))
    counts, labels = bars(values, span)
    heights = counts / max(1, counts.max())
    columns = [
        element("div", f"flex:1;height:{height:.0%};background:rgba({BLUE},.85)")
        for height in heights
    ]
    one_each = len(labels) == len(counts)
    marks = [element("div", "flex:1;text-align:center" * one_each, label) for label in labels]
    row = "display:flex;width:250px;gap:1px"
    html = element(
        "div", f"{row};height:80px;align-items:flex-end;border-bottom:1px solid", *columns
    ) + element("div", f"{row};justify-content:space-between;{_FAINT}", *marks)
    mean, std = (_short(figure, values.std()) for figure in (values.mean(), values.std()))
    body = Picture(f"  {labels[0]} {sparkline(heights)} {labels[-1]}", html)
    return _titled(title, f"mean {mean:g}, std {std:g}", body)


def show_histograms(*, span: tuple[float, float] | None = None, **samples: torch.Tensor) -> None:
    """Draws how each tensor's finite values are spread. `span` gives them all the same axis."""
    side_by_side([_histogram(title, sample, span) for title, sample in samples.items()]).show()
