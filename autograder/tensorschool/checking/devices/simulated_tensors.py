"""The simulated device's name, and the mark that says a tensor lives there.

A simulated tensor is an ordinary CPU tensor whose storage carries a mark. Views, parameters and
`.data` therefore follow by themselves, and autograd and every CPU kernel work unchanged.
"""

from collections.abc import Iterator
from typing import Any, Self

import torch
from torch._C import _functorch


class _DeviceType(str):
    """Also equals "cuda", so that code which branches on it earns the marks it would on CUDA."""

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return other in ("simulated", "cuda") if type(other) is str else self is other

    def __ne__(self, other: object) -> bool:
        return not self == other


class SimulatedDevice(str):
    """Stands in for a `torch.device`.

    It is a string because torch takes one wherever it takes a device. A real device type would
    have to be registered for good, and would displace the machine's own `torch.accelerator`.
    """

    type = _DeviceType("simulated")
    as_default = 0  # how many `with device:` blocks, or `set_default_device` calls, are open

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return torch.device  # for `isinstance`

    @property
    def index(self) -> int | None:  # type: ignore[override]
        return 0 if ":" in self else None

    def __repr__(self) -> str:
        return f"device(type='simulated'{', index=0' * (':' in self)})"

    def __enter__(self) -> Self:
        SIMULATED.as_default += 1
        return self

    def __exit__(self, *exception: object) -> None:
        SIMULATED.as_default -= 1


SIMULATED = SimulatedDevice("simulated:0")
_LAZY = (torch.nn.UninitializedParameter, torch.nn.UninitializedBuffer)


def names_simulated(device: object) -> bool:
    if isinstance(device, str | torch.device):
        return str(device).startswith(("simulated", "cuda"))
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
