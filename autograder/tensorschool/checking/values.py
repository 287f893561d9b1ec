"""Plain data that stands for Python values: inert, typed and safe to read from anyone."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from math import prod
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[Any]

NUMPY_DTYPES = frozenset(
    ["bool", "float16", "float32", "float64", "complex64", "complex128"]
    + [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
)
QUANTILES = 1024
# How a dict key that is not a string is written: 3, -0.5, None, (1, 2), b'a' or torch.int8.
_NOT_A_WORD = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?|True|False|None|(\(|b?['\"]|torch\.).*", re.S)


class Data(Struct, frozen=True, omit_defaults=True):
    """Base of everything that is stored in a record or crosses a process boundary."""


class Array(Data, frozen=True, tag=True):
    """A tensor or an ndarray. `data` is row-major, whatever `strides` says."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes
    numpy: bool = False
    on_device: bool = False
    requires_grad: bool = False
    grad: Array | None = None
    strides: tuple[int, ...] = ()  # in elements; empty when contiguous
    offset: int = 0
    shares: tuple[str, ...] = ()  # the arguments whose memory it uses
    same_as: str = ""  # the argument that it is

    def __post_init__(self) -> None:
        _ = self.numbers  # refuses data that does not fill the shape
        if min(self.shape, default=0) < 0:
            raise ValueError("negative size")

    @property
    def numbers(self) -> Numbers:
        stored = self.dtype if self.dtype in NUMPY_DTYPES else "float32"
        return np.frombuffer(self.data, stored).reshape(self.shape)


class Sketch(Data, frozen=True):
    """Evenly spaced quantiles of `count` independent draws."""

    count: int
    data: bytes

    def __post_init__(self) -> None:
        if self.count < 1 or len(self.data) != 4 * QUANTILES:
            raise ValueError("not a sketch")

    @property
    def quantiles(self) -> Numbers:
        return np.frombuffer(self.data, "float32")


class Variation(Data, frozen=True):
    """How much a statistic of a random tensor, such as its mean, changes from call to call."""

    ratio: float  # its variance, divided by the variance that independent draws would give it
    count: float  # roughly how many of the draws contribute to that variance


class Draws(Data, frozen=True, tag=True):
    """A random tensor, of which only the distribution matters."""

    dtype: str
    shape: tuple[int, ...]
    numpy: bool
    on_device: bool
    sketches: dict[str, Sketch]
    variations: dict[str, Variation] = {}


class Items(Data, frozen=True, tag=True):
    items: tuple[Value, ...]
    is_list: bool = False


class Fields(Data, frozen=True, tag=True):
    """A dict. Its keys are written by `key_name`, unless `untyped_keys` says that `str` did it."""

    fields: dict[str, Value]
    untyped_keys: bool = False


class Compound(Data, frozen=True, tag=True):
    """A value of another type, such as a set or a dataclass, and what it holds."""

    text: str  # describes the type
    content: Value


class Other(Data, frozen=True, tag=True):
    """A value that is known only by its description, such as `torch.int8`."""

    text: str


class Opaque(Data, frozen=True, tag=True):
    """A value that cannot be compared, and so matches nothing."""

    text: str
    too_large: bool = False


Value: TypeAlias = (
    None | bool | int | float | str | Array | Draws | Items | Fields | Compound | Other | Opaque
)

# As an input, the device of the current trial. As a result, the GPU or its stand-in.
DEVICE = Other("the device")
CPU = Other("the CPU")


def key_name(key: object) -> str:
    """A dict key as text. A string is quoted only where it would look like another type."""
    return repr(key) if isinstance(key, str) and not is_plain_key(key) else str(key)


def is_plain_key(name: str) -> bool:
    """Whether a name from `key_name` is the string key itself."""
    return not _NOT_A_WORD.fullmatch(name)


def leaves(value: Value, path: str = "") -> Iterator[tuple[str, Value]]:
    """Everything in a value that is not a container, each with a path such as `/loss/0`."""
    if isinstance(value, Items | Fields):
        parts = value.fields.items() if isinstance(value, Fields) else enumerate(value.items)
        for key, part in parts:
            yield from leaves(part, f"{path}/{key}")
    elif isinstance(value, Compound):
        yield from leaves(value.content, path)
    else:
        yield path, value


def arrays(value: Value) -> Iterator[Array]:
    """The tensors and arrays in a value. It builds no paths, since every trial calls it."""
    if isinstance(value, Array):
        yield value
    elif isinstance(value, Items | Fields):
        for part in value.items if isinstance(value, Items) else value.fields.values():
            yield from arrays(part)
    elif isinstance(value, Compound):
        yield from arrays(value.content)


def mapped(value: Value, change: Callable[[Value], Value]) -> Value:
    """A copy, with `change` applied to everything in it that is not a tuple, list or dict."""
    if isinstance(value, Items):
        return Items(tuple(mapped(item, change) for item in value.items), value.is_list)
    if isinstance(value, Fields):
        return replace(value, fields={k: mapped(part, change) for k, part in value.fields.items()})
    return change(value)


def size(value: Value) -> int:
    return sum(prod(array.shape) for array in arrays(value))


def describe(value: Value) -> str:
    """A noun phrase for a value, to stand in a sentence."""
    match value:
        case Array() | Draws():
            return f"{'a NumPy array' if value.numpy else 'a tensor'} of shape {value.shape}"
        case Items():
            return f"a {'list' if value.is_list else 'tuple'} of {len(value.items)}"
        case Fields():
            return "a dict"
        case Compound() | Other() | Opaque():
            return value.text
        case None | bool():
            return f"`{value}`"
        case str():
            return f"the string {value[:80]!r}"
        case float():
            return f"the Python float {value:.6g}"
        case _:
            return f"the Python int {value}"
