"""Pictures of a training run: how far it has got, its curves, and what the model confuses."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import cycle
from typing import Generic, TypeVar

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.ticker import MaxNLocator
from tqdm import tqdm

Item = TypeVar("Item")

# Each curve has its own dashes, so that colour never carries a meaning alone.
_LINES = (("#0072b2", "-"), ("#e67800", "--"), ("#009e73", "-."), ("#444444", ":"))


class ProgressBar(Generic[Item]):
    """A tqdm bar that Lab does not colour as an error. Set `note` in the loop to add a remark."""

    def __init__(self, items: Collection[Item], unit: str = "epochs") -> None:
        self.items, self.unit, self.note = items, unit, ""

    def __iter__(self) -> Iterator[Item]:
        with tqdm(total=len(self.items), unit=f" {self.unit}", file=sys.stdout, ncols=100) as bar:
            for item in self.items:
                yield item
                bar.set_postfix_str(self.note, refresh=False)
                bar.update()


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
