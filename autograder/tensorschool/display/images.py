"""Rows of small images."""

from collections.abc import Iterable
from math import ceil

import matplotlib.pyplot as plt
import torch


def show_images(
    images: Iterable[torch.Tensor], titles: Iterable[object] = (), columns: int = 10
) -> None:
    """Draws images with values from 0 to 1, each (H, W), (1, H, W) or, in colour, (3, H, W)."""
    pixels = [image.detach().float().cpu() for image in images]
    columns = min(columns, len(pixels))
    rows = ceil(len(pixels) / columns)
    side = min(3.0, 9.5 / columns) if pixels[0].shape[-1] > 32 else min(1.5, 9.5 / columns)
    figure, _ = plt.subplots(rows, columns, figsize=(side * columns, 1.2 * side * rows))
    for axes in figure.axes:
        axes.set(xticks=[], yticks=[], visible=False)
    for axes, image in zip(figure.axes, pixels, strict=False):
        channels_last = image.movedim(0, -1).squeeze(-1) if image.dim() == 3 else image
        axes.imshow(channels_last.clamp(0, 1).numpy(), cmap="gray_r", vmin=0, vmax=1)
        axes.set_visible(True)
    for axes, title in zip(figure.axes, titles, strict=False):
        axes.set_title(str(title.tolist() if isinstance(title, torch.Tensor) else title), size=9)
    plt.show()
