"""Turns live Python values into plain data, whatever they are."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Mapping, Set, ValuesView
from datetime import date, timedelta
from enum import Enum
from hashlib import sha256
from numbers import Number
from pathlib import PurePath
from types import SimpleNamespace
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
    Compound,
    Fields,
    Items,
    Opaque,
    Other,
    Value,
    key_name,
    leaves,
)

MOST_NUMBERS = 4_000_000
MOST_PARTS = 20_000
MOST_DEPTH = 12
LONGEST_TEXT = 2000

# Types whose `str` tells any two values apart.
_KNOWN_BY_TEXT = Number | Enum | PurePath | date | timedelta | np.dtype | type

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


def _type_name(value: object) -> str:
    return clean_text(type(value).__name__)


def _too_large(value: object) -> Opaque:
    return Opaque(f"a very large `{_type_name(value)}`", too_large=True)


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def _text(text: str) -> Value:
    """A string, with a digest of the whole if only its beginning can be kept."""
    start = clean_text(text)
    if len(text) < LONGEST_TEXT and start == text:
        return start
    content: dict[str, Value] = {"length": len(text), "beginning": start, "digest": _digest(text)}
    return Compound("a long string", Fields(content))


def _plain_key(key: object) -> object:
    """With NumPy's scalars as Python's, since a dict takes them for the same key."""
    if isinstance(key, tuple):
        return tuple(map(_plain_key, key))
    return key.item() if isinstance(key, np.generic) else key


def _in_order(members: Iterable[object]) -> list[Any]:
    """A set's members, in an order that is the same in every process."""
    plain: list[Any] = [_plain_key(member) for member in members]
    if all(isinstance(member, int | float) for member in plain):
        return sorted(plain)
    return sorted(plain, key=lambda member: repr(capture(member)))


def _content(value: Any) -> object:
    """What an object holds, in types that can be captured. None if that is not known."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type | torch.nn.Module):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}
    match value:
        case SimpleNamespace():
            return vars(value)
        case complex():
            return np.array(value, "complex128")
        case bytes() | bytearray():
            return np.frombuffer(value, "uint8")
        case range():
            return {"length": len(value), "first items": list(value[:2])}
        case slice():
            return {"start": value.start, "stop": value.stop, "step": value.step}
        case deque() | ValuesView():
            return list(value)
        case _:
            return str(value) if isinstance(value, _KNOWN_BY_TEXT) else None


class _Capture:
    def __init__(self, arguments: Mapping[str, list[Live]]) -> None:
        self.arguments = [(name, live) for name, parts in arguments.items() for live in parts]
        self.numbers_left = MOST_NUMBERS
        self.parts_left = MOST_PARTS

    def value(self, value: Any, depth: int) -> Value:
        try:
            return self._value(value, depth)
        except Exception:  # a meta or nested tensor, a container that raises
            return Opaque(f"a `{_type_name(value)}` whose values cannot be read")

    def _value(self, value: Any, depth: int) -> Value:
        if isinstance(value, torch.Tensor) and value.layout is not torch.strided:
            return self._sparse(value)
        if isinstance(value, torch.Tensor | np.ndarray):
            return self._array(value, depth)
        if value is None or value is True or value is False or isinstance(value, Other):
            return value
        if isinstance(value, torch.device):
            return CPU if str(value) == "cpu" else DEVICE
        if isinstance(value, int):
            small = abs(value) < 2**63
            return int(value) if small else Compound("an enormous Python int", _text(hex(value)))
        if isinstance(value, float):
            return float(value)
        if isinstance(value, str):
            return _text(value)
        if isinstance(value, torch.dtype | torch.layout):
            return Other(str(value))
        if isinstance(value, np.generic):
            content = self._array(np.asarray(value), depth)
            return Compound(f"a NumPy {value.dtype.name} scalar", content)
        if depth > MOST_DEPTH:
            return _too_large(value)
        if isinstance(value, Mapping):
            return self._fields(value, depth)
        if isinstance(value, tuple | list):
            return self._items(value, depth)
        if isinstance(value, Set):
            return Compound("a set", self._items(_in_order(value), depth))
        text, held = f"an object of type `{_type_name(value)}`", _content(value)
        return Opaque(text) if held is None else Compound(text, self.value(held, depth + 1))

    def _items(self, items: tuple[Any, ...] | list[Any], depth: int) -> Value:
        self.parts_left -= len(items)
        if self.parts_left < 0:
            return _too_large(items)
        return Items(tuple(self.value(item, depth + 1) for item in items), isinstance(items, list))

    def _fields(self, mapping: Mapping[Any, Any], depth: int) -> Value:
        self.parts_left -= len(mapping)
        if self.parts_left < 0:
            return _too_large(mapping)
        fields = {}
        for given, part in mapping.items():
            key = _plain_key(given)
            name = key_name(key)
            inside = [] if isinstance(key, str) else leaves(capture(key))
            if name in fields or any(isinstance(leaf, Opaque | Array) for _, leaf in inside):
                return Opaque(f"a dict with a key of type `{_type_name(key)}`")
            short = clean_text(name)
            fields[short if short == name else short + _digest(name)] = self.value(part, depth + 1)
        return Fields(fields)

    def _sparse(self, live: torch.Tensor) -> Value:
        """By its dense values, so that the order of entries and stored zeros do not matter."""
        content: dict[str, Any] = {"layout": live.layout, "shape": tuple(live.shape)}
        if live.numel() <= MOST_NUMBERS // 4:
            content["values"] = live.to_dense()
        else:
            entries = live.to_sparse_coo().coalesce()
            indices, values = entries.indices(), entries.values()
            used = (values != 0).unsqueeze(-1).flatten(1).any(1)
            content |= {"indices": indices[:, used], "values": values[used]}
        return Compound("a sparse tensor", self._fields(content, 0))

    def _array(self, live: Live, depth: int) -> Value:
        shape = tuple(live.shape)
        count = live.size if isinstance(live, np.ndarray) else live.numel()
        if count > self.numbers_left:
            return Opaque(f"a very large tensor, of shape {shape}", too_large=True)
        self.numbers_left -= count
        if isinstance(live, np.ndarray):
            dtype = live.dtype.name
            if dtype not in NUMPY_DTYPES:
                content = self.value(live.tolist(), depth + 1) if depth <= MOST_DEPTH else None
                text = f"a NumPy array of dtype {dtype}"
                return Opaque(text) if content is None else Compound(text, content)
            strides = () if live.flags.c_contiguous else live.strides
            return Array(
                dtype,
                shape,
                np.asarray(live, dtype).tobytes(),
                numpy=True,
                strides=tuple(step // live.itemsize for step in strides),
                **self._relations(live),
            )
        dtype = str(live.dtype).removeprefix("torch.")
        readable = live if dtype in NUMPY_DTYPES else live.detach().float()
        grad = self.value(live.grad, depth) if live.is_leaf else None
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
