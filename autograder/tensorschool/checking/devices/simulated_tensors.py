"""The simulated device's name, and the mark that says a tensor lives there.

A simulated tensor is an ordinary CPU tensor whose storage carries a mark. Views, parameters and
`.data` therefore follow by themselves, and autograd and every CPU kernel work unchanged.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch._C import _functorch

# It has CUDA's own name, so that code which branches on a device takes the path it would on CUDA.
SIMULATED = torch.device("cuda", 0)
_LAZY = (torch.nn.UninitializedParameter, torch.nn.UninitializedBuffer)


def names_simulated(device: object) -> bool:
    if isinstance(device, str | torch.device):
        return str(device).startswith("cuda")
    return type(device) is int


def storage_of(tensor: torch.Tensor) -> Any:
    if type(tensor) in _LAZY:  # a lazy module's parameters refuse to be looked at
        tensor = tensor.data
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    # A sparse tensor has no storage of its own, so it carries the mark itself.
    if tensor.layout is not torch.strided:
        return tensor
    return tensor.untyped_storage()


def is_simulated(tensor: torch.Tensor) -> bool:
    return hasattr(storage_of(tensor), "simulated")


def mark(tensor: torch.Tensor) -> torch.Tensor:
    storage_of(tensor).simulated = True
    return tensor


def tensors_in(values: Any) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)
