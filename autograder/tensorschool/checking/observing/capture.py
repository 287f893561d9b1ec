"""Turns live Python values into plain data, whatever they are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.lib.array_utils import byte_bounds

from tensorschool.checking.devices.simulated_tensors import is_simulated
from tensorschool.checking.values import (
    CPU,
    DEVICE,
    NUMPY_DTYPES,
    Array,
    Fields,
    Items,
    Other,
    Value,
)

MOST_NUMBERS = 4_000_000
MOST_PARTS = 20_000
MOST_DEPTH = 12
LONGEST_TEXT = 2000

Live = torch.Tensor | np.ndarray[Any, Any]


def clean_text(text: str) -> str:
    return text[:LONGEST_TEXT].encode(errors="replace").decode()


def memory(live: Live) -> tuple[int, int]:
    """The first address of the memory behind a tensor or array, and the one after its last."""
    if isinstance(live, np.ndarray):
        return byte_bounds(live)
    storage = live.untyped_storage()
    return storage.data_ptr(), storage.data_ptr() + storage.nbytes()


def capture(value: object, arguments: Mapping[str, list[Live]] | None = None) -> Value:
    """`arguments` names the tensors whose memory the value might share."""
    with torch._C.DisableTorchFunction():
        return _Capture(arguments or {}).value(value, 0)


class _Capture:
    def __init__(self, arguments: Mapping[str, list[Live]]) -> None:
        self.arguments = [(name, live) for name, parts in arguments.items() for live in parts]
        self.numbers_left = MOST_NUMBERS
        self.parts_left = MOST_PARTS

    def value(self, value: Any, depth: int) -> Value:
        try:
            return self._value(value, depth)
        except Exception:  # a meta or nested tensor, a container that raises
            return Other(f"a `{clean_text(type(value).__name__)}` whose values cannot be read")

    def _value(self, value: Any, depth: int) -> Value:
        if isinstance(value, torch.Tensor | np.ndarray):
            return self._array(value)
        if value is None or value is True or value is False or isinstance(value, Other):
            return value
        if isinstance(value, torch.device):
            return CPU if str(value) == "cpu" else DEVICE
        if isinstance(value, int):
            return int(value) if abs(value) < 2**63 else Other("an enormous Python int")
        if isinstance(value, float):
            return float(value)
        if isinstance(value, str):
            return clean_text(value)
        if isinstance(value, torch.dtype | torch.layout):
            return Other(str(value))
        if isinstance(value, np.generic):
            return Other(f"a NumPy {value.dtype.name} scalar")
        if not isinstance(value, tuple | list | Mapping):
            return Other(f"an object of type `{clean_text(type(value).__name__)}`")
        self.parts_left -= len(value)
        if self.parts_left < 0 or depth > MOST_DEPTH:
            return Other(f"a very large `{clean_text(type(value).__name__)}`")
        if isinstance(value, Mapping):
            return Fields({clean_text(str(k)): self.value(v, depth + 1) for k, v in value.items()})
        return Items(tuple(self.value(item, depth + 1) for item in value), isinstance(value, list))

    def _array(self, live: Live) -> Value:
        shape = tuple(live.shape)
        count = live.size if isinstance(live, np.ndarray) else live.numel()
        if count > self.numbers_left:
            return Other(f"a very large tensor, of shape {shape}")
        self.numbers_left -= count
        if isinstance(live, np.ndarray):
            dtype = live.dtype.name
            if dtype not in NUMPY_DTYPES:
                return Other(f"a NumPy array of dtype {dtype}")
            strides = () if live.flags.c_contiguous else live.strides
            return Array(
                dtype,
                shape,
                np.asarray(live, dtype).tobytes(),
                numpy=True,
                strides=tuple(step // live.itemsize for step in strides),
                **self._relations(live),
            )
        if live.layout is not torch.strided:
            return Other("a sparse tensor")
        dtype = str(live.dtype).removeprefix("torch.")
        readable = live if dtype in NUMPY_DTYPES else live.detach().float()
        grad = self._array(live.grad) if live.is_leaf and live.grad is not None else None
        return Array(
            dtype,
            shape,
            readable.numpy(force=True).tobytes(),
            on_device=not live.is_cpu or is_simulated(live),
            requires_grad=live.requires_grad,
            grad=grad if isinstance(grad, Array) else None,
            strides=() if live.is_contiguous() else live.stride(),
            offset=int(live.storage_offset()),
            **self._relations(live),
        )

    def _relations(self, live: Live) -> dict[str, Any]:
        if not self.arguments:
            return {}
        start, end = memory(live)
        shares, same_as = [], ""
        for name, argument in self.arguments:
            other_start, other_end = memory(argument)
            if start < other_end and other_start < end and name not in shares:
                shares.append(name)
            if argument is live:
                same_as = name
        return {"shares": tuple(shares), "same_as": same_as}
