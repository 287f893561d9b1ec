"""Pictures of a training run: how far it has got, its curves, and what the model confuses."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import cycle
from time import monotonic
from typing import Generic, TypeVar

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.ticker import MaxNLocator

from tensorschool.display.picture import BLUE, GREY, MONO, Picture, element

Item = TypeVar("Item")

_SECONDS_BETWEEN_REDRAWS = 0.1
# Each curve has its own dashes, so that colour never carries a meaning alone.
_LINES = (("#0072b2", "-"), ("#e67800", "--"), ("#009e73", "-."), ("#444444", ":"))


class ProgressBar(Generic[Item]):
    """Yields the items, and shows how many are done. Set `note` in the loop to add a remark.

    A notebook redraws one output in place, which needs no widgets. Elsewhere it prints one line
    when the loop ends.
    """

    def __init__(self, items: Collection[Item], unit: str = "epochs") -> None:
        self.items, self.unit, self.note = items, unit, ""

    def __iter__(self) -> Iterator[Item]:
        ipython = sys.modules.get("IPython")
        output = None
        if ipython and ipython.get_ipython():
            output = ipython.display.display(self._picture(0, 0), display_id=True)
        done, started = 0, monotonic()
        drawn = started
        try:
            for item in self.items:
                yield item
                done += 1
                if output and monotonic() - drawn >= _SECONDS_BETWEEN_REDRAWS:
                    drawn = monotonic()
                    output.update(self._picture(done, drawn - started))
        finally:
            last = self._picture(done, monotonic() - started)
            if output:
                output.update(last)
            else:
                print(last.text)

    def _picture(self, done: int, seconds: float) -> Picture:
        total = len(self.items)
        text = f"{done}/{total} {self.unit}, {seconds:.1f} s  {self.note}".rstrip()
        share = done / total if total else 1
        filled = element("div", f"width:{share:.0%};height:100%;background:rgb({BLUE})")
        track = element("div", f"flex:0 0 200px;height:10px;background:rgba({GREY},.3)", filled)
        style = f"{MONO};font-size:12px;display:flex;gap:12px;align-items:center;white-space:pre"
        return Picture(text, element("div", style, track, text))


def show_curves(per: str, /, **panels: Mapping[str, Sequence[float]]) -> None:
    """Draws a panel for each keyword, and in it a curve for each name. `per` names the x axis.

    For example, `show_curves("epoch", loss={"training": [...], "validation": [...]})`.
    """
    size = (5.4 if len(panels) == 1 else 4.4 * len(panels), 3.1)
    figure, _ = plt.subplots(1, len(panels), figsize=size, layout="constrained")
    for axes, (quantity, curves) in zip(figure.axes, panels.items(), strict=True):
        for (name, values), (colour, dashes) in zip(curves.items(), cycle(_LINES)):
            numbers = [v.item() if isinstance(v, torch.Tensor) else v for v in values]
            axes.plot(range(1, len(numbers) + 1), numbers, dashes, color=colour, label=name)
        axes.set(xlabel=per, ylabel=quantity)
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
        axes.grid(alpha=0.25)
        axes.legend()
    plt.show()


def show_confusion(labels: torch.Tensor, predictions: torch.Tensor, classes: int = 10) -> None:
    """Counts each pair of true class (row) and predicted class (column). Mistakes are framed."""
    if labels.dim() != 1 or labels.shape != predictions.shape:
        shapes = f"{tuple(labels.shape)} and {tuple(predictions.shape)}"
        raise ValueError(f"Expected one label and one predicted class per sample, not {shapes}.")
    counts = np.zeros((classes, classes), int)
    np.add.at(counts, (labels.cpu().numpy(), predictions.cpu().numpy()), 1)
    _, axes = plt.subplots(figsize=(4.4, 4.4), layout="constrained")
    # Twice the largest count keeps every cell pale enough for black figures.
    axes.imshow(counts, cmap="Blues", vmin=0, vmax=2 * max(1, counts.max()))
    frame = {"facecolor": "#ffd9a8", "edgecolor": "black", "boxstyle": "square,pad=0.25"}
    for row, column in np.argwhere(counts):
        box = None if row == column else frame
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", bbox=box)
    axes.set(xticks=range(classes), yticks=range(classes), xlabel="predicted", ylabel="true")
    plt.show()
