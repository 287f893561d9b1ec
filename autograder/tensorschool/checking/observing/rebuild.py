"""Turns a case's plain data back into live arguments, with the same layout in memory."""

from ast import literal_eval
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided

from tensorschool.checking.observing.capture import Live
from tensorschool.checking.values import (
    CPU,
    DEVICE,
    Array,
    Fields,
    Items,
    Numbers,
    Other,
    Value,
    is_plain_key,
)

_FILLER = 77  # in the gaps of a strided input, where no right answer looks


def rebuild(value: Value, device: torch.device, made: list[Live]) -> Any:
    """Every tensor and array that this makes is also appended to `made`."""
    match value:
        case Array():
            made.append(_ndarray(value) if value.numpy else _tensor(value, device))
            return made[-1]
        case Items():
            items = [rebuild(item, device, made) for item in value.items]
            return items if value.is_list else tuple(items)
        case Fields():
            parts = {name: rebuild(part, device, made) for name, part in value.fields.items()}
            return parts if value.untyped_keys else {_key(n): v for n, v in parts.items()}
        case Other() if value in (DEVICE, CPU):
            return device if value == DEVICE else torch.device("cpu")
        case Other():
            return getattr(torch, value.text.removeprefix("torch."))
        case _:
            return value


def _key(name: str) -> Any:
    """The dict key that `key_name` wrote. Raises ValueError if it is not a Python literal."""
    return name if is_plain_key(name) else literal_eval(name)


def _laid_out(array: Array) -> tuple[Numbers, Numbers]:
    """A flat buffer, and the view of it that holds the array's values."""
    numbers = array.numbers
    reach = sum((size - 1) * step for size, step in zip(array.shape, array.strides, strict=True))
    flat = np.full(array.offset + reach + 1, _FILLER, numbers.dtype)
    steps = [step * flat.itemsize for step in array.strides]
    view = as_strided(flat[array.offset :], array.shape, steps)
    view[...] = numbers
    return flat, view


def _ndarray(array: Array) -> Numbers:
    return _laid_out(array)[1] if array.strides else array.numbers.copy()


def _tensor(array: Array, device: torch.device) -> torch.Tensor:
    numbers = _laid_out(array)[0] if array.strides else array.numbers
    where = device if array.on_device else "cpu"
    tensor = torch.tensor(numbers, dtype=getattr(torch, array.dtype), device=where)
    if array.strides:
        tensor = tensor.as_strided(array.shape, array.strides, array.offset).detach()
    if array.requires_grad:
        tensor.requires_grad_()
    if array.grad is not None:
        tensor.grad = torch.tensor(array.grad.numbers, dtype=tensor.dtype, device=where)
    return tensor
