"""The pictures of tensors that lessons draw."""

from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from tensorschool.checking.observing.capture import capture
from tensorschool.checking.values import Array
from tensorschool.display.drawing import draw
from tensorschool.display.picture import side_by_side


def show(*values: Any, mark: Any = None, **named: Any) -> None:
    """Draws values side by side. Keywords become titles.

    `mark` frames elements of the first value: a mask, or an index such as `np.s_[1:, ::2]`.
    To mark several values, pass a dict of such by title.
    """
    titled = [*(("", value) for value in values), *named.items()]
    pictures = []
    for place, (title, value) in enumerate(titled):
        index = mark.get(title) if isinstance(mark, dict) else None if place else mark
        marks = None
        if index is not None:
            with torch._C.DisableTorchFunction():
                chosen = torch.zeros(tuple(value.shape), dtype=torch.bool)
                chosen[index.cpu() if isinstance(index, torch.Tensor) else index] = True
                marks = chosen.numpy()
        pictures.append(draw(title, capture(value), marks))
    side_by_side(pictures).show()


def show_memory(**tensors: torch.Tensor) -> None:
    """Draws each tensor beside the flat memory that it reads, framing what it reads if not all."""
    owners: dict[int, str] = {}
    for title, tensor in tensors.items():
        storage = tensor.untyped_storage()
        length = storage.nbytes() // tensor.element_size()
        layout = tensor.shape, tensor.stride(), tensor.storage_offset()
        used = np.isin(np.arange(length), torch.arange(length).as_strided(*layout).tolist())
        owner = owners.setdefault(storage.data_ptr(), title)
        memory = capture(tensor.detach().as_strided((length,), (1,), 0))
        assert isinstance(memory, Array)
        offset = f", offset {layout[2]}" if layout[2] else ""
        side_by_side(
            [
                draw(f"{title}: strides {layout[1]}{offset}", capture(tensor)),
                draw(
                    "its memory" if owner == title else f"the same memory as {owner}",
                    replace(memory, requires_grad=False),
                    None if used.all() else used,
                ),
            ]
        ).show()
