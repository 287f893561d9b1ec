"""Pictures for experiments with low precision. Line styles and glyphs repeat what colour says."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#000000")
_LINES = (":", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), "-")
_SMALLEST_POWER = -6  # of ten; smaller gradients share the first bin


def _panels(titles: Sequence[str], height: float, shared: bool = True) -> Figure:
    figure = plt.figure(figsize=(min(10, 4.5 * len(titles)), height), layout="constrained")
    figure.subplots(1, len(titles), sharex=shared, sharey=shared)
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set_title(title)
    return figure


def _finish(figure: Figure, x: str, y: str) -> None:
    figure.supxlabel(x, size="medium")
    figure.axes[0].set_ylabel(y)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    plt.show()


def show_convergence(panels: Mapping[str, Mapping[str, torch.Tensor]]) -> None:
    """A panel for each key, holding labelled curves of the loss after each epoch.

    Several runs, as (runs, epochs), are drawn as their median in a band from best to worst.
    """
    figure = _panels(list(panels), 3.4)
    for axes, curves in zip(figure.axes, panels.values(), strict=True):
        styles = zip(cycle(_COLOURS), cycle(_LINES))
        for (label, losses), (colour, line) in zip(curves.items(), styles, strict=False):
            runs = np.atleast_2d(losses.detach().float().cpu().numpy())
            epochs = np.arange(1, runs.shape[1] + 1)
            axes.semilogy(epochs, np.median(runs, 0), color=colour, linestyle=line, label=label)
            axes.fill_between(epochs, runs.min(0), runs.max(0), color=colour, alpha=0.1, lw=0)
    _finish(figure, "epoch", "training loss")


def show_gradients(panels: Mapping[str, Mapping[str, torch.Tensor]], widths: Sequence[int]) -> None:
    """Histograms of each tensor's non-zero magnitudes, relative to its largest.

    A line for each bit width marks the size below which a value rounds to zero.
    """
    figure = _panels(list(panels), 3.2)
    bins = np.logspace(_SMALLEST_POWER, 0, 25).tolist()
    for axes, gradients in zip(figure.axes, panels.values(), strict=True):
        styles = zip(cycle(_COLOURS), cycle(["", "////"]))
        for (label, gradient), (colour, hatch) in zip(gradients.items(), styles, strict=False):
            sizes = np.abs(gradient.detach().double().cpu().numpy())
            relative = (sizes[sizes > 0] / sizes.max()).clip(bins[0])
            shares = 100 * np.histogram(relative, bins)[0] / max(1, relative.size)
            axes.stairs(shares, bins, color=colour, hatch=hatch, linewidth=1.5, label=label)
        for place, bits in enumerate(widths):
            cut = 0.5 / (2 ** (bits - 1) - 1)
            top = 0.9 - 0.08 * place  # staggered, since neighbouring widths lie close together
            axes.axvline(cut, ymax=top, color="grey", linestyle=":")
            axes.text(cut, top, f"{bits} bits", ha="right", transform=axes.get_xaxis_transform())
        axes.set(xscale="log", xticks=[1e-6, 1e-3, 1], ymargin=0.3)
    _finish(figure, "size, relative to the largest (dotted: half a step)", "% of values")


def show_maps(maps: Mapping[str, ArrayLike], labels: torch.Tensor) -> None:
    """Draws each set of (N, 2) points, every point as its own label, a digit."""
    figure = _panels(list(maps), 4.2, shared=False)
    classes = labels.cpu().numpy()
    for axes, points in zip(figure.axes, maps.values(), strict=True):
        for label in np.unique(classes):
            x, y = np.asarray(points)[classes == label].T
            axes.scatter(x, y, s=40, marker=f"${label}$", color=f"C{label}", linewidths=0.3)
        axes.set(xticks=[], yticks=[])
    plt.show()
